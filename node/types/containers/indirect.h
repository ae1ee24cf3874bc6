/* For value types whose large form is one pointer. */
#pragma once

#include "node/store/keyspace/key.h"

/* Replaces the value's bytes with the pointer. */
static inline void indirect_install(struct key_ref *ref, void *pointer)
{
    key_resize_value(ref, sizeof pointer);
    entry_set_pointer(ref->entry, pointer);
    ref->entry->indirect = true;
}

/* Frees, in slices, a part that was cut from a value and has the form of a whole one. */
static inline void indirect_reclaim(struct store *store, enum value_type type, void *pointer)
{
    struct entry *entry = entry_create(store->heap, SLICE(""), sizeof pointer, NO_DEADLINE);
    entry->type = type;
    entry->indirect = true;
    entry_set_pointer(entry, pointer);
    reclaim_entry(store->reclaimer, entry);
}
