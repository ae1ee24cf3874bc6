/* The engine as the host of scripts. One that runs too long gives the loop short turns. */
#pragma once

#include "node/engine/state/engine.h"

struct script_host scripts_host(struct engine *engine);
