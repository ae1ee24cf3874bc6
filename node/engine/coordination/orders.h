/* An operator's commands that reply once the coordinator has recorded them. */
#pragma once

#include "node/engine/state/engine.h"

void order_promotion(struct call *call);
void order_forgetting(struct call *call, struct slice name);
/* Answers those that are settled. */
void orders_review(struct engine *engine);
