/* Runs an admitted command, and keeps the records of it. */
#pragma once

#include "node/engine/state/engine.h"

void execution_run(struct call *call);

/* What handlers get as their host. */
struct call_host execution_host(const struct engine *engine);
