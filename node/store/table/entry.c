#include "node/store/table/entry.h"

#include <assert.h>

static_assert(sizeof(struct entry) == 6 && sizeof(struct wide_entry) == 20, "no padding");

static inline bool needs_wide(size_t key_len, size_t value_len, int64_t deadline_ms)
{
    return (key_len | value_len) > UINT8_MAX ||
           (deadline_ms != NO_DEADLINE && (uint64_t)deadline_ms > UINT48_MAX);
}

static inline size_t size_like(const struct entry *model, size_t key_len, size_t value_len,
                               int64_t deadline_ms)
{
    if (needs_wide(key_len, value_len, deadline_ms))
        return sizeof(struct wide_entry) + key_len + value_len;
    return short_header_bytes(model) + (deadline_ms != NO_DEADLINE ? UINT48_BYTES : 0) + key_len +
           value_len;
}

static inline void write_shape(struct entry *entry, size_t key_len, size_t value_len,
                               int64_t deadline_ms)
{
    bool wide = needs_wide(key_len, value_len, deadline_ms);
    entry->wide = wide;
    entry->has_deadline = deadline_ms != NO_DEADLINE;
    entry->key_len = (uint8_t)key_len;
    entry->value_len = (uint8_t)value_len;
    if (wide) {
        assert((key_len | value_len) <= UINT32_MAX);
        struct wide_entry *header = (struct wide_entry *)entry;
        header->key_len_high = (uint32_t)key_len >> 8;
        header->value_len_high = (uint32_t)value_len >> 8;
        header->deadline_ms = deadline_ms;
    } else if (deadline_ms != NO_DEADLINE) {
        uint48_store((char *)entry + short_header_bytes(entry), (uint64_t)deadline_ms);
    }
}

static inline struct entry *create_like(struct heap *heap, const struct entry *model,
                                        struct slice key, size_t value_len, int64_t deadline_ms)
{
    /* Even the smallest block has room for a whole header. */
    struct entry *entry = heap_allocate(heap, size_like(model, key.len, value_len, deadline_ms));
    *entry = *model;
    write_shape(entry, key.len, value_len, deadline_ms);
    slice_copy_to((char *)entry_key(entry).data, key);
    return entry;
}

struct entry *entry_create(struct heap *heap, struct slice key, size_t value_len,
                           int64_t deadline_ms)
{
    return create_like(heap, &(struct entry){.type = TYPE_PLAIN}, key, value_len, deadline_ms);
}

struct entry *entry_create_member(struct heap *heap, struct slice name, size_t value_len,
                                  int64_t deadline_ms)
{
    return create_like(heap, &(struct entry){.type = TYPE_MEMBER}, name, value_len, deadline_ms);
}

void entry_free(struct heap *heap, struct entry *entry)
{
    heap_free(heap, entry, entry_size(entry));
}

static __attribute__((noinline)) bool reshape_wide(struct entry *entry, size_t value_len,
                                                   int64_t deadline_ms)
{
    struct slice key = entry_key(entry);
    size_t size = size_like(entry, key.len, value_len, deadline_ms);
    bool value_leads = value_len >= LEADING_VALUE_BYTES;
    if (!needs_wide(key.len, value_len, deadline_ms) ||
        value_leads != (wide_value_len(entry) >= LEADING_VALUE_BYTES) ||
        heap_rounded_size(size) != heap_rounded_size(entry_size(entry)))
        return false;
    write_shape(entry, key.len, value_len, deadline_ms);
    if (entry_key(entry).data != key.data)
        memmove((char *)entry_key(entry).data, key.data, key.len);
    return true;
}

bool entry_reshape_in_place(struct entry *entry, size_t value_len, int64_t deadline_ms)
{
    if (entry->wide)
        return reshape_wide(entry, value_len, deadline_ms);
    if (needs_wide(0, value_len, deadline_ms) ||
        entry->has_deadline != (deadline_ms != NO_DEADLINE))
        return false;
    size_t old_size = entry_size(entry);
    if (value_len != entry->value_len &&
        heap_rounded_size(old_size - entry->value_len + value_len) != heap_rounded_size(old_size))
        return false;
    entry->value_len = (uint8_t)value_len;
    if (entry->has_deadline)
        uint48_store((char *)entry + short_header_bytes(entry), (uint64_t)deadline_ms);
    return true;
}

static __attribute__((noinline)) struct entry *
extend_leading_value(struct heap *heap, struct entry *entry, size_t value_len, int64_t deadline_ms)
{
    size_t size = size_like(entry, wide_key_len(entry), value_len, deadline_ms);
    entry = heap_resize(heap, entry, entry_size(entry), size);
    struct slice key = entry_key(entry);
    write_shape(entry, key.len, value_len, deadline_ms);
    memmove((char *)entry_key(entry).data, key.data, key.len);
    return entry;
}

struct entry *entry_reshape(struct heap *heap, struct entry *entry, size_t value_len,
                            int64_t deadline_ms, size_t kept_len)
{
    if (kept_len >= LEADING_VALUE_BYTES && value_len > entry_value(entry).len)
        return extend_leading_value(heap, entry, value_len, deadline_ms);
    struct entry *moved = create_like(heap, entry, entry_key(entry), value_len, deadline_ms);
    slice_copy_to(entry_value_bytes(moved), (struct slice){entry_value(entry).data, kept_len});
    entry_free(heap, entry);
    return moved;
}

struct entry *entry_rename(struct heap *heap, struct entry *entry, struct slice key)
{
    size_t value_len = entry_value(entry).len;
    if (value_len < LEADING_VALUE_BYTES) {
        struct entry *renamed = entry_clone(heap, entry, key);
        entry_free(heap, entry);
        return renamed;
    }
    int64_t deadline_ms = entry_deadline(entry);
    entry = heap_resize(heap, entry, entry_size(entry),
                        size_like(entry, key.len, value_len, deadline_ms));
    write_shape(entry, key.len, value_len, deadline_ms);
    slice_copy_to((char *)entry_key(entry).data, key);
    return entry;
}

struct entry *entry_clone(struct heap *heap, const struct entry *entry, struct slice key)
{
    struct slice value = entry_value(entry);
    struct entry *clone = create_like(heap, entry, key, value.len, entry_deadline(entry));
    slice_copy_to(entry_value_bytes(clone), value);
    return clone;
}
