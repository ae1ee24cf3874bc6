#include "node/types/members/member_list.h"

#include "node/store/heap/prefetch.h"
#include "node/types/members/collection.h"
#include "proto/memory.h"

#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct gathered *gathering_add(struct gathering *gathering, struct slice name, double score)
{
    struct gathered *item = BUFFER_PUSH(&gathering->items, struct gathered);
    *item = (struct gathered){
        .score = score, .name_offset = gathering->names.len, .name_len = name.len};
    buffer_append(&gathering->names, name);
    return item;
}

void gather_member(void *gathering, const struct member *member)
{
    gathering_add(gathering, member->name, member->score);
}

void gathering_cut(struct gathering *gathering, size_t count)
{
    gathering->items.len = MIN(count, gathering_count(gathering)) * sizeof(struct gathered);
}

/* A slot is 0, or the high bits of a name's hash above one more than its item's position. */
#define POSITION_MASK ((UINT64_C(1) << 40) - 1)

static inline uint64_t slot_value(uint64_t hash, size_t position)
{
    return (hash & ~POSITION_MASK) | (position + 1);
}

static inline struct gathered *slot_item(const struct gathering *gathering, uint64_t slot)
{
    return gathering_at(gathering, (slot & POSITION_MASK) - 1);
}

/* The slot that holds the name, or the empty one where it would go. */
static inline uint64_t *find_slot(const struct gathering *gathering, struct slice name,
                                  uint64_t hash)
{
    for (size_t probe = hash;; probe++) {
        uint64_t *slot = &gathering->slots[probe & (gathering->slot_count - 1)];
        if (*slot == 0 ||
            ((*slot ^ hash) <= POSITION_MASK &&
             slice_equal(gathering_name(gathering, slot_item(gathering, *slot)), name)))
            return slot;
    }
}

/* All items must then be indexed again. */
static void grow_index(struct gathering *gathering)
{
    enum {
        SLOTS_MIN = 64
    };
    gathering->slot_count = SLOTS_MIN;
    while (gathering->slot_count < 2 * gathering_count(gathering))
        gathering->slot_count *= 2;
    free(gathering->slots);
    gathering->slots = memory_zeroed(gathering->slot_count, sizeof *gathering->slots);
    gathering->indexed_count = 0;
}

static inline uint64_t hash_name(const struct gathering *gathering, struct slice name)
{
    return XXH3_64bits_withSeed(name.data, name.len, gathering->seed);
}

void gathering_merge(struct gathering *gathering, merge_fn *merge)
{
    enum {
        AHEAD = 12
    };
    size_t count = gathering_count(gathering);
    if (count == gathering->indexed_count)
        return;
    struct gathered *items = gathering_at(gathering, 0);
    for (size_t i = gathering->indexed_count; i < count; i++)
        items[i].note = hash_name(gathering, gathering_name(gathering, &items[i]));
    if (3 * count > 2 * gathering->slot_count)
        grow_index(gathering);

    size_t kept = gathering->indexed_count;
    gathering->names.len = items[kept].name_offset;
    for (size_t i = kept; i < count; i++) {
        if (i + AHEAD < count)
            prefetch_line(&gathering->slots[items[i + AHEAD].note & (gathering->slot_count - 1)]);
        struct slice name = gathering_name(gathering, &items[i]);
        uint64_t *slot = find_slot(gathering, name, items[i].note);
        if (*slot != 0) {
            struct gathered *held = slot_item(gathering, *slot);
            held->score = merge(held->score, items[i].score);
            continue;
        }
        if (kept < i) {
            items[kept] = items[i];
            items[kept].name_offset = gathering->names.len;
            memmove(gathering->names.data + gathering->names.len, name.data, name.len);
        }
        gathering->names.len += name.len;
        *slot = slot_value(items[kept].note, kept);
        kept++;
    }
    gathering_cut(gathering, kept);
    gathering->indexed_count = kept;
}

bool gathering_has(const struct gathering *gathering, struct slice name)
{
    return gathering->slots != NULL && *find_slot(gathering, name, hash_name(gathering, name)) != 0;
}

static int compare_items(const void *first, const void *second, void *gathering)
{
    const struct gathered *a = first;
    const struct gathered *b = second;
    if (a->score != b->score)
        return a->score < b->score ? -1 : 1;
    return slice_compare(gathering_name(gathering, a), gathering_name(gathering, b));
}

void gathering_sort(struct gathering *gathering)
{
    size_t count = gathering_count(gathering);
    size_t sorted = 1;
    while (sorted < count && compare_items(gathering_at(gathering, sorted - 1),
                                           gathering_at(gathering, sorted), gathering) < 0)
        sorted++;
    if (sorted < count)
        qsort_r(gathering->items.data, count, sizeof(struct gathered), compare_items, gathering);
}

void gathering_each(const struct gathering *gathering, member_fn *visit, void *context)
{
    struct member member = {.deadline_ms = NO_DEADLINE};
    for (size_t i = 0; i < gathering_count(gathering); i++) {
        const struct gathered *item = gathering_at(gathering, i);
        member.name = gathering_name(gathering, item);
        member.score = item->score;
        visit(context, &member);
    }
}

static void read_name(const void *gathering, size_t index, struct member *member)
{
    member->name = gathering_name(gathering, gathering_at(gathering, index));
}

static void read_name_and_score(const void *gathering, size_t index, struct member *member)
{
    enum {
        AHEAD = 8
    };
    /* Sorting has scattered the names. */
    if (index + AHEAD < gathering_count(gathering))
        prefetch_line(gathering_name(gathering, gathering_at(gathering, index + AHEAD)).data);
    read_name(gathering, index, member);
    member->score = gathering_at(gathering, index)->score;
}

void gathering_store(struct gathering *gathering, struct call *call, struct slice key,
                     enum value_type type, enum event event)
{
    struct member_list list = {gathering_count(gathering), read_name, gathering};
    if (type == TYPE_ZSET) {
        gathering_sort(gathering);
        list.at = read_name_and_score;
    }
    struct key_ref ref;
    if (collection_replace(call, key, type, list.count, &ref))
        members_fill(&ref, list, event);
}

void gathering_free(struct gathering *gathering)
{
    buffer_free(&gathering->items);
    buffer_free(&gathering->names);
    free(gathering->slots);
}
