/* Joins the engine to the coordinator. */
#pragma once

#include "node/engine/state/engine.h"

/* Starts the coordinator once one is configured. */
void coordination_tick(struct engine *engine);
