#include "node/types/members/commands/member_buffer.h"

#include "node/store/heap/prefetch.h"
#include "node/types/members/commands/collection.h"
#include "proto/memory.h"

#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct buffered_member *member_buffer_add(struct member_buffer *members, struct slice name,
                                          double score)
{
    struct buffered_member *item = BUFFER_PUSH(&members->items, struct buffered_member);
    *item = (struct buffered_member){
        .score = score, .name_offset = members->names.len, .name_len = name.len};
    buffer_append(&members->names, name);
    return item;
}

void member_buffer_collect(void *members, const struct member *member)
{
    member_buffer_add(members, member->name, member->score);
}

void member_buffer_cut(struct member_buffer *members, size_t count)
{
    members->items.len = MIN(count, member_buffer_count(members)) * sizeof(struct buffered_member);
}

/* A slot is 0, or the high bits of a name's hash above one more than its item's position. */
#define POSITION_MASK ((UINT64_C(1) << 40) - 1)

static inline uint64_t slot_value(uint64_t hash, size_t position)
{
    return (hash & ~POSITION_MASK) | (position + 1);
}

static inline struct buffered_member *slot_item(const struct member_buffer *members, uint64_t slot)
{
    return member_buffer_at(members, (slot & POSITION_MASK) - 1);
}

/* The slot that holds the name, or the empty one where it would go. */
static inline uint64_t *find_slot(const struct member_buffer *members, struct slice name,
                                  uint64_t hash)
{
    for (size_t probe = hash;; probe++) {
        uint64_t *slot = &members->slots[probe & (members->slot_count - 1)];
        if (*slot == 0 ||
            ((*slot ^ hash) <= POSITION_MASK &&
             slice_equal(member_buffer_name(members, slot_item(members, *slot)), name)))
            return slot;
    }
}

/* All items must then be indexed again. */
static void grow_index(struct member_buffer *members)
{
    enum {
        SLOTS_MIN = 64
    };
    members->slot_count = SLOTS_MIN;
    while (members->slot_count < 2 * member_buffer_count(members))
        members->slot_count *= 2;
    free(members->slots);
    members->slots = memory_zeroed(members->slot_count, sizeof *members->slots);
    members->indexed_count = 0;
}

static inline uint64_t hash_name(const struct member_buffer *members, struct slice name)
{
    return XXH3_64bits_withSeed(name.data, name.len, members->seed);
}

void member_buffer_merge(struct member_buffer *members, merge_fn *merge)
{
    enum {
        AHEAD = 12
    };
    size_t count = member_buffer_count(members);
    if (count == members->indexed_count)
        return;
    struct buffered_member *items = member_buffer_at(members, 0);
    for (size_t i = members->indexed_count; i < count; i++)
        items[i].note = hash_name(members, member_buffer_name(members, &items[i]));
    if (3 * count > 2 * members->slot_count)
        grow_index(members);

    size_t kept = members->indexed_count;
    members->names.len = items[kept].name_offset;
    for (size_t i = kept; i < count; i++) {
        if (i + AHEAD < count)
            prefetch_line(&members->slots[items[i + AHEAD].note & (members->slot_count - 1)]);
        struct slice name = member_buffer_name(members, &items[i]);
        uint64_t *slot = find_slot(members, name, items[i].note);
        if (*slot != 0) {
            struct buffered_member *held = slot_item(members, *slot);
            held->score = merge(held->score, items[i].score);
            continue;
        }
        if (kept < i) {
            items[kept] = items[i];
            items[kept].name_offset = members->names.len;
            memmove(members->names.data + members->names.len, name.data, name.len);
        }
        members->names.len += name.len;
        *slot = slot_value(items[kept].note, kept);
        kept++;
    }
    member_buffer_cut(members, kept);
    members->indexed_count = kept;
}

bool member_buffer_has(const struct member_buffer *members, struct slice name)
{
    return members->slots != NULL && *find_slot(members, name, hash_name(members, name)) != 0;
}

static int compare_items(const void *first, const void *second, void *members)
{
    const struct buffered_member *a = first;
    const struct buffered_member *b = second;
    if (a->score != b->score)
        return a->score < b->score ? -1 : 1;
    return slice_compare(member_buffer_name(members, a), member_buffer_name(members, b));
}

void member_buffer_sort(struct member_buffer *members)
{
    size_t count = member_buffer_count(members);
    size_t sorted = 1;
    while (sorted < count && compare_items(member_buffer_at(members, sorted - 1),
                                           member_buffer_at(members, sorted), members) < 0)
        sorted++;
    if (sorted < count)
        qsort_r(members->items.data, count, sizeof(struct buffered_member), compare_items, members);
}

void member_buffer_each(const struct member_buffer *members, member_fn *visit, void *context)
{
    struct member member = {.deadline_ms = NO_DEADLINE};
    for (size_t i = 0; i < member_buffer_count(members); i++) {
        const struct buffered_member *item = member_buffer_at(members, i);
        member.name = member_buffer_name(members, item);
        member.score = item->score;
        visit(context, &member);
    }
}

static void read_name(const void *members, size_t index, struct member *member)
{
    member->name = member_buffer_name(members, member_buffer_at(members, index));
}

static void read_name_and_score(const void *members, size_t index, struct member *member)
{
    enum {
        AHEAD = 8
    };
    /* Sorting has scattered the names. */
    if (index + AHEAD < member_buffer_count(members))
        prefetch_line(member_buffer_name(members, member_buffer_at(members, index + AHEAD)).data);
    read_name(members, index, member);
    member->score = member_buffer_at(members, index)->score;
}

void member_buffer_store(struct member_buffer *members, struct call *call, struct slice key,
                         enum value_type type, enum event event)
{
    struct member_list list = {member_buffer_count(members), read_name, members};
    if (type == TYPE_ZSET) {
        member_buffer_sort(members);
        list.at = read_name_and_score;
    }
    struct key_ref ref;
    if (collection_replace(call, key, type, list.count, &ref))
        members_fill(&ref, list, event);
}

void member_buffer_free(struct member_buffer *members)
{
    buffer_free(&members->items);
    buffer_free(&members->names);
    free(members->slots);
}
