/* The form of a large collection: a table of nodes, which are entries with a member as the key and
 * its value or score as the value. Only its own files include this.
 *
 * A rank tree orders a sorted set by score, and a hash's timed fields by deadline. The table's own
 * index could find due fields, but only ranks count a million of them in one short step. */
#pragma once

#include "node/types/members/storage/member_form.h"
#include "node/types/members/storage/rank_tree.h"

struct member_table {
    struct table nodes;
    struct rank_tree order;
    size_t node_bytes;
};

static inline struct member_table *table_of(const struct entry *entry)
{
    return entry_pointer(entry);
}

static inline size_t node_bytes_of(const struct entry *node)
{
    return heap_rounded_size(entry_size(node));
}

static inline void enter_order(struct member_table *table, enum value_type type, struct entry *node)
{
    if (type == TYPE_ZSET || node->has_deadline)
        rank_tree_insert(&table->order, table->nodes.heap, node);
}

static inline void leave_order(struct member_table *table, enum value_type type, struct entry *node)
{
    if (type == TYPE_ZSET || node->has_deadline)
        rank_tree_remove(&table->order, table->nodes.heap, node);
}

/* The name must be absent. */
void member_table_add(struct member_table *table, enum value_type type, const struct member *member,
                      uint64_t hash);
/* Call after a change: a hash's bound is its earliest deadline. */
void member_table_follow_deadline(struct key_ref *ref, struct member_table *table);
