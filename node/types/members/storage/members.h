/* What hashes, sets and sorted sets share: members with unique names. The entry's type says what
 * else a member has. hash.h, set.h and zset.h add each type's own calls.
 *
 * Members with a deadline before hiding_ms are left out. Pass key_hiding_time, or HIDE_NOTHING. */
#pragma once

#include "node/store/keyspace/key.h"
#include "node/types/members/storage/member.h"

#define HIDE_NOTHING INT64_MIN

enum {
    MEMBERS_PREFETCH_MAX = 16
};

size_t members_count(const struct entry *entry, int64_t hiding_ms);
/* Finds whatever is stored, due or not. The member borrows the name, and is filled in even if it is
 * absent, ready for members_put. */
bool members_find(const struct entry *entry, struct slice name, struct member *member);
/* The same for up to MEMBERS_PREFETCH_MAX names, whose cache misses overlap. Only for reading. */
void members_find_all(const struct entry *entry, const struct slice *names, size_t count,
                      struct member *members);
/* What a reader finds: false if the key or the member is absent, or the member is hidden. */
bool members_get(const struct key_ref *ref, struct slice name, struct member *member);
/* Starts to fetch the members that so many names stand for, each step slices after the last. */
void members_prefetch(const struct entry *entry, const struct slice *names, size_t count,
                      size_t step);
/* In no promised order. */
void members_each(const struct entry *entry, int64_t hiding_ms, member_fn *visit, void *context);
/* Visits a few, with the cursors and promises of table_scan. A small collection takes one call. */
uint64_t members_scan(const struct entry *entry, uint64_t cursor, int64_t hiding_ms,
                      member_fn *visit, void *context);
/* On average. Work in the background then takes them one at a time. */
bool members_are_large(const struct entry *entry);
/* The scan for that work. */
uint64_t members_scan_little(const struct entry *entry, uint64_t cursor, int64_t hiding_ms,
                             member_fn *visit, void *context);

/* A member_fn that passes only the name on. */
struct name_visitor {
    void (*visit)(void *context, struct slice name);
    void *context;
};
void members_visit_name(void *name_visitor, const struct member *member);
size_t members_count_stored(const struct entry *entry);

/* The table of a large collection, or NULL, and the member that one of its entries holds. */
const struct table *members_table(const struct entry *entry);
void members_read_node(enum value_type type, struct entry *node, struct member *member);

struct draw {
    struct random *random;
    int64_t hiding_ms;
    size_t count;
    bool may_repeat; /* otherwise count is at most the number of members */
};

/* Visits members chosen by chance. There must be one that is not hidden. */
void members_draw(const struct entry *entry, struct draw draw, member_fn *visit, void *context);
/* Any stored member, ready for members_remove. */
void members_draw_one(const struct entry *entry, struct random *random, struct member *member);

/* These take a member that was just found, and emit the change. End with key_changed. */

/* Stores the value, score and deadline that the caller has set. A new value must not lie inside the
 * collection. */
void members_put(struct key_ref *ref, struct member *member);
void members_remove(struct key_ref *ref, struct member *member);
/* The same, with an event, which spares the stream a change that carries nothing else. */
void members_put_announcing(struct key_ref *ref, struct member *member, enum event event);
void members_remove_announcing(struct key_ref *ref, struct member *member, enum event event);

/* The members for a new collection. A sorted set is filled fastest in its own order. */
struct member_list {
    size_t count; /* at least one */
    /* Sets the name of a blank member, and what else it has. The texts outlast the filling. */
    void (*at)(const void *context, size_t index, struct member *member);
    const void *context;
};

/* Fills a collection that was just created, and emits that, with the event at the end. False, and
 * filled in part, if a name stands twice. */
bool members_fill(struct key_ref *ref, struct member_list list, enum event event);
