/* The minimum of many numbers, kept in an eight-way tree: one cache line a level. */
#pragma once

#include "node/store/heap/heap.h"

/* All zeroes is a tree without leaves. */
struct min_tree {
    int64_t *nodes; /* the root first; the children of node i are 8i+1 to 8i+8 */
    uint32_t first_leaf;
    uint32_t node_count;
};

/* Every leaf starts at INT64_MAX. Without a heap, the memory does not count as data. */
void min_tree_init(struct min_tree *tree, struct heap *heap, size_t leaf_count);
void min_tree_free(struct min_tree *tree, struct heap *heap);

static inline int64_t min_tree_minimum(const struct min_tree *tree)
{
    return tree->nodes != NULL ? tree->nodes[0] : INT64_MAX;
}

static inline int64_t min_tree_leaf(const struct min_tree *tree, size_t leaf)
{
    return tree->nodes[tree->first_leaf + leaf];
}

void min_tree_lower(struct min_tree *tree, size_t leaf, int64_t value);
void min_tree_set(struct min_tree *tree, size_t leaf, int64_t value);
/* Up to leaves_max leaves that are below the limit, with a least one first. Returns how many. */
size_t min_tree_below(const struct min_tree *tree, int64_t limit, size_t *leaves,
                      size_t leaves_max);
