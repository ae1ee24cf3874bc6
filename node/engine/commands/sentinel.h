/* Sentinel's promotion waits, with the rest of its transaction, for the primary to step down. */
#pragma once

#include "node/engine/state/engine.h"

/* Parks or refuses Sentinel's promotion, and lets any other command run. */
enum verdict sentinel_check_promotion(struct call *call, unsigned flags);
/* Lets Sentinel go on once the primary has had its time. */
void sentinel_review(struct engine *engine);
