#include "tools/ctl/verbs/plan.h"

#include "proto/memory.h"

#include <sys/param.h>

enum {
    /* Half of what a target evicts for, since slots are uneven. */
    PIECES_PER_MAXMEMORY = 4
};

struct share {
    struct shard *shard; /* NULL stands for nobody */
    struct slot_set slots;
    unsigned count;
    unsigned wanted;
};

static int compare_names(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return strcmp(a->shard->name, b->shard->name);
}

static int compare_counts(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

/* Who gets a slot more than the level, first to last. In this order the fewest slots move, and a
 * plan that is made after a step is the rest of the one before. */
enum claim {
    CLAIM_HAS_IT,
    CLAIM_GIVES,
    CLAIM_TAKES,
    CLAIM_IS_LEVEL,
};

static enum claim claim_of(const struct share *share, unsigned level)
{
    if (share->count > level)
        return share->count == level + 1 ? CLAIM_HAS_IT : CLAIM_GIVES;
    return share->count < level ? CLAIM_TAKES : CLAIM_IS_LEVEL;
}

static void even_out(struct share *shares, size_t count, unsigned slot_count)
{
    if (count == 0)
        return;
    unsigned level = slot_count / (unsigned)count;
    unsigned odd_count = slot_count % (unsigned)count;
    qsort(shares, count, sizeof *shares, compare_names);
    for (enum claim claim = CLAIM_HAS_IT; claim <= CLAIM_IS_LEVEL; claim++) {
        for (struct share *share = shares; share < shares + count; share++) {
            if (claim_of(share, level) != claim)
                continue;
            share->wanted = level + (odd_count > 0);
            odd_count -= odd_count > 0;
        }
    }
}

/* Those that are above the level keep what they have. */
static void fill_up(struct share *shares, size_t count, unsigned extra)
{
    unsigned total = extra;
    for (size_t i = 0; i < count; i++)
        total += shares[i].count;
    size_t first = 0;
    qsort(shares, count, sizeof *shares, compare_counts);
    for (; first + 1 < count && shares[first].count > total / (count - first); first++)
        total -= shares[first].wanted = shares[first].count;
    even_out(shares + first, count - first, total);
}

/* The lowest, so that a new cluster's shards get one range each. */
static struct slot_set take_slots(struct share *share, unsigned count)
{
    struct slot_set taken = {0};
    struct slot_range range;
    share->count -= count;
    for (unsigned from = 0; count > 0 && slot_set_next_range(&share->slots, from, &range);
         from = range.last + 1) {
        range.last = MIN(range.last, range.first + count - 1);
        count -= range.last - range.first + 1;
        slot_set_add_range(&taken, range);
    }
    slot_set_remove(&share->slots, &taken);
    return taken;
}

static void give_away(struct share *source, struct share *shares, size_t count,
                      struct buffer *steps)
{
    for (struct share *target = shares; target < shares + count; target++) {
        if (source->count <= source->wanted || target->count >= target->wanted)
            continue;
        unsigned moved = MIN(source->count - source->wanted, target->wanted - target->count);
        *BUFFER_PUSH(steps, struct step) =
            (struct step){source->shard, target->shard, take_slots(source, moved)};
        target->count += moved;
    }
}

static struct share share_of(struct shard *shard, struct slot_set slots)
{
    return (struct share){.shard = shard, .slots = slots, .count = slot_set_count(&slots)};
}

void plan_make(const struct survey *survey, const struct shard *drained, struct buffer *steps)
{
    struct share *shares =
        memory_zeroed(BUFFER_COUNT(&survey->shards, struct shard *), sizeof *shares);
    struct share leaving = share_of(NULL, survey_unowned_slots(survey));
    size_t count = 0;
    FOR_SHARDS (shard, survey) {
        if (shard == drained)
            leaving = share_of(shard, shard->record.slots);
        else if (record_member_count(&shard->record) > 0)
            shares[count++] = share_of(shard, shard->record.slots);
    }
    if (drained != NULL)
        fill_up(shares, count, leaving.count);
    else
        even_out(shares, count, SLOT_COUNT);
    give_away(&leaving, shares, count, steps);
    for (size_t i = 0; i < count; i++)
        give_away(&shares[i], shares, count, steps);
    free(shares);
}

void plan_fit_to_cache(struct step *step)
{
    const struct node *target = step->target->primary;
    if (step->source == NULL || step->source->primary == NULL || target == NULL ||
        node_says(target, "maxmemory_policy", "noeviction"))
        return;
    struct share share = share_of(step->source, step->slots);
    int64_t limit_bytes = node_number(target, "maxmemory", 0);
    int64_t slot_bytes = 1 + node_number(step->source->primary, "used_memory_dataset", 0) /
                                 slot_set_count(&step->source->record.slots);
    int64_t bytes = slot_bytes * share.count;
    int64_t piece_bytes = limit_bytes / PIECES_PER_MAXMEMORY;
    /* What even an empty target could not hold is left to be undone. */
    if (node_number(target, "used_memory_dataset", 0) + bytes + piece_bytes > limit_bytes &&
        bytes > piece_bytes && bytes <= limit_bytes + piece_bytes)
        step->slots = take_slots(&share, (unsigned)MAX(piece_bytes / slot_bytes, 1));
}
