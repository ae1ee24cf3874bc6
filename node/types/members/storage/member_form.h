/* The three forms that hold members. Only the files of hashes, sets and sorted sets include this.
 *
 * A set of integers starts as a sorted array, and anything else as records; both
 * lie in the entry's value bytes. What outgrows them moves to a table, and stays there. */
#pragma once

#include "node/types/members/storage/integers.h"

enum {
    SMALL_MEMBERS_MAX = SET_INTEGERS_MAX,
    FEW_MEMBERS_MAX = 128,      /* for the records of a set or sorted set */
    LONG_MEMBERS_MAX = 32,      /* likewise, if one is long, so that they are skipped one by one */
    REMOVED_RANKS_MAX = 128,    /* in one call */
    SMALL_TEXT_MAX = 8192,      /* no name or value in a small form is longer */
    SMALL_EMPTY_BYTES_MAX = 10, /* a bound of deadlines, and the header of records */
};

/* No call emits a change. Ranks follow the stored order in a small form. In a table they follow a
 * sorted set's scores, or a hash's deadlines, and then cover only the fields that have one. */
struct member_form {
    size_t (*count)(const struct entry *entry);
    /* Fills in a member that has its name and is otherwise blank. */
    void (*find)(const struct entry *entry, struct member *member);
    void (*each)(const struct entry *entry, int64_t hiding_ms, member_fn *visit, void *context);
    void (*at)(const struct entry *entry, size_t rank, struct member *member);
    /* False, with nothing changed, if the form cannot hold the result. */
    bool (*put)(struct key_ref *ref, struct member *member);
    /* A table leaves member->node for the caller to free. */
    void (*remove)(struct key_ref *ref, const struct member *member);

    /* For sorted sets. */
    void (*remove_ranked)(struct key_ref *ref, size_t first, size_t count);
    size_t (*count_before)(const struct entry *entry, const struct probe *probe);
    void (*each_ranked)(const struct entry *entry, struct rank_range range, member_fn *visit,
                        void *context);

    /* For timed_members. */
    size_t (*count_due)(const struct entry *entry, int64_t now_ms);
    /* False if none is due. member->index is 0 at first, and is kept between removals. */
    bool (*next_due)(const struct entry *entry, int64_t now_ms, struct member *member);
};

extern const struct member_form integers_form, records_form, table_form;

/* For a small form. A set's records start with their count, and integers with a higher byte. */
static inline bool members_are_integers(const struct entry *entry)
{
    if (entry->type != TYPE_SET)
        return false;
    struct slice bytes = entry_value(entry);
    return bytes.len > 0 && (uint8_t)bytes.data[0] > FEW_MEMBERS_MAX;
}

static inline const struct member_form *form_of(const struct entry *entry)
{
    if (entry->indirect)
        return &table_form;
    return members_are_integers(entry) ? &integers_form : &records_form;
}

/* The counts up to which Redis packs each type. */
static inline size_t records_count_max(enum value_type type)
{
    return type == TYPE_HASH ? SMALL_MEMBERS_MAX : FEW_MEMBERS_MAX;
}

/* Leaves the name and the place alone. */
static inline void member_blank(struct member *member, bool is_stored)
{
    member->value = SLICE("");
    member->deadline_ms = NO_DEADLINE;
    member->score = 0;
    member->is_stored = is_stored;
}

static inline void member_list_read(struct member_list list, size_t index, struct member *member)
{
    member_blank(member, false);
    list.at(list.context, index, member);
    member->score += 0.0;
}

/* Whether records hold a text that would make Redis use its large encoding. */
bool records_have_long_text(const struct entry *entry);
/* Each gives an empty value its form, in one step. False, with nothing changed, if the members do
 * not suit the form, repeat, or lack a sorted set's order. */
bool integers_fill(struct key_ref *ref, struct member_list list);
bool records_fill(struct key_ref *ref, struct member_list list);
/* The same, but it emits each member, and stops at a repeat. */
bool member_table_fill(struct key_ref *ref, struct member_list list, enum event event);
/* Moves the members of a small form to a table, which is about to have so many. */
void member_table_adopt(struct key_ref *ref, size_t count);

static inline __attribute__((always_inline)) struct change
member_put_change(enum value_type type, const struct member *member, enum event event)
{
    int64_t number = type == TYPE_HASH ? member->deadline_ms : 0;
    if (type == TYPE_ZSET)
        memcpy(&number, &member->score, sizeof number);
    return (struct change){.kind = CHANGE_PUT,
                           .event = event,
                           .member = member->name,
                           .value = member->value,
                           .number = number};
}

/* Emits the changes that would have built the collection, with the event at the end. */
void members_emit_all(const struct key_ref *ref, enum event event);

/* Rows of value_ops that the three types share. */
bool members_are_none(const struct entry *entry);
bool members_apply(struct key_ref *ref, const struct change *change);
bool members_walk(const struct entry *entry, struct value_cursor *cursor, struct walk_sink *sink);
size_t member_table_bytes(const struct entry *entry, size_t samples);
void member_table_duplicate(struct heap *heap, struct entry *entry);
bool member_table_release(struct heap *heap, struct entry *entry, size_t *steps);
bool member_table_compact(struct heap *heap, struct entry *entry, struct value_cursor *cursor,
                          size_t *steps);

#define MEMBERS_OPS                                                             \
    .is_empty = members_are_none, .apply = members_apply, .walk = members_walk, \
    .indirect_bytes = member_table_bytes, .duplicate = member_table_duplicate,  \
    .release = member_table_release, .compact = member_table_compact,           \
    .member_table = members_table
