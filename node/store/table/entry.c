#include "node/store/table/entry.h"

#include <assert.h>

static inline bool needs_wide(size_t key_len, size_t value_len, int64_t deadline_ms)
{
    return (key_len | value_len) > UINT8_MAX ||
           (deadline_ms != NO_DEADLINE && (uint64_t)deadline_ms > UINT48_MAX);
}

static inline size_t header_size(bool wide, int64_t deadline_ms)
{
    if (wide)
        return sizeof(struct wide_entry);
    return sizeof(struct entry) + (deadline_ms != NO_DEADLINE ? UINT48_BYTES : 0);
}

static inline void write_shape(struct entry *entry, bool wide, size_t key_len, size_t value_len,
                               int64_t deadline_ms)
{
    entry->wide = wide;
    entry->has_deadline = deadline_ms != NO_DEADLINE;
    if (wide) {
        assert((key_len | value_len) <= UINT32_MAX);
        struct wide_entry *header = (struct wide_entry *)entry;
        header->key_len = (uint32_t)key_len;
        header->value_len = (uint32_t)value_len;
        header->deadline_ms = deadline_ms;
        return;
    }
    entry->key_len = (uint8_t)key_len;
    entry->value_len = (uint8_t)value_len;
    if (deadline_ms != NO_DEADLINE)
        uint48_store(entry->bytes, (uint64_t)deadline_ms);
}

static inline struct entry *create_like(struct heap *heap, const struct entry *model,
                                        struct slice key, size_t value_len, int64_t deadline_ms)
{
    bool wide = needs_wide(key.len, value_len, deadline_ms);
    size_t header_len = header_size(wide, deadline_ms);
    struct entry *entry = heap_allocate(heap, header_len + key.len + value_len);
    *entry = *model;
    write_shape(entry, wide, key.len, value_len, deadline_ms);
    slice_copy_to((char *)entry + header_len, key);
    return entry;
}

struct entry *entry_create(struct heap *heap, struct slice key, size_t value_len,
                           int64_t deadline_ms)
{
    return create_like(heap, &(struct entry){.type = TYPE_PLAIN}, key, value_len, deadline_ms);
}

void entry_free(struct heap *heap, struct entry *entry)
{
    heap_free(heap, entry, entry_size(entry));
}

struct entry *entry_reshape(struct heap *heap, struct entry *entry, size_t value_len,
                            int64_t deadline_ms, size_t kept_len)
{
    struct slice key = entry_key(entry);
    bool wide = needs_wide(key.len, value_len, deadline_ms);
    size_t header_len = header_size(wide, deadline_ms);
    size_t size = header_len + key.len + value_len;
    size_t old_size = entry_size(entry);
    if ((const char *)entry + header_len == key.data &&
        (size == old_size || heap_rounded_size(size) == heap_rounded_size(old_size))) {
        write_shape(entry, wide, key.len, value_len, deadline_ms);
        return entry;
    }
    struct entry *moved = create_like(heap, entry, key, value_len, deadline_ms);
    slice_copy_to(entry_value_bytes(moved), (struct slice){entry_value(entry).data, kept_len});
    heap_free(heap, entry, old_size);
    return moved;
}

struct entry *entry_clone(struct heap *heap, const struct entry *entry, struct slice key)
{
    struct slice value = entry_value(entry);
    struct entry *clone = create_like(heap, entry, key, value.len, entry_deadline(entry));
    slice_copy_to(entry_value_bytes(clone), value);
    return clone;
}
