/* The snapshot that a target takes of a whole copy, before the source may give the slots up. Else a
 * power cut just after the move would lose keys that had been in the source's files for long. */
#pragma once

#include "node/engine/state/engine.h"

enum saving_state {
    SAVING_NONE,
    SAVING_RUNS,
    SAVING_DONE, /* or this node needs no snapshot */
    SAVING_FAILED,
};

struct saving {
    enum saving_state state;
    uint64_t success_count; /* that the saver has once it is done */
    bool has_asked;
};

void saving_begin(struct saving *saving, struct engine *engine);
/* Call it once the files have had their turn. */
void saving_review(struct saving *saving, struct engine *engine);
