/* Which slots go where. It depends only on who has which now, so it can be made again at any time.
 */
#pragma once

#include "tools/ctl/survey/survey.h"

struct step {
    struct shard *source; /* NULL for slots that no shard has */
    struct shard *target;
    struct slot_set slots;
};

/* Appends struct step. With `drained`, only its slots move, to the shards that have the fewest.
 * Without, the shares end up within one slot of each other. Either way the fewest slots move. */
void plan_make(const struct survey *survey, const struct shard *drained, struct buffer *steps);
/* Cuts a move down to what its target evicts for, if that is a cache without room for it. */
void plan_fit_to_cache(struct step *step);
