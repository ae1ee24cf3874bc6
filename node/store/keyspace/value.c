#include "node/store/keyspace/value.h"

size_t value_memory_bytes(const struct entry *entry, size_t samples)
{
    size_t bytes = heap_rounded_size(entry_size(entry));
    return entry->indirect ? bytes + value_ops_of(entry->type)->indirect_bytes(entry, samples)
                           : bytes;
}

void walk_send(struct walk_sink *sink, struct change change)
{
    enum {
        /* More than it takes on the wire, since its receiver has work for even the shortest. */
        CHANGE_OVERHEAD_BYTES = 64
    };
    change.database = sink->database;
    change.key = sink->key;
    sink->emit(sink->context, &change);
    sink->bytes_left -=
        (int64_t)(CHANGE_OVERHEAD_BYTES + change.key.len + change.member.len + change.value.len);
}
