/* Finding and reading a stream's entries. */
#include "node/types/stream/storage/entries.h"

#include "node/types/stream/storage/block.h"

#include <sys/param.h>

size_t stream_entry_values_size(const struct stream_entry *entry)
{
    size_t size = 0;
    for (size_t i = 0; i < entry->field_count; i++)
        size += element_size(entry->values + size);
    return size;
}

static inline bool starts_by(const void *block, const void *id)
{
    return !stream_id_before(*(const struct stream_id *)id, ((const struct block *)block)->base);
}

struct stream_iterator stream_seek(const struct stream_entries *entries, struct stream_id id)
{
    const struct deque *blocks = &entries->blocks;
    if (entries->count == 0 || !stream_id_before(entries->first_id, id))
        return (struct stream_iterator){blocks, 0,
                                        entries->count > 0 ? block_at(blocks, 0)->first : 0};
    size_t index = deque_search(blocks, starts_by, &id) - 1;
    const struct block *block = block_at(blocks, index);
    size_t low = block->first;
    for (size_t high = block->end; low < high;) {
        size_t middle = (low + high) / 2;
        if (stream_id_before(id_at(block, middle), id))
            low = middle + 1;
        else
            high = middle;
    }
    return (struct stream_iterator){blocks, index, low};
}

struct stream_iterator stream_seek_after(const struct stream_entries *entries, struct stream_id id)
{
    const struct deque *blocks = &entries->blocks;
    if (stream_id_increment(&id) || entries->count == 0)
        return stream_seek(entries, id);
    return (struct stream_iterator){blocks, blocks->count - 1,
                                    block_at(blocks, blocks->count - 1)->end};
}

bool stream_next(struct stream_iterator *iterator, struct stream_entry *entry)
{
    if (iterator->blocks->count == 0)
        return false;
    const struct block *block = block_at(iterator->blocks, iterator->block);
    if (iterator->slot == block->end) {
        if (iterator->block + 1 == iterator->blocks->count)
            return false;
        block = block_at(iterator->blocks, ++iterator->block);
        iterator->slot = block->first;
    }
    read_entry(block, iterator->slot++, entry);
    return true;
}

bool stream_previous(struct stream_iterator *iterator, struct stream_entry *entry)
{
    if (iterator->blocks->count == 0)
        return false;
    const struct block *block = block_at(iterator->blocks, iterator->block);
    if (iterator->slot == block->first) {
        if (iterator->block == 0)
            return false;
        block = block_at(iterator->blocks, --iterator->block);
        iterator->slot = block->end;
    }
    read_entry(block, --iterator->slot, entry);
    return true;
}

bool stream_find(const struct stream_entries *entries, struct stream_id id,
                 struct stream_entry *entry)
{
    struct stream_iterator iterator = stream_seek(entries, id);
    return stream_next(&iterator, entry) && stream_id_equal(entry->id, id);
}

struct stream_id stream_top_id(const struct stream_entries *entries)
{
    if (entries->count == 0)
        return STREAM_ID_MIN;
    const struct block *last = deque_last(&entries->blocks);
    return id_at(last, last->end - 1U);
}

size_t stream_count_before(const struct stream_entries *entries, struct stream_id id, size_t limit)
{
    if (entries->count == 0)
        return 0;
    struct stream_iterator end = stream_seek(entries, id);
    size_t count = end.slot - block_at(end.blocks, end.block)->first;
    for (size_t i = 0; i < end.block && count < limit; i++)
        count += live_count(block_at(end.blocks, i));
    return MIN(count, limit);
}

size_t stream_count_in_whole_blocks(const struct stream_entries *entries, size_t count)
{
    size_t left = count;
    for (size_t i = 0; left > 0 && live_count(block_at(&entries->blocks, i)) <= left; i++)
        left -= live_count(block_at(&entries->blocks, i));
    return count - left;
}
