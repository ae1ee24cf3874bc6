/* All that the rest of the node knows of a type of value. Each type's type.c defines one. */
#pragma once

#include "node/store/keyspace/key.h"
#include "node/types/containers/rank_range.h"
#include "node/types/descriptor/translation.h"

struct command_family;
struct rdb_form;

typedef void text_fn(void *context, struct slice text);

/* A value as SORT reads it. */
struct sortable {
    size_t (*count)(const struct entry *entry);
    /* Without an order of its own, a value is only ever asked for all its elements. */
    void (*each)(const struct entry *entry, struct rank_range range, text_fn *visit, void *context);
    bool has_order;
};

struct type_descriptor {
    struct value_ops ops;
    const struct rdb_form *rdb;
    const struct command_family *const *families; /* ends with NULL */
    translate_fn *translate;

    /* The rest is optional. */

    struct sortable sortable;
    /* Asked about a CHANGE_EDIT, which otherwise does, and a CHANGE_EVENT, which does not. */
    bool (*breaks_watch)(const struct change *change);
    /* Asked about a CHANGE_EDIT, which otherwise does. */
    bool (*wakes_blocked)(const struct change *change);
    /* Adds to the cluster times in a CHANGE_EDIT, which may then point into `room`. */
    void (*shift_times)(struct change *change, int64_t shift_ms, struct buffer *room);
};

static inline const struct type_descriptor *type_descriptor_of(enum value_type type)
{
    return CONTAINER_OF(value_ops_of(type), const struct type_descriptor, ops);
}

/* For an observer of the store: the first for a CHANGE_EDIT or CHANGE_EVENT, the second for any. */
bool change_breaks_watch(struct store *store, const struct change *change);
bool change_wakes_blocked(struct store *store, const struct change *change);
