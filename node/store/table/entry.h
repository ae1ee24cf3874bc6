/* A key with its deadline and value, in one block. The keyspace holds entries, and so does the
 * table of a large collection, with a member as the key. The value's bytes are not aligned. */
#pragma once

#include "node/store/heap/heap.h"
#include "proto/change.h"

struct __attribute__((packed)) entry {
    uint32_t type : 3;          /* enum value_type */
    uint32_t is_exception : 1;  /* see moment.c; false while the store has no moment */
    uint32_t indirect : 1;      /* the value's bytes point to memory that its type must release */
    uint32_t timed_members : 1; /* the value starts with an int64_t: no member is due before it */
    uint32_t has_deadline : 1;
    uint32_t wide : 1;   /* a struct wide_entry */
    uint32_t usage : 24; /* see usage.h */
    uint8_t key_len;
    uint8_t value_len;
    char bytes[]; /* six bytes of deadline if it has one, the key, the value */
};

_Static_assert(TYPE_COUNT <= 1 << 3, "a type's number must fit its bits");

/* A plain value is nothing but its bytes, and CHANGE_SET states all of it. The store knows every
 * other value only through its value_ops. */
static inline bool entry_is_plain(const struct entry *entry)
{
    return entry->type == TYPE_PLAIN;
}

/* For a key, value or deadline that does not fit the short header. */
struct __attribute__((packed)) wide_entry {
    uint32_t flags;
    uint32_t key_len;
    uint32_t value_len;
    int64_t deadline_ms;
    char bytes[];
};

#define UINT48_MAX ((UINT64_C(1) << 48) - 1)
enum {
    UINT48_BYTES = 6
};

static inline uint64_t uint48_load(const void *bytes)
{
    uint32_t low;
    uint16_t high;
    memcpy(&low, bytes, sizeof low);
    memcpy(&high, (const char *)bytes + sizeof low, sizeof high);
    return (uint64_t)high << 32 | low;
}

static inline void uint48_store(void *bytes, uint64_t value)
{
    uint32_t low = (uint32_t)value;
    uint16_t high = (uint16_t)(value >> 32);
    memcpy(bytes, &low, sizeof low);
    memcpy((char *)bytes + sizeof low, &high, sizeof high);
}

static inline struct slice entry_key(const struct entry *entry)
{
    const struct wide_entry *wide = (const struct wide_entry *)entry;
    if (entry->wide)
        return (struct slice){wide->bytes, wide->key_len};
    return (struct slice){entry->bytes + (entry->has_deadline ? UINT48_BYTES : 0), entry->key_len};
}

static inline struct slice entry_value(const struct entry *entry)
{
    struct slice key = entry_key(entry);
    size_t len = entry->wide ? ((const struct wide_entry *)entry)->value_len : entry->value_len;
    return (struct slice){key.data + key.len, len};
}

static inline char *entry_value_bytes(struct entry *entry)
{
    return (char *)entry_value(entry).data;
}

static inline size_t entry_size(const struct entry *entry)
{
    struct slice value = entry_value(entry);
    return (size_t)(value.data - (const char *)entry) + value.len;
}

/* NO_DEADLINE if it has none. */
static inline int64_t entry_deadline(const struct entry *entry)
{
    if (!entry->has_deadline)
        return NO_DEADLINE;
    return entry->wide ? ((const struct wide_entry *)entry)->deadline_ms
                       : (int64_t)uint48_load(entry->bytes);
}

/* With timed_members: a lower bound of their deadlines. */
static inline int64_t entry_members_deadline(const struct entry *entry)
{
    int64_t deadline_ms = NO_DEADLINE;
    if (entry->timed_members)
        memcpy(&deadline_ms, entry_value(entry).data, sizeof deadline_ms);
    return deadline_ms;
}

/* When expiry must next look at the entry. */
static inline int64_t entry_alarm(const struct entry *entry)
{
    int64_t own_ms = entry_deadline(entry);
    int64_t members_ms = entry_members_deadline(entry);
    return own_ms < members_ms ? own_ms : members_ms;
}

/* For an indirect value: the pointer in its last eight bytes. */
static inline void *entry_pointer(const struct entry *entry)
{
    struct slice value = entry_value(entry);
    void *pointer;
    memcpy(&pointer, value.data + value.len - sizeof pointer, sizeof pointer);
    return pointer;
}

static inline void entry_set_pointer(struct entry *entry, void *pointer)
{
    size_t len = entry_value(entry).len;
    memcpy(entry_value_bytes(entry) + len - sizeof pointer, &pointer, sizeof pointer);
}

/* A plain entry whose value's bytes the caller fills in. */
struct entry *entry_create(struct heap *heap, struct slice key, size_t value_len,
                           int64_t deadline_ms);
/* Frees the block, not what an indirect value points to. */
void entry_free(struct heap *heap, struct entry *entry);

/* Changes the value's length and the deadline, and keeps the flags and the value's first kept_len
 * bytes. If the result is another block the old one is freed, and its table must be told. */
struct entry *entry_reshape(struct heap *heap, struct entry *entry, size_t value_len,
                            int64_t deadline_ms, size_t kept_len);
/* A new block with the same flags, deadline and value bytes under another key. */
struct entry *entry_clone(struct heap *heap, const struct entry *entry, struct slice key);
