#include "node/store/keyspace/value.h"

const struct value_ops *value_ops_of(enum value_type type)
{
    static const struct value_ops *const ops[TYPE_COUNT] = {
        [TYPE_STRING] = &string_ops, [TYPE_LIST] = &list_ops, [TYPE_SET] = &set_ops,
        [TYPE_ZSET] = &zset_ops,     [TYPE_HASH] = &hash_ops, [TYPE_STREAM] = &stream_ops,
    };
    return ops[type];
}

size_t value_memory_bytes(const struct entry *entry, size_t samples)
{
    size_t bytes = heap_rounded_size(entry_size(entry));
    return entry->indirect ? bytes + value_ops_of(entry->type)->indirect_bytes(entry, samples)
                           : bytes;
}

void walk_send(struct walk_sink *sink, struct change change)
{
    enum {
        CHANGE_OVERHEAD_BYTES = 16
    };
    change.database = sink->database;
    change.key = sink->key;
    sink->emit(sink->context, &change);
    sink->bytes_left -=
        (int64_t)(CHANGE_OVERHEAD_BYTES + change.key.len + change.member.len + change.value.len);
}
