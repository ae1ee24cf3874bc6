/* Hands on what commands have done: changes first, and only then replies. */
#pragma once

#include "node/engine/state/engine.h"

/* Call it between commands, as often as replies should leave. */
void engine_flush(struct engine *engine);
/* Hands new changes to the files, and answers the clients that waited for them. */
void engine_flush_to_files(struct engine *engine);
