/* The work that no client waits for. All of it shares one budget of time a turn. */
#pragma once

#include "node/engine/state/engine.h"

/* Returns the monotonic time at which it wants another turn. */
int64_t background_work(struct engine *engine);
/* A short step of freeing what was deleted and then, if a tick has asked for it, empty pages. True
 * if work remains. */
bool background_free_memory(struct engine *engine);
