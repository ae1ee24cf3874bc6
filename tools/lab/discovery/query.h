/* The SENTINEL command, answered from the lab's own knowledge. */
#pragma once

#include "proto/sentinel.h"
#include "tools/lab/cluster/control.h"

/* FAILOVER becomes an order to `control`. */
void discovery_query(struct lab *lab, struct control *control, const struct slice *argv,
                     size_t argc, struct reply *out);
struct sentinel_address discovery_address_of(const struct node *node);
