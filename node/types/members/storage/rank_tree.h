/* Entries in order of a score, with their ranks: a B+tree whose branches count what is below them.
 * An entry's score is its deadline if it has one, and else its value. The tree owns no entry, and
 * one must be taken out before it moves or its score changes. */
#pragma once

#include "node/store/table/table.h"
#include "node/types/members/storage/member.h"

/* All zeroes is an empty tree in which names order equal scores. */
struct rank_tree {
    struct rank_node *root;
    size_t count;
    size_t node_bytes;
    unsigned height;      /* levels of branches */
    bool ties_by_address; /* which reads no entry, for users to whom that order means nothing */
};

/* A score is kept as a float if that loses nothing, as with whole numbers up to 16 million. */
static inline size_t score_bytes(double score)
{
    return (double)(float)score == score ? sizeof(float) : sizeof(double);
}

static inline double node_score(const struct entry *node)
{
    struct slice value = entry_value(node);
    float narrow;
    double score;
    if (value.len == sizeof narrow)
        return *(float *)memcpy(&narrow, value.data, sizeof narrow);
    return *(double *)memcpy(&score, value.data, sizeof score);
}

/* The value must have room for it. */
static inline void node_set_score(struct entry *node, double score)
{
    float narrow = (float)score;
    if (entry_value(node).len == sizeof narrow)
        memcpy(entry_value_bytes(node), &narrow, sizeof narrow);
    else
        memcpy(entry_value_bytes(node), &score, sizeof score);
}

void rank_tree_insert(struct rank_tree *tree, struct heap *heap, struct entry *entry);
void rank_tree_remove(struct rank_tree *tree, struct heap *heap, struct entry *entry);
/* For an entry whose score has just been changed, without its being taken out. */
void rank_tree_rescore(struct rank_tree *tree, struct heap *heap, struct entry *entry,
                       double old_score);
/* Takes out the entries from that rank on, which must exist, as far as its leaf goes and up to
 * `count`. Returns how many it has put in `removed`. */
size_t rank_tree_remove_run(struct rank_tree *tree, struct heap *heap, size_t rank, size_t count,
                            struct entry **removed);

size_t rank_tree_count_before(const struct rank_tree *tree, const struct probe *probe);
/* The ranks must exist. */
struct entry *rank_tree_at(const struct rank_tree *tree, size_t rank);
void rank_tree_each(const struct rank_tree *tree, struct rank_range range, entry_fn *visit,
                    void *context);
/* The tree must not be empty. */
double rank_tree_least_score(const struct rank_tree *tree);

/* Relocates the nodes from the root to the leaf with that rank, which must exist. Returns the first
 * rank of the next leaf. */
size_t rank_tree_compact(struct rank_tree *tree, struct heap *heap, size_t rank);
/* Frees a node for each of *steps. True once all are gone; until then make no other call. */
bool rank_tree_release(struct rank_tree *tree, struct heap *heap, size_t *steps);
