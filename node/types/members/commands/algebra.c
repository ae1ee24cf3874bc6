#include "node/types/members/commands/algebra.h"

#include "node/types/members/commands/collection.h"
#include "node/types/members/commands/integer_algebra.h"
#include "proto/memory.h"

#include <math.h>
#include <sys/param.h>

bool algebra_open(struct algebra *algebra, struct call *call, size_t first_key, size_t key_count,
                  enum value_type type)
{
    algebra->has_scores = type == TYPE_ZSET;
    algebra->result.seed = call->store->seed;
    algebra->operands = memory_allocate(key_count * sizeof *algebra->operands);
    algebra->operand_count = key_count;
    for (size_t i = 0; i < key_count; i++) {
        struct key_ref ref = call_find(call, call->argv[first_key + i]);
        if (ref.entry != NULL && ref.entry->type != TYPE_SET && ref.entry->type != type)
            return call_fail(call, ERR_WRONG_TYPE);
        algebra->operands[i] = (struct operand){ref.entry, collection_size(&ref), i, 1,
                                                ref.entry != NULL && ref.entry->type == TYPE_ZSET};
    }
    return true;
}

void algebra_free(struct algebra *algebra)
{
    free(algebra->operands);
    member_buffer_free(&algebra->result);
}

static inline double weighted_score(const struct operand *operand, const struct member *member)
{
    return operand->weight * (operand->has_scores ? member->score : 1);
}

/* Zero times infinity, and infinities of both signs added, count as 0. */
static inline double defined(double score)
{
    return isnan(score) ? 0 : score;
}

static double merge_sum(double held, double added)
{
    return defined(held + added);
}

static double merge_min(double held, double added)
{
    return added < held ? added : held;
}

static double merge_max(double held, double added)
{
    return added > held ? added : held;
}

static merge_fn *const MERGES[] = {[MERGE_SUM] = merge_sum,
                                   [MERGE_MIN] = merge_min,
                                   [MERGE_MAX] = merge_max,
                                   [MERGE_COUNT] = merge_sum};

/* One operand's members on their way into a members. */
struct pass {
    const struct operand *operand;
    struct member_buffer *members;
};

static void collect_weighted(void *context, const struct member *member)
{
    const struct pass *pass = context;
    member_buffer_add(pass->members, member->name, defined(weighted_score(pass->operand, member)));
}

static void collect(struct member_buffer *members, const struct operand *operand)
{
    if (operand->size == 0)
        return;
    buffer_reserve(&members->items, operand->size * sizeof(struct buffered_member));
    members_each(operand->entry, HIDE_NOTHING, collect_weighted, &(struct pass){operand, members});
}

/* Keeps the items of the result that the operand has, or else those that it lacks. */
static void filter(struct algebra *algebra, const struct operand *operand, bool keeps_shared)
{
    struct member_buffer *result = &algebra->result;
    size_t count = member_buffer_count(result);
    size_t kept = 0;
    for (size_t first = 0; first < count; first += MEMBERS_PREFETCH_MAX) {
        struct slice names[MEMBERS_PREFETCH_MAX];
        size_t batch = MIN(count - first, MEMBERS_PREFETCH_MAX);
        for (size_t i = 0; i < batch; i++)
            names[i] = member_buffer_name(result, member_buffer_at(result, first + i));
        struct member found[MEMBERS_PREFETCH_MAX];
        members_find_all(operand->entry, names, batch, found);
        for (size_t i = 0; i < batch; i++) {
            struct buffered_member item = *member_buffer_at(result, first + i);
            bool is_shared = found[i].is_stored;
            if (is_shared && algebra->has_scores)
                item.score =
                    MERGES[algebra->merge_rule](item.score, weighted_score(operand, &found[i]));
            if (is_shared == keeps_shared)
                *member_buffer_at(result, kept++) = item;
        }
    }
    member_buffer_cut(result, kept);
}

static void unite(struct algebra *algebra)
{
    struct member_buffer *result = &algebra->result;
    /* With no scores to merge, the largest operand can serve as its own index. */
    size_t merged_count = algebra->operand_count - !algebra->has_scores;
    for (size_t i = 0; i < merged_count; i++) {
        collect(result, &algebra->operands[i]);
        if (i > 0)
            member_buffer_merge(result, MERGES[algebra->merge_rule]);
    }
    if (!algebra->has_scores) {
        filter(algebra, &algebra->operands[merged_count], false);
        collect(result, &algebra->operands[merged_count]);
    }
}

/* The result must hold members of the first operand. */
static void keep_shared(struct algebra *algebra)
{
    for (size_t i = 1; i < algebra->operand_count; i++)
        filter(algebra, &algebra->operands[i], true);
}

static void intersect(struct algebra *algebra)
{
    collect(&algebra->result, algebra->operands);
    keep_shared(algebra);
}

/* Each member of the first operand is looked for in all the others. Much smaller ones are merged
 * first, or many of them would make the work a product of the sizes and not their sum. */
static void subtract(struct algebra *algebra)
{
    enum {
        MERGING_COST = 4
    };
    const struct operand *operands = algebra->operands;
    struct member_buffer *result = &algebra->result;
    struct member_buffer merged = {.seed = result->seed};
    for (size_t i = 1; i < algebra->operand_count; i++) {
        if (operands[i].entry == operands[0].entry)
            return;
    }
    collect(result, operands);
    for (size_t i = 1; i < algebra->operand_count; i++) {
        if (operands[i].size * MERGING_COST >= MAX(member_buffer_count(result), 1)) {
            filter(algebra, &operands[i], false);
        } else {
            collect(&merged, &operands[i]);
            member_buffer_merge(&merged, merge_sum);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < member_buffer_count(result); i++) {
        if (!member_buffer_has(&merged, member_buffer_name(result, member_buffer_at(result, i))))
            *member_buffer_at(result, kept++) = *member_buffer_at(result, i);
    }
    member_buffer_cut(result, kept);
    member_buffer_free(&merged);
}

static int compare_sizes(const void *first, const void *second)
{
    const struct operand *a = first;
    const struct operand *b = second;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* Least work for an intersection, and the order in which Redis adds scores up. */
static void arrange_operands(struct algebra *algebra)
{
    struct operand *operands = algebra->operands;
    qsort(operands, algebra->operand_count, sizeof *operands, compare_sizes);
    size_t kept = 1;
    for (size_t i = 1; i < algebra->operand_count; i++) {
        if (algebra->has_scores || operands[i].entry != operands[kept - 1].entry)
            operands[kept++] = operands[i];
    }
    algebra->operand_count = kept;
}

void algebra_run(struct algebra *algebra)
{
    if (algebra->operation == OPERATION_DIFFERENCE) {
        subtract(algebra);
        return;
    }
    for (size_t i = 0; algebra->merge_rule == MERGE_COUNT && i < algebra->operand_count; i++)
        algebra->operands[i].has_scores = false;
    arrange_operands(algebra);
    (algebra->operation == OPERATION_UNION ? unite : intersect)(algebra);
}

bool algebra_parse_limit(struct algebra *algebra, struct call *call, size_t position)
{
    for (; position < call->argc; position += 2) {
        int64_t limit;
        if (position + 1 == call->argc || !slice_is(call->argv[position], "limit"))
            return call_fail(call, ERR_SYNTAX);
        if (!call_integer_in(call, position + 1, 0, INT64_MAX, "ERR LIMIT can't be negative",
                             &limit))
            return false;
        algebra->limit = (size_t)limit;
    }
    return true;
}

/* Shared members are counted in batches, which need little memory and let a limit end the work. */
struct tally {
    struct algebra *algebra;
    size_t limit;
    size_t count;
};

static void count_batch(struct tally *tally)
{
    struct algebra *algebra = tally->algebra;
    keep_shared(algebra);
    tally->count += member_buffer_count(&algebra->result);
    algebra->result.items.len = algebra->result.names.len = 0;
}

static void add_to_batch(void *context, const struct member *member)
{
    enum {
        BATCH = 256
    };
    struct tally *tally = context;
    if (tally->count >= tally->limit)
        return;
    member_buffer_collect(&tally->algebra->result, member);
    if (member_buffer_count(&tally->algebra->result) == MIN(BATCH, tally->limit - tally->count))
        count_batch(tally);
}

static size_t count_shared(struct algebra *algebra, size_t limit)
{
    const struct operand *smallest = algebra->operands;
    if (smallest->size == 0 || algebra->operand_count == 1)
        return smallest->size;
    struct tally tally = {algebra, limit, 0};
    if (limit >= smallest->size) {
        members_each(smallest->entry, HIDE_NOTHING, add_to_batch, &tally);
    } else {
        /* A scan is slower, but can stop. */
        uint64_t cursor = 0;
        do
            cursor = members_scan(smallest->entry, cursor, HIDE_NOTHING, add_to_batch, &tally);
        while (cursor != 0 && tally.count < limit);
    }
    count_batch(&tally);
    return tally.count;
}

void algebra_reply_count(struct algebra *algebra, struct call *call)
{
    size_t limit = algebra->limit > 0 ? algebra->limit : SIZE_MAX;
    algebra->operation = OPERATION_INTERSECTION;
    algebra->has_scores = false;
    arrange_operands(algebra);
    struct integer_set integers;
    size_t count =
        integer_algebra_run(algebra, &integers) ? integers.count : count_shared(algebra, limit);
    reply_integer(call->reply, (int64_t)MIN(count, limit));
}
