#include "node/types/members/storage/rank_tree.h"

#include <assert.h>
#include <sys/param.h>

enum {
    SLOTS = 42, /* a leaf fills 256 bytes */
    SLOTS_MIN = SLOTS / 3,
    HEIGHT_MAX = 16,
    CACHE_LINE = 64,
    LEAF_STRIDE = 6,
};

/* What only a branch has. Its slot has the first score and entry of its child. */
struct branch_part {
    double scores[SLOTS];
    struct below {
        struct rank_node *child;
        size_t count;
    } below[SLOTS];
};

struct rank_node {
    uint32_t used;
    char entries[SLOTS][UINT48_BYTES]; /* addresses */
    struct branch_part more[];
};

/* The way from the root to a leaf, by level: the leaf is level 0. */
struct path {
    struct rank_node *nodes[HEIGHT_MAX];
    size_t slots[HEIGHT_MAX];
};

static size_t node_size(unsigned level)
{
    return sizeof(struct rank_node) + (level > 0 ? sizeof(struct branch_part) : 0);
}

static inline struct entry *entry_in(const struct rank_node *node, size_t slot)
{
    uintptr_t address = uint48_load(node->entries[slot]);
    return (struct entry *)address; // NOLINT(performance-no-int-to-ptr)
}

static inline double score_of(const struct entry *entry)
{
    return entry->has_deadline ? (double)entry_deadline(entry) : node_score(entry);
}

static inline double first_score(const struct rank_node *node, unsigned level)
{
    return level > 0 ? node->more->scores[0] : score_of(entry_in(node, 0));
}

static struct rank_node *node_create(struct rank_tree *tree, struct heap *heap, unsigned level)
{
    struct rank_node *node = heap_allocate(heap, node_size(level));
    node->used = 0;
    tree->node_bytes += heap_rounded_size(node_size(level));
    return node;
}

static void node_free(struct rank_tree *tree, struct heap *heap, struct rank_node *node,
                      unsigned level)
{
    tree->node_bytes -= heap_rounded_size(node_size(level));
    heap_free(heap, node, node_size(level));
}

static inline void node_prefetch(const struct rank_node *node, unsigned level)
{
    for (size_t offset = 0; offset < node_size(level); offset += CACHE_LINE)
        prefetch_line((const char *)node + offset);
}

static inline size_t count_in_slots(const struct rank_node *node, unsigned level, size_t slots)
{
    if (level == 0)
        return slots;
    size_t count = 0;
    for (size_t slot = 0; slot < slots; slot++)
        count += node->more->below[slot].count;
    return count;
}

static inline void move_slots(struct rank_node *to, size_t to_slot, const struct rank_node *from,
                              size_t from_slot, size_t count, unsigned level)
{
    memmove(to->entries + to_slot, from->entries + from_slot, count * sizeof *to->entries);
    if (level == 0)
        return;
    memmove(to->more->scores + to_slot, from->more->scores + from_slot, count * sizeof(double));
    memmove(to->more->below + to_slot, from->more->below + from_slot, count * sizeof(struct below));
}

static inline void open_slot(struct rank_node *node, unsigned level, size_t slot)
{
    move_slots(node, slot + 1, node, slot, node->used - slot, level);
    node->used++;
}

static inline void close_slot(struct rank_node *node, unsigned level, size_t slot)
{
    node->used--;
    move_slots(node, slot, node, slot + 1, node->used - slot, level);
}

/* Moves slots between two neighbours until the left one has so many. */
static void share_slots(struct rank_node *left, struct rank_node *right, unsigned level,
                        size_t left_used)
{
    size_t right_used = left->used + right->used - left_used;
    if (left_used > left->used) {
        size_t moved = left_used - left->used;
        move_slots(left, left->used, right, 0, moved, level);
        move_slots(right, 0, right, moved, right_used, level);
    } else {
        size_t moved = left->used - left_used;
        move_slots(right, moved, right, 0, right->used, level);
        move_slots(right, 0, left, left_used, moved, level);
    }
    left->used = (uint32_t)left_used;
    right->used = (uint32_t)right_used;
}

static inline void copy_first(struct rank_node *branch, size_t slot, const struct rank_node *child,
                              unsigned level)
{
    branch->more->scores[slot] = first_score(child, level);
    memcpy(branch->entries[slot], child->entries[0], UINT48_BYTES);
}

static void describe(struct rank_node *branch, size_t slot, struct rank_node *child, unsigned level)
{
    copy_first(branch, slot, child, level);
    branch->more->below[slot] = (struct below){child, count_in_slots(child, level, child->used)};
}

static inline int compare_tie(const struct entry *entry, const struct probe *probe)
{
    if (probe->kind == PROBE_SCORE || entry == probe->node)
        return 0;
    return slice_compare(entry_key(entry), probe->name);
}

/* Without branches: one command gives many fields the same deadline, so ties are the rule. */
static inline bool is_at_or_before(double score, const struct entry *entry,
                                   const struct probe *probe)
{
    return (score < probe->score) |
           ((score == probe->score) & ((uintptr_t)entry <= (uintptr_t)probe->node));
}

static inline size_t slots_up_to_address(const struct rank_node *node, const struct probe *probe)
{
    const double *scores = node->more->scores;
    size_t low = 0;
    for (size_t left = node->used; left > 1; left -= left / 2) {
        size_t slot = low + left / 2 - 1;
        low += left / 2 & (0 - (size_t)is_at_or_before(scores[slot], entry_in(node, slot), probe));
    }
    return low + is_at_or_before(scores[low], entry_in(node, low), probe);
}

static inline size_t branch_slots_before(const struct rank_node *node, const struct probe *probe)
{
    if (probe->kind == PROBE_SCORE_THEN_ADDRESS)
        return slots_up_to_address(node, probe);
    size_t low = 0;
    size_t high = node->used;
    if (probe->kind != PROBE_NAME) {
        for (size_t left = high; left > 1; left -= left / 2)
            low += node->more->scores[low + left / 2 - 1] < probe->score ? left / 2 : 0;
        low += node->more->scores[low] < probe->score;
        for (high = low; high < node->used && node->more->scores[high] == probe->score;)
            high++;
    }
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (probe_is_after(probe, compare_tie(entry_in(node, middle), probe)))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline bool lies_before(const struct entry *entry, const struct probe *probe)
{
    double score = score_of(entry);
    if (probe->kind == PROBE_SCORE_THEN_ADDRESS)
        return is_at_or_before(score, entry, probe);
    if (probe->kind != PROBE_NAME && score != probe->score)
        return score < probe->score;
    return probe_is_after(probe, compare_tie(entry, probe));
}

/* Of every stride-th entry from the slot on, how many lie before the probe. It reads them all, so
 * that no branch waits for a cache miss. */
static inline size_t strides_before(const struct rank_node *leaf, size_t slot, size_t end,
                                    size_t stride, const struct probe *probe)
{
    for (size_t at = slot + stride - 1; at < end; at += stride)
        prefetch_line(entry_in(leaf, at));
    size_t count = 0;
    for (size_t at = slot + stride - 1; at < end; at += stride)
        count += lies_before(entry_in(leaf, at), probe);
    return count;
}

/* A leaf has no scores, so this reads entries: in two rounds, whose cache misses overlap. */
static size_t leaf_slots_before(const struct rank_node *leaf, const struct probe *probe)
{
    size_t slot = LEAF_STRIDE * strides_before(leaf, 0, leaf->used, LEAF_STRIDE, probe);
    return slot + strides_before(leaf, slot, MIN(leaf->used, slot + LEAF_STRIDE - 1), 1, probe);
}

/* Reads no entry. Returns leaf->used if it is not there. */
static inline size_t slot_of(const struct rank_node *leaf, const struct entry *entry)
{
    size_t slot = 0;
    while (slot < leaf->used && entry_in(leaf, slot) != entry)
        slot++;
    return slot;
}

/* Leaves the slot in the leaf open. */
static inline void descend(const struct rank_tree *tree, const struct probe *probe,
                           struct path *path)
{
    struct rank_node *node = tree->root;
    for (unsigned level = tree->height; level > 0; level--) {
        size_t slot = branch_slots_before(node, probe);
        path->nodes[level] = node;
        path->slots[level] = slot - (slot > 0);
        node = node->more->below[path->slots[level]].child;
        if (level <= 2)
            node_prefetch(node, level - 1);
    }
    path->nodes[0] = node;
}

static inline struct probe probe_after(const struct rank_tree *tree, const struct entry *entry,
                                       double score)
{
    return (struct probe){.kind = tree->ties_by_address ? PROBE_SCORE_THEN_ADDRESS
                                                        : PROBE_SCORE_THEN_NAME,
                          .is_after_equals = true,
                          .score = score,
                          .name = entry_key(entry),
                          .node = entry};
}

size_t rank_tree_count_before(const struct rank_tree *tree, const struct probe *probe)
{
    if (tree->count == 0)
        return 0;
    struct path path;
    descend(tree, probe, &path);
    const struct rank_node *leaf = path.nodes[0];
    size_t slot = probe->node != NULL ? slot_of(leaf, probe->node) : leaf->used;
    path.slots[0] =
        slot < leaf->used ? slot + probe->is_after_equals : leaf_slots_before(leaf, probe);
    size_t count = 0;
    for (unsigned level = 0; level <= tree->height; level++)
        count += count_in_slots(path.nodes[level], level, path.slots[level]);
    return count;
}

/* How many slots a full leaf keeps. Scores that only rise or only fall leave full leaves behind. */
static size_t leaf_split_point(const struct rank_tree *tree, const struct path *path)
{
    bool is_last = path->slots[0] == SLOTS;
    for (unsigned level = 1; is_last && level <= tree->height; level++)
        is_last = path->slots[level] + 1 == path->nodes[level]->used;
    if (is_last)
        return SLOTS;
    return path->slots[0] == 0 ? 0 : SLOTS / 2;
}

/* Opens *slot in *node, or in the right neighbour that it then makes and returns. */
static struct rank_node *make_room(struct rank_tree *tree, struct heap *heap,
                                   const struct path *path, unsigned level, struct rank_node **node,
                                   size_t *slot)
{
    struct rank_node *right = NULL;
    if ((*node)->used == SLOTS) {
        size_t kept = level == 0 ? leaf_split_point(tree, path) : SLOTS / 2;
        right = node_create(tree, heap, level);
        share_slots(*node, right, level, kept);
        if (*slot > kept || kept == SLOTS) {
            *slot -= kept;
            *node = right;
        }
    }
    open_slot(*node, level, *slot);
    return right;
}

static void add_root(struct rank_tree *tree, struct heap *heap, struct rank_node *right)
{
    assert(tree->height + 1 < HEIGHT_MAX);
    struct rank_node *root = node_create(tree, heap, tree->height + 1);
    describe(root, 0, tree->root, tree->height);
    describe(root, 1, right, tree->height);
    root->used = 2;
    tree->root = root;
    tree->height++;
}

/* Evens out a full leaf with a neighbour, if one has room to speak of. Leaves are then about four
 * fifths full, where splitting alone leaves them at two thirds. */
static bool spill(const struct path *path)
{
    struct rank_node *branch = path->nodes[1];
    size_t own = path->slots[1];
    for (size_t slot = own - (own > 0); slot <= own && slot + 1 < branch->used; slot++) {
        struct rank_node *left = branch->more->below[slot].child;
        struct rank_node *right = branch->more->below[slot + 1].child;
        size_t used = branch->more->below[slot].count + branch->more->below[slot + 1].count;
        if (used <= 2 * (size_t)(SLOTS - 2)) {
            share_slots(left, right, 0, used / 2);
            describe(branch, slot, left, 0);
            describe(branch, slot + 1, right, 0);
            return true;
        }
    }
    return false;
}

/* Copies and times arrive in order, and need no search. False if it does not fit at the end. */
static inline bool append(const struct rank_tree *tree, struct entry *entry, double score)
{
    struct below *lasts[HEIGHT_MAX];
    struct rank_node *node = tree->root;
    for (unsigned level = 0; level < tree->height; level++) {
        if (score <= node->more->scores[node->used - 1])
            return false;
        lasts[level] = &node->more->below[node->used - 1];
        node = lasts[level]->child;
    }
    if (node->used == SLOTS || score <= score_of(entry_in(node, node->used - 1)))
        return false;
    uint48_store(node->entries[node->used++], (uintptr_t)entry);
    for (unsigned level = 0; level < tree->height; level++)
        lasts[level]->count++;
    return true;
}

void rank_tree_insert(struct rank_tree *tree, struct heap *heap, struct entry *entry)
{
    double score = score_of(entry);
    struct path path;
    if (tree->count++ == 0) {
        path.nodes[0] = tree->root = node_create(tree, heap, 0);
        path.slots[0] = 0;
        tree->height = 0;
    } else if (append(tree, entry, score)) {
        return;
    } else {
        struct probe probe = probe_after(tree, entry, score);
        do
            descend(tree, &probe, &path);
        while (path.nodes[0]->used == SLOTS && tree->height > 0 && spill(&path));
        path.slots[0] = leaf_slots_before(path.nodes[0], &probe);
    }
    struct rank_node *node = path.nodes[0];
    size_t slot = path.slots[0];
    struct rank_node *split_off = make_room(tree, heap, &path, 0, &node, &slot);
    uint48_store(node->entries[slot], (uintptr_t)entry);

    for (unsigned level = 1; level <= tree->height; level++) {
        node = path.nodes[level];
        slot = path.slots[level];
        if (split_off == NULL) {
            if (level > 1 || path.slots[0] == 0)
                copy_first(node, slot, path.nodes[level - 1], level - 1);
            node->more->below[slot].count++;
            continue;
        }
        struct rank_node *child = split_off;
        describe(node, slot++, path.nodes[level - 1], level - 1);
        split_off = make_room(tree, heap, &path, level, &node, &slot);
        describe(node, slot, child, level - 1);
    }
    if (split_off != NULL)
        add_root(tree, heap, split_off);
}

/* Merges the child in the slot with a neighbour, or evens them out. level is the child's. */
static void refill(struct rank_tree *tree, struct heap *heap, struct rank_node *branch, size_t slot,
                   unsigned level)
{
    slot -= slot > 0;
    struct rank_node *left = branch->more->below[slot].child;
    struct rank_node *right = branch->more->below[slot + 1].child;
    size_t used = left->used + right->used;
    share_slots(left, right, level, used <= SLOTS ? used : used / 2);
    describe(branch, slot, left, level);
    if (right->used > 0) {
        describe(branch, slot + 1, right, level);
    } else {
        node_free(tree, heap, right, level);
        close_slot(branch, level + 1, slot + 1);
    }
}

/* From the path's slot in its leaf on. */
static inline void remove_slots(struct rank_tree *tree, struct heap *heap, const struct path *path,
                                size_t count)
{
    struct rank_node *leaf = path->nodes[0];
    leaf->used -= (uint32_t)count;
    move_slots(leaf, path->slots[0], leaf, path->slots[0] + count, leaf->used - path->slots[0], 0);
    tree->count -= count;

    for (unsigned level = 1; level <= tree->height; level++) {
        struct rank_node *branch = path->nodes[level];
        if (path->nodes[level - 1]->used < SLOTS_MIN) {
            refill(tree, heap, branch, path->slots[level], level - 1);
        } else {
            if (level > 1 || path->slots[0] == 0)
                copy_first(branch, path->slots[level], path->nodes[level - 1], level - 1);
            branch->more->below[path->slots[level]].count -= count;
        }
    }
    struct rank_node *root = tree->root;
    if (tree->count == 0) {
        node_free(tree, heap, root, 0);
        tree->root = NULL;
    } else if (tree->height > 0 && root->used == 1) {
        tree->root = root->more->below[0].child;
        node_free(tree, heap, root, tree->height--);
    }
}

static inline void find(const struct rank_tree *tree, const struct entry *entry, double score,
                        struct path *path)
{
    struct probe probe = probe_after(tree, entry, score);
    descend(tree, &probe, path);
    path->slots[0] = slot_of(path->nodes[0], entry);
    assert(path->slots[0] < path->nodes[0]->used);
}

void rank_tree_remove(struct rank_tree *tree, struct heap *heap, struct entry *entry)
{
    struct path path;
    find(tree, entry, score_of(entry), &path);
    remove_slots(tree, heap, &path, 1);
}

static bool keeps_its_slot(const struct rank_tree *tree, const struct path *path, double score)
{
    const struct rank_node *leaf = path->nodes[0];
    size_t slot = path->slots[0];
    if (slot == 0 || slot + 1 == leaf->used)
        return false;
    /* The branch can mostly tell that it does not, without a look at the neighbours. */
    if (tree->height > 0) {
        const double *firsts = path->nodes[1]->more->scores + path->slots[1];
        if (score <= firsts[0] || (path->slots[1] + 1 < path->nodes[1]->used && score >= firsts[1]))
            return false;
    }
    return score_of(entry_in(leaf, slot - 1)) < score && score < score_of(entry_in(leaf, slot + 1));
}

void rank_tree_rescore(struct rank_tree *tree, struct heap *heap, struct entry *entry,
                       double old_score)
{
    struct path path;
    find(tree, entry, old_score, &path);
    if (keeps_its_slot(tree, &path, score_of(entry)))
        return;
    remove_slots(tree, heap, &path, 1);
    rank_tree_insert(tree, heap, entry);
}

/* Turns *rank into one within the child that has it. */
static inline struct below *below_at(struct rank_node *branch, size_t *rank)
{
    struct below *below = branch->more->below;
    for (; *rank >= below->count; below++)
        *rank -= below->count;
    return below;
}

/* Turns *rank into a slot of the leaf that it returns. */
static inline const struct rank_node *leaf_at(const struct rank_tree *tree, size_t *rank)
{
    struct rank_node *node = tree->root;
    for (unsigned level = tree->height; level > 0; level--)
        node = below_at(node, rank)->child;
    return node;
}

size_t rank_tree_remove_run(struct rank_tree *tree, struct heap *heap, size_t rank, size_t count,
                            struct entry **removed)
{
    struct path path;
    struct rank_node *node = tree->root;
    for (unsigned level = tree->height; level > 0; level--) {
        const struct below *below = below_at(node, &rank);
        path.nodes[level] = node;
        path.slots[level] = (size_t)(below - node->more->below);
        node = below->child;
    }
    path.nodes[0] = node;
    path.slots[0] = rank;
    count = count < node->used - rank ? count : node->used - rank;
    for (size_t i = 0; i < count; i++)
        removed[i] = entry_in(node, rank + i);
    remove_slots(tree, heap, &path, count);
    return count;
}

struct entry *rank_tree_at(const struct rank_tree *tree, size_t rank)
{
    const struct rank_node *leaf = leaf_at(tree, &rank);
    return entry_in(leaf, rank);
}

double rank_tree_least_score(const struct rank_tree *tree)
{
    return first_score(tree->root, tree->height);
}

void rank_tree_each(const struct rank_tree *tree, struct rank_range range, entry_fn *visit,
                    void *context)
{
    while (range.count > 0) {
        size_t slot = range.is_reversed ? range.first + range.count - 1 : range.first;
        const struct rank_node *leaf = leaf_at(tree, &slot);
        node_prefetch(leaf, 0);
        size_t count = range.is_reversed ? slot + 1 : leaf->used - slot;
        count = count < range.count ? count : range.count;
        for (size_t i = 0; i < count; i++) {
            const struct entry *entry = entry_in(leaf, range.is_reversed ? slot - i : slot + i);
            prefetch_line(entry);
            prefetch_line((const char *)entry + CACHE_LINE / 2);
        }
        for (size_t i = 0; i < count; i++)
            visit(context, entry_in(leaf, range.is_reversed ? slot - i : slot + i));
        range.count -= count;
        range.first += range.is_reversed ? 0 : count;
    }
}

size_t rank_tree_compact(struct rank_tree *tree, struct heap *heap, size_t rank)
{
    size_t slot = rank;
    struct rank_node *node = tree->root = heap_relocate(heap, tree->root, node_size(tree->height));
    for (unsigned level = tree->height; level > 0; level--) {
        struct below *below = below_at(node, &slot);
        node = below->child = heap_relocate(heap, below->child, node_size(level - 1));
    }
    return rank - slot + node->used;
}

static bool release_node(struct rank_tree *tree, struct heap *heap, struct rank_node *node,
                         unsigned level, size_t *steps)
{
    for (; level > 0 && node->used > 0; node->used--) {
        if (!release_node(tree, heap, node->more->below[node->used - 1].child, level - 1, steps))
            return false;
    }
    if (*steps == 0)
        return false;
    --*steps;
    node_free(tree, heap, node, level);
    return true;
}

bool rank_tree_release(struct rank_tree *tree, struct heap *heap, size_t *steps)
{
    if (tree->root != NULL && !release_node(tree, heap, tree->root, tree->height, steps))
        return false;
    *tree = (struct rank_tree){.ties_by_address = tree->ties_by_address};
    return true;
}
