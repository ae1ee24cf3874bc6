/* The SENTINEL command, answered from the lab's own knowledge. */
#pragma once

#include "proto/reply.h"
#include "tools/lab/cluster/control.h"

/* `service` is empty where the command names none. FAILOVER becomes an order to `control`. */
void discovery_query(struct lab *lab, struct control *control, struct slice query,
                     struct slice service, struct reply *out);
