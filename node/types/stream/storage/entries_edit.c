/* Adding and removing a stream's entries, and the memory that their blocks take. */
#include "node/types/stream/storage/block.h"

#include <sys/param.h>

enum {
    BLOCK_BYTES = 4096, /* a larger entry has a block to itself */
    BLOCK_RECORDS_MAX = 100,
    SHARED_NAMES_BYTES_MAX = 16 * 1024,
    IMMEDIATE_FREES_MAX = 64,
};

static inline size_t used_bytes(const struct block *block)
{
    return block->size + (size_t)block->end * SLOT_BYTES;
}

static void resize(struct block *block, struct heap *heap, size_t wanted)
{
    size_t capacity = heap_rounded_size(wanted);
    if (capacity == block->capacity)
        return;
    size_t slots_size = (size_t)block->end * SLOT_BYTES;
    char *bytes = heap_allocate(heap, capacity);
    memcpy(bytes, block->bytes, block->size);
    memcpy(bytes + capacity - slots_size, block->bytes + block->capacity - slots_size, slots_size);
    heap_free(heap, block->bytes, block->capacity);
    block->bytes = bytes;
    block->capacity = (uint32_t)capacity;
}

/* What stands before a record's names or values. */
struct record_head {
    char bytes[4 * VARINT_BYTES_MAX];
    size_t size;
    bool has_own_names;
    size_t needed; /* by the record and its slot */
};

static inline char *write_names_head(char *at, const struct stream_entry *entry)
{
    return varint_write(varint_write(at, entry->field_count), entry->names.len);
}

static inline void prepare(struct record_head *head, const struct block *block,
                           const struct stream_entry *entry, size_t values_size)
{
    struct stream_entry shared;
    read_names(block->bytes, &shared);
    head->has_own_names = !slice_equal(shared.names, entry->names);
    uint64_t later_ms = entry->id.ms - block->base.ms;
    char *end = varint_write(varint_write(head->bytes, later_ms),
                             entry->id.sequence - (later_ms == 0 ? block->base.sequence : 0));
    head->size = (size_t)((head->has_own_names ? write_names_head(end, entry) : end) - head->bytes);
    head->needed =
        head->size + (head->has_own_names ? entry->names.len : 0) + values_size + SLOT_BYTES;
}

static inline void write_record(struct block *block, struct heap *heap,
                                const struct record_head *head, const struct stream_entry *entry,
                                size_t values_size)
{
    size_t needed = used_bytes(block) + head->needed;
    if (needed > block->capacity)
        resize(block, heap, MAX(needed, MIN(needed + needed / 4, (size_t)BLOCK_BYTES)));
    *slot_at(block, block->end++) =
        (uint16_t)(block->size | (head->has_own_names ? SLOT_OWN_NAMES : 0));
    char *at = slice_copy_to(block->bytes + block->size, (struct slice){head->bytes, head->size});
    if (head->has_own_names)
        at = slice_copy_to(at, entry->names);
    at = slice_copy_to(at, (struct slice){entry->values, values_size});
    block->size = (uint32_t)(at - block->bytes);
    block->record_count++;
}

static struct block start_block(struct heap *heap, const struct stream_entry *entry,
                                size_t values_size, size_t expected_bytes)
{
    struct stream_entry shared =
        entry->names.len <= SHARED_NAMES_BYTES_MAX ? *entry : (struct stream_entry){0};
    struct record_head head;
    size_t needed = entry->names.len + values_size + sizeof head.bytes / 2;
    size_t capacity = heap_rounded_size(MAX(needed, expected_bytes));
    struct block block = {heap_allocate(heap, capacity), entry->id, .capacity = (uint32_t)capacity};
    block.size = (uint32_t)(slice_copy_to(write_names_head(block.bytes, &shared), shared.names) -
                            block.bytes);
    prepare(&head, &block, entry, values_size);
    write_record(&block, heap, &head, entry, values_size);
    return block;
}

void stream_entries_append(struct stream_entries *entries, struct heap *heap,
                           const struct stream_entry *entry, size_t values_size)
{
    struct deque *blocks = &entries->blocks;
    size_t expected_bytes = 0;
    if (entries->count++ == 0) {
        entries->first_id = entry->id;
        *blocks = DEQUE_OF(struct block);
    } else {
        struct block *last = deque_last(blocks);
        struct record_head head;
        prepare(&head, last, entry, values_size);
        if (last->record_count < BLOCK_RECORDS_MAX &&
            used_bytes(last) + head.needed <= BLOCK_BYTES) {
            write_record(last, heap, &head, entry, values_size);
            return;
        }
        resize(last, heap, used_bytes(last));
        /* A long stream's next block will be much like its last. */
        expected_bytes = blocks->count > 1 ? MIN(used_bytes(last), (size_t)BLOCK_BYTES) : 0;
    }
    *(struct block *)deque_insert(blocks, heap, blocks->count) =
        start_block(heap, entry, values_size, expected_bytes);
}

/* Moves the records that have slots together, and gives back the rest. */
static void squeeze(struct block *block, struct heap *heap)
{
    struct stream_entry entry;
    size_t size = (size_t)(read_names(block->bytes, &entry) - block->bytes);
    for (size_t slot = block->first; slot < block->end; slot++) {
        read_entry(block, slot, &entry);
        const char *record = record_at(block, slot);
        size_t record_size = (size_t)(entry.values - record) + stream_entry_values_size(&entry);
        memmove(block->bytes + size, record, record_size);
        *slot_at(block, slot - block->first) =
            (uint16_t)(size | (*slot_at(block, slot) & SLOT_OWN_NAMES));
        size += record_size;
    }
    block->size = (uint32_t)size;
    block->record_count = block->end = (uint8_t)live_count(block);
    block->first = 0;
    resize(block, heap, used_bytes(block));
}

static void drop_blocks(struct deque *blocks, struct heap *heap, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        heap_free(heap, block_at(blocks, i)->bytes, block_at(blocks, i)->capacity);
    deque_remove(blocks, heap, first, count);
}

static void count_removed(struct stream_entries *entries, size_t count)
{
    entries->count -= count;
    entries->first_id = STREAM_ID_MIN;
    if (entries->count > 0)
        entries->first_id =
            id_at(block_at(&entries->blocks, 0), block_at(&entries->blocks, 0)->first);
}

bool stream_entries_remove(struct stream_entries *entries, struct heap *heap, struct stream_id id)
{
    struct stream_iterator after = stream_seek(entries, id);
    struct stream_entry entry;
    if (!stream_next(&after, &entry) || !stream_id_equal(entry.id, id))
        return false;
    struct block *block = block_at(&entries->blocks, after.block);
    memmove(slot_at(block, after.slot - 1), slot_at(block, after.slot - 1) + 1,
            (after.slot - 1 - block->first) * SLOT_BYTES);
    if (++block->first == block->end)
        drop_blocks(&entries->blocks, heap, after.block, 1);
    else if (live_count(block) * 3 <= block->record_count)
        squeeze(block, heap);
    count_removed(entries, 1);
    return true;
}

struct stream_id stream_entries_trim(struct stream_entries *entries, struct heap *heap,
                                     size_t count, struct stream_entries *cut)
{
    struct deque *blocks = &entries->blocks;
    size_t whole = 0;
    size_t left = count;
    for (; left > live_count(block_at(blocks, whole)); whole++)
        left -= live_count(block_at(blocks, whole));
    struct block *last = block_at(blocks, whole);
    last->first += (uint8_t)left;
    struct stream_id last_id = id_at(last, last->first - 1U);
    whole += last->first == last->end;
    *cut = (struct stream_entries){0};
    if (whole > IMMEDIATE_FREES_MAX)
        cut->blocks = deque_cut(blocks, heap, 0, whole);
    else if (whole > 0)
        drop_blocks(blocks, heap, 0, whole);
    count_removed(entries, count);
    return last_id;
}

struct stream_entries stream_entries_copy(const struct stream_entries *entries, struct heap *heap)
{
    struct stream_entries copy = *entries;
    copy.blocks = deque_copy(&entries->blocks, heap, 0, entries->blocks.count);
    for (size_t i = 0; i < copy.blocks.count; i++) {
        struct block *block = block_at(&copy.blocks, i);
        block->bytes = memcpy(heap_allocate(heap, block->capacity), block->bytes, block->capacity);
    }
    return copy;
}

static bool release_block(struct heap *heap, void *item, size_t *steps)
{
    struct block *block = item;
    heap_free(heap, block->bytes, block->capacity);
    *steps -= MIN(*steps, block->capacity / BLOCK_BYTES);
    return true;
}

bool stream_entries_release(struct stream_entries *entries, struct heap *heap, size_t *steps)
{
    return deque_release(&entries->blocks, heap, release_block, steps);
}

static void relocate_block(struct heap *heap, void *item)
{
    struct block *block = item;
    block->bytes = heap_relocate(heap, block->bytes, block->capacity);
}

bool stream_entries_compact(struct stream_entries *entries, struct heap *heap, uint64_t *next,
                            size_t *steps)
{
    return deque_compact(&entries->blocks, heap, relocate_block, next, steps);
}

static size_t weigh_block(const void *block, size_t samples)
{
    (void)samples;
    return ((const struct block *)block)->capacity;
}

size_t stream_entries_memory_bytes(const struct stream_entries *entries, size_t samples)
{
    return deque_weigh(&entries->blocks, weigh_block, samples);
}
