/* Giving members their scores under the options of ZADD, which GEOADD shares. */
#pragma once

#include "node/types/members/commands/collection.h"

enum scoring_option {
    SCORING_NX = 1 << 0,
    SCORING_XX = 1 << 1,
    SCORING_CH = 1 << 2,
    SCORING_GT = 1 << 3,
    SCORING_LT = 1 << 4,
    SCORING_INCR = 1 << 5,
};

enum scoring_outcome {
    SCORE_SET,
    SCORE_REFUSED,
    SCORE_NOT_A_NUMBER,
};

struct scoring {
    unsigned options;
    struct edit edit;
    size_t added_count;
};

/* Reads those of the allowed options that stand from argument 2 on. Returns the next position. */
size_t scoring_parse(struct scoring *scoring, const struct call *call, unsigned allowed);
/* Finds or makes the key. Check all arguments first. */
bool scoring_begin(struct scoring *scoring, struct call *call);
/* With INCR, *score becomes the sum. */
enum scoring_outcome scoring_apply(struct scoring *scoring, struct slice name, double *score,
                                   bool is_last);
/* Replies the number of members added, or with CH changed. */
void scoring_end(struct scoring *scoring, struct call *call);
