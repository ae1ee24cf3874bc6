/* What the keyspace needs from each type of value.
 *
 * A small collection is packed into its entry's value bytes; no bytes at all are an empty one. A
 * large one sets entry->indirect and keeps a pointer there. A type's own header offers the calls
 * that change it: each takes a key_ref, and emits what it did with key_emit. */
#pragma once

#include "node/store/table/entry.h"

struct key_ref;

/* No limit that a user sets can be above this, and no change from a stream may pass it. */
#define STRING_LEN_MAX ((size_t)1 << 30)

/* How far a value has been sent. All zeroes at the start; the type gives it meaning. */
struct value_cursor {
    uint64_t position[5];
};

/* Where a walk's changes go. */
struct walk_sink {
    change_fn *emit;
    void *context;
    unsigned database;
    struct slice key;
    int64_t bytes_left; /* of this slice; may go below zero */
};

/* Fills in the database and key, emits, and counts the bytes. */
void walk_send(struct walk_sink *sink, struct change change);

struct value_ops {
    const char *name; /* as TYPE gives it */
    const char *(*encoding)(const struct entry *entry);
    /* True if no member is stored, due or not. NULL where an empty value keeps its key. */
    bool (*is_empty)(const struct entry *entry);

    /* Makes a change from the stream, through the calls that commands use, and never reads the
     * time. False if it cannot fit this value. While store->loading, the value may be only partly
     * there, and the change is then made as far as it concerns that part. */
    bool (*apply)(struct key_ref *ref, const struct change *change);

    /* Sends more of the contents, due members too, as changes that rebuild them after
     * CHANGE_CREATE. Sends something, and goes on while sink->bytes_left > 0. True when done.
     * Between calls the value may change in any way short of being replaced; the receiver applies
     * those changes to the part that it has, and follow, if there is one, sees them too. */
    bool (*walk)(const struct entry *entry, struct value_cursor *cursor, struct walk_sink *sink);
    void (*follow)(struct value_cursor *cursor, const struct change *change);

    /* For indirect values only. */
    size_t (*indirect_bytes)(const struct entry *entry, size_t samples); /* 0 samples: all */
    /* entry has the bytes of another: gives it its own copy of what they point to. */
    void (*duplicate)(struct heap *heap, struct entry *entry);
    /* Frees what the bytes point to, about a block for each of *steps. True when done. */
    bool (*release)(struct heap *heap, struct entry *entry, size_t *steps);
    /* Passes every block that the bytes point to through heap_relocate, about one for each of
     * *steps, and emits nothing. The entry itself stays. True when done. Between calls the value
     * may change or be replaced, so the cursor holds no pointer; a block may then be missed. */
    bool (*compact)(struct heap *heap, struct entry *entry, struct value_cursor *cursor,
                    size_t *steps);

    /* Optional, to prefetch what a command will read: the table in which it looks its member up,
     * or else a call for each of two rounds, 0 and 1. */
    const struct table *(*member_table)(const struct entry *entry);
    void (*prefetch)(const struct entry *entry, unsigned round);

    /* For timed_members only. */
    size_t (*count_live_members)(const struct entry *entry, int64_t now_ms);
    /* Removes a bounded number of due members, announces that with key_changed, and raises the
     * bound in the value's first bytes if none is left. Returns how many it removed. */
    size_t (*expire_members)(struct key_ref *ref);
    enum event members_expired_event;
};

/* By type. The program defines it, so that the store names no type. */
extern const struct value_ops *const value_ops_table[TYPE_COUNT];

static inline const struct value_ops *value_ops_of(enum value_type type)
{
    return value_ops_table[type];
}

/* The entry and all that it points to. */
size_t value_memory_bytes(const struct entry *entry, size_t samples);
