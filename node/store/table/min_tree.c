#include "node/store/table/min_tree.h"

#include "proto/memory.h"

enum {
    FANOUT = 8,
    DEPTH_MAX = 12
};

void min_tree_init(struct min_tree *tree, struct heap *heap, size_t leaf_count)
{
    size_t first_leaf = 0;
    for (size_t level_width = 1; level_width < leaf_count; level_width *= FANOUT)
        first_leaf += level_width;
    size_t whole_families = leaf_count == 1 ? 1 : (leaf_count + FANOUT - 1) / FANOUT * FANOUT;
    tree->first_leaf = (uint32_t)first_leaf;
    tree->node_count = (uint32_t)(first_leaf + whole_families);
    size_t bytes = tree->node_count * sizeof(int64_t);
    tree->nodes = heap != NULL ? heap_allocate(heap, bytes) : memory_allocate(bytes);
    for (size_t node = 0; node < tree->node_count; node++)
        tree->nodes[node] = INT64_MAX;
}

void min_tree_free(struct min_tree *tree, struct heap *heap)
{
    if (heap != NULL)
        heap_free(heap, tree->nodes, tree->node_count * sizeof(int64_t));
    else
        free(tree->nodes);
    *tree = (struct min_tree){0};
}

void min_tree_lower(struct min_tree *tree, size_t leaf, int64_t value)
{
    for (size_t node = tree->first_leaf + leaf; value < tree->nodes[node];) {
        tree->nodes[node] = value;
        node = node > 0 ? (node - 1) / FANOUT : 0;
    }
}

void min_tree_set(struct min_tree *tree, size_t leaf, int64_t value)
{
    size_t node = tree->first_leaf + leaf;
    while (tree->nodes[node] != value) {
        tree->nodes[node] = value;
        if (node == 0)
            return;
        node = (node - 1) / FANOUT;
        const int64_t *children = &tree->nodes[node * FANOUT + 1];
        for (size_t i = 0; i < FANOUT; i++)
            value = children[i] < value ? children[i] : value;
    }
}

size_t min_tree_below(const struct min_tree *tree, int64_t limit, size_t *leaves, size_t leaves_max)
{
    size_t pending[DEPTH_MAX * FANOUT];
    size_t pending_count = 0;
    size_t found = 0;
    if (min_tree_minimum(tree) < limit)
        pending[pending_count++] = 0;
    while (pending_count > 0 && found < leaves_max) {
        size_t node = pending[--pending_count];
        if (node >= tree->first_leaf) {
            leaves[found++] = node - tree->first_leaf;
            continue;
        }
        /* The least child goes on top, so that the longest overdue are never starved. */
        size_t least = pending_count;
        for (size_t child = node * FANOUT + 1; child <= node * FANOUT + FANOUT; child++) {
            pending[pending_count] = child;
            least = tree->nodes[child] == tree->nodes[node] ? pending_count : least;
            pending_count += tree->nodes[child] < limit;
        }
        size_t top = pending[pending_count - 1];
        pending[pending_count - 1] = pending[least];
        pending[least] = top;
    }
    return found;
}
