/* A key with its deadline and value, in one block. The keyspace holds entries, and so does the
 * table of a large collection, with a member as the key. The value's bytes are not aligned. */
#pragma once

#include "node/store/heap/heap.h"
#include "proto/change.h"

struct __attribute__((packed)) entry {
    uint8_t type : 3;          /* enum value_type, or TYPE_MEMBER */
    uint8_t is_exception : 1;  /* see moment.c; false while the store has no moment */
    uint8_t indirect : 1;      /* the value's bytes point to memory that its type must release */
    uint8_t timed_members : 1; /* the value starts with an int64_t: no member is due before it */
    uint8_t has_deadline : 1;
    uint8_t wide : 1; /* a struct wide_entry */
    uint8_t key_len;
    uint8_t value_len;
    uint32_t usage : 24; /* see usage.h. A member has none, and its header ends before it */
    /* Then six bytes of deadline if it has one, the key, and the value. */
};

enum {
    TYPE_MEMBER = 7, /* of an entry that is part of a collection, and no key */
    MEMBER_HEADER_BYTES = 3,
    /* From this length the value comes first and the key last, so that either can change its
     * length without a copy of the value. */
    LEADING_VALUE_BYTES = HEAP_PAGED_BYTES_MAX,
};

_Static_assert((int)TYPE_COUNT <= TYPE_MEMBER, "a type's number must fit its bits");

/* A plain value is nothing but its bytes, and CHANGE_SET states all of it. The store knows every
 * other value only through its value_ops. */
static inline bool entry_is_plain(const struct entry *entry)
{
    return entry->type == TYPE_PLAIN;
}

/* For a key, value or deadline that does not fit the short header. */
struct __attribute__((packed)) wide_entry {
    struct entry start; /* with the low bytes of the lengths */
    uint32_t key_len_high : 24;
    uint32_t value_len_high : 24;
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

static inline size_t wide_key_len(const struct entry *entry)
{
    return (size_t)((const struct wide_entry *)entry)->key_len_high << 8 | entry->key_len;
}

static inline size_t wide_value_len(const struct entry *entry)
{
    return (size_t)((const struct wide_entry *)entry)->value_len_high << 8 | entry->value_len;
}

static inline size_t short_header_bytes(const struct entry *entry)
{
    return entry->type == TYPE_MEMBER ? MEMBER_HEADER_BYTES : sizeof *entry;
}

static inline const char *short_key_start(const struct entry *entry)
{
    return (const char *)entry + short_header_bytes(entry) +
           (entry->has_deadline ? UINT48_BYTES : 0);
}

static inline struct slice entry_key(const struct entry *entry)
{
    if (__builtin_expect(!entry->wide, 1))
        return (struct slice){short_key_start(entry), entry->key_len};
    size_t skipped = wide_value_len(entry) >= LEADING_VALUE_BYTES ? wide_value_len(entry) : 0;
    return (struct slice){((const struct wide_entry *)entry)->bytes + skipped, wide_key_len(entry)};
}

static inline struct slice entry_value(const struct entry *entry)
{
    if (__builtin_expect(!entry->wide, 1))
        return (struct slice){short_key_start(entry) + entry->key_len, entry->value_len};
    size_t skipped = wide_value_len(entry) >= LEADING_VALUE_BYTES ? 0 : wide_key_len(entry);
    return (struct slice){((const struct wide_entry *)entry)->bytes + skipped,
                          wide_value_len(entry)};
}

static inline uint64_t words_differ(const char *a, const char *b, size_t offset)
{
    uint64_t first, second;
    memcpy(&first, a + offset, sizeof first);
    memcpy(&second, b + offset, sizeof second);
    return first ^ second;
}

/* Keys of the usual lengths are compared in overlapping words, without a call. */
static inline __attribute__((always_inline)) bool entry_has_key(const struct entry *entry,
                                                                struct slice key)
{
    struct slice own = entry_key(entry);
    if (own.len != key.len || key.len < 8 || key.len > 32)
        return slice_equal(own, key);
    uint64_t difference =
        words_differ(own.data, key.data, 0) | words_differ(own.data, key.data, key.len - 8);
    if (key.len > 16)
        difference |=
            words_differ(own.data, key.data, 8) | words_differ(own.data, key.data, key.len - 16);
    return difference == 0;
}

static inline char *entry_value_bytes(struct entry *entry)
{
    return (char *)entry_value(entry).data;
}

static inline size_t entry_size(const struct entry *entry)
{
    if (entry->wide)
        return sizeof(struct wide_entry) + wide_key_len(entry) + wide_value_len(entry);
    struct slice value = entry_value(entry);
    return (size_t)(value.data - (const char *)entry) + value.len;
}

/* NO_DEADLINE if it has none. */
static inline int64_t entry_deadline(const struct entry *entry)
{
    if (!entry->has_deadline)
        return NO_DEADLINE;
    return entry->wide ? ((const struct wide_entry *)entry)->deadline_ms
                       : (int64_t)uint48_load((const char *)entry + short_header_bytes(entry));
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
/* The same, of TYPE_MEMBER. */
struct entry *entry_create_member(struct heap *heap, struct slice name, size_t value_len,
                                  int64_t deadline_ms);
/* Frees the block, not what an indirect value points to. */
void entry_free(struct heap *heap, struct entry *entry);

/* These change the value's length and the deadline, and keep the flags and the value's first bytes.
 * The first is false, and does nothing, if that takes another block. The second is for that case:
 * it keeps kept_len bytes and frees the old block, and the entry's table must be told. */
bool entry_reshape_in_place(struct entry *entry, size_t value_len, int64_t deadline_ms);
struct entry *entry_reshape(struct heap *heap, struct entry *entry, size_t value_len,
                            int64_t deadline_ms, size_t kept_len);
/* For an entry that is in no table. It may move, but a long value is not copied. */
struct entry *entry_rename(struct heap *heap, struct entry *entry, struct slice key);
/* A new block with the same flags, deadline and value bytes under another key. */
struct entry *entry_clone(struct heap *heap, const struct entry *entry, struct slice key);
