/* A block is: the names that its entries share, records, free room, and a slot for each record,
 * counted from the end. A slot has the record's offset, so an id is found by bisection and removing
 * an entry only takes its slot away.
 *
 *   names:  number of fields, size, elements
 *   record: id less the block's base, names if the slot says so, values
 */
#pragma once

#include "node/types/containers/varint.h"
#include "node/types/stream/storage/entries.h"

enum {
    SLOT_BYTES = sizeof(uint16_t),
    SLOT_OWN_NAMES = 0x8000,
};

struct block {
    char *bytes;
    struct stream_id base; /* above every id in the blocks before, and none of its own is lower */
    uint32_t size;         /* up to the free room */
    uint32_t capacity;
    uint8_t first; /* slots in use; there is at least one */
    uint8_t end;
    uint8_t record_count; /* with those that have lost their slots */
};

static inline struct block *block_at(const struct deque *blocks, size_t index)
{
    return deque_at(blocks, index);
}

static inline size_t live_count(const struct block *block)
{
    return (size_t)(block->end - block->first);
}

static inline uint16_t *slot_at(const struct block *block, size_t slot)
{
    return (uint16_t *)(void *)(block->bytes + block->capacity) - 1 - slot;
}

static inline const char *record_at(const struct block *block, size_t slot)
{
    return block->bytes + (*slot_at(block, slot) & (SLOT_OWN_NAMES - 1));
}

static inline struct stream_id read_id(const struct block *block, const char **at)
{
    uint64_t later_ms = varint_read(at);
    return (struct stream_id){block->base.ms + later_ms,
                              varint_read(at) + (later_ms == 0 ? block->base.sequence : 0)};
}

static inline struct stream_id id_at(const struct block *block, size_t slot)
{
    const char *record = record_at(block, slot);
    return read_id(block, &record);
}

/* Returns the byte after them. */
static inline const char *read_names(const char *at, struct stream_entry *entry)
{
    entry->field_count = varint_read(&at);
    entry->names.len = varint_read(&at);
    entry->names.data = at;
    return at + entry->names.len;
}

static inline void read_entry(const struct block *block, size_t slot, struct stream_entry *entry)
{
    const char *at = record_at(block, slot);
    entry->id = read_id(block, &at);
    bool has_own_names = (*slot_at(block, slot) & SLOT_OWN_NAMES) != 0;
    const char *after_names = read_names(has_own_names ? at : block->bytes, entry);
    entry->values = has_own_names ? after_names : at;
}
