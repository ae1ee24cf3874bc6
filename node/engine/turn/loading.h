/* From a node's start until it serves. Clients get -LOADING meanwhile. */
#pragma once

#include "node/engine/state/engine.h"

/* Claims the files, and finds which to load. */
bool engine_open_files(struct engine *engine, struct buffer *error);
/* Loads for a moment, so that no client is refused over a small file. After that, turns go on with
 * it. A failure sets PHASE_FAILED and load_error. */
void engine_start(struct engine *engine);
void loading_work(struct engine *engine);
