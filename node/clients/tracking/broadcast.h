/* BCAST: the keys that change in a turn go, at its end, to whoever follows their prefixes. */
#pragma once

#include "node/clients/tracking/table.h"

void tracking_plan_broadcast(struct tracking *tracking, struct slice key, uint64_t writer_id);
void tracking_broadcast(struct tracking *tracking);
