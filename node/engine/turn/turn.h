/* The end of a turn of the host's loop, which has read from its sockets and dispatched requests. */
#pragma once

#include "node/engine/state/engine.h"

/* Returns the state.now_us by which it needs another turn, even if nothing arrives. */
int64_t engine_end_turn(struct engine *engine);
