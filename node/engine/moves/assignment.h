/* The clients that wait in LAPSE.SLOTS ASSIGN. */
#pragma once

#include "node/engine/moves/records.h"

struct assignments {
    struct engine *engine;
    LIST_HEAD(, assignment) waiting;
};

/* Replies once the shard serves the slots, or cannot have them. */
void assignments_add(struct assignments *assignments, struct client *client,
                     const struct slot_set *slots);
void assignments_review(struct assignments *assignments);
