/* Runs an admitted command, and keeps the records of it. */
#pragma once

#include "node/engine/state/engine.h"

void execution_run(struct call *call);

/* What handlers get as their host. */
struct call_host execution_host(const struct engine *engine);

/* Works out whether calls must be watched one by one. Call after what may start that: a change of
 * settings, MONITOR or HOTKEYS START. */
void execution_refresh(struct engine *engine);
