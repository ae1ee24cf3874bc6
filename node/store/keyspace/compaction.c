#include "node/store/keyspace/compaction.h"

#include "node/store/keyspace/key.h"

#include <sys/param.h>

enum {
    STEP_BLOCKS = 512,
    STEP_BYTES = 256 << 10,
    /* A value's blocks may be large, so it moves only so many before the bytes are counted. */
    BLOCKS_AT_ONCE = 8,
};

struct large_value {
    size_t key_len;
    unsigned database;
    struct value_cursor cursor;
};

struct step {
    struct compactor *compactor;
    size_t blocks_left;
    uint64_t relocated_bytes_end;
};

void compaction_free(struct compactor *compactor)
{
    buffer_free(&compactor->large_values);
}

void compaction_start_if_worth(struct compactor *compactor, size_t least_bytes)
{
    if (compactor->phase != COMPACTION_IDLE)
        return;
    size_t bytes = heap_compactable_bytes(compactor->store->heap);
    /* Fades, because what was in the way may since have gone. */
    compactor->stuck_bytes -= compactor->stuck_bytes / 64;
    compactor->stuck_bytes = bytes < compactor->stuck_bytes ? bytes : compactor->stuck_bytes;
    if (bytes - compactor->stuck_bytes > least_bytes)
        compactor->phase = COMPACTION_CHOOSING;
}

static void postpone(struct compactor *compactor, struct slice key, struct large_value value)
{
    value.key_len = key.len;
    buffer_append(&compactor->large_values, key);
    buffer_append(&compactor->large_values, (struct slice){(const char *)&value, sizeof value});
}

/* True when the value is done. */
static bool move_value(struct step *step, struct entry *entry, struct value_cursor *cursor)
{
    struct heap *heap = step->compactor->store->heap;
    while (step->blocks_left > 0 && heap_relocated_bytes(heap) < step->relocated_bytes_end) {
        size_t blocks = BLOCKS_AT_ONCE;
        bool is_done = value_ops_of(entry->type)->compact(heap, entry, cursor, &blocks);
        step->blocks_left -= MIN(step->blocks_left, BLOCKS_AT_ONCE - blocks + !is_done);
        if (is_done)
            return true;
    }
    return false;
}

static struct entry *move_entry(void *context, struct entry *entry)
{
    struct step *step = context;
    struct compactor *compactor = step->compactor;
    struct heap *heap = compactor->store->heap;
    uint64_t earlier_moves = heap_relocated_count(heap);
    entry = heap_relocate(heap, entry, entry_size(entry));
    struct large_value value = {.database = compactor->database};
    if (entry->indirect && !move_value(step, entry, &value.cursor))
        postpone(compactor, entry_key(entry), value);
    compactor->store->stats.compaction_visited_keys++;
    compactor->store->stats.compaction_moved_keys += heap_relocated_count(heap) > earlier_moves;
    return entry;
}

static void continue_large_value(struct step *step)
{
    struct store *store = step->compactor->store;
    struct buffer *values = &step->compactor->large_values;
    struct large_value value;
    char *record = values->data + values->len - sizeof value;
    memcpy(&value, record, sizeof value);
    struct slice key = {record - value.key_len, value.key_len};
    struct entry *entry = key_find_stored(store, value.database, key).entry;
    if (entry == NULL || !entry->indirect || move_value(step, entry, &value.cursor))
        values->len -= key.len + sizeof value;
    else
        memcpy(record, &value, sizeof value);
}

/* True if more is left. */
static bool move_some(struct compactor *compactor)
{
    struct store *store = compactor->store;
    struct step step = {compactor, STEP_BLOCKS, heap_relocated_bytes(store->heap) + STEP_BYTES};
    if (heap_draining_bytes(store->heap) == 0)
        return false;
    if (compactor->large_values.len > 0) {
        continue_large_value(&step);
        return true;
    }
    if (compactor->database > store->database_count)
        return false;
    struct table *table = compactor->database < store->database_count
                              ? &store->databases[compactor->database].keys
                              : &store->functions;
    size_t entries_left = STEP_BLOCKS;
    store->entry_moves++;
    compactor->cursor = table_compact(table, compactor->cursor, move_entry, &step, &entries_left);
    if (compactor->cursor == 0 && ++compactor->database < store->database_count)
        compactor->database = store_next_used(store, compactor->database);
    return true;
}

bool compaction_step(struct compactor *compactor)
{
    struct heap *heap = compactor->store->heap;
    switch (compactor->phase) {
    case COMPACTION_IDLE:
        break;
    case COMPACTION_CHOOSING:
        if (!heap_choose_draining(heap))
            compactor->phase = COMPACTION_MOVING;
        break;
    case COMPACTION_MOVING:
        if (!move_some(compactor)) {
            compaction_free(compactor);
            *compactor = (struct compactor){.store = compactor->store,
                                            .phase = COMPACTION_REOPENING,
                                            .stuck_bytes = heap_draining_bytes(heap)};
        }
        break;
    case COMPACTION_REOPENING:
        if (!heap_reopen_draining(heap))
            compactor->phase = COMPACTION_IDLE;
        break;
    }
    return compactor->phase != COMPACTION_IDLE;
}
