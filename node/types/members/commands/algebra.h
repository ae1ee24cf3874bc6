/* Union, intersection and difference of sets and sorted sets. */
#pragma once

#include "node/types/members/commands/member_buffer.h"

enum operation {
    OPERATION_UNION,
    OPERATION_INTERSECTION,
    OPERATION_DIFFERENCE,
};

enum merge_rule {
    MERGE_SUM,
    MERGE_MIN,
    MERGE_MAX,
    MERGE_COUNT, /* the sum of the weights */
};

struct operand {
    const struct entry *entry; /* NULL for an absent key */
    size_t size;
    size_t position;
    double weight;
    bool has_scores; /* otherwise each member counts as scored 1 */
};

struct algebra {
    enum operation operation;
    enum merge_rule merge_rule;
    bool has_scores;
    size_t limit; /* of a count; 0 is none */
    struct operand *operands;
    size_t operand_count;

    struct member_buffer result; /* in no order; a plain set's members count as scored 1 */
};

/* Looks up the keys: sets, or with TYPE_ZSET either kind. Call algebra_free whatever it returns. */
bool algebra_open(struct algebra *algebra, struct call *call, size_t first_key, size_t key_count,
                  enum value_type type);
void algebra_run(struct algebra *algebra);
void algebra_free(struct algebra *algebra);

/* For SINTERCARD and ZINTERCARD. "LIMIT n" is all that may stand from the position on. */
bool algebra_parse_limit(struct algebra *algebra, struct call *call, size_t position);
void algebra_reply_count(struct algebra *algebra, struct call *call);
