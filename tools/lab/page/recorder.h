/* What the page shows and does beyond the lab's status and orders: recent samples of every node,
 * one watched key, and sample traffic. */
#pragma once

#include "tools/lab/cluster/lab.h"

struct recorder *recorder_open(struct lab *lab);
void recorder_close(struct recorder *recorder);
/* Takes one sample, and asks the nodes for the next. */
void recorder_tick(struct recorder *recorder);
/* Everything for the page, with the samples whose number is above `after`. */
json_t *recorder_describe(struct recorder *recorder, int64_t after);

typedef bool recorder_action_fn(struct recorder *, const json_t *request, struct failure *);
/* {"key"}; an empty key ends the watch. */
recorder_action_fn recorder_watch;
/* {"key", "value", "ttl"} */
recorder_action_fn recorder_write;
/* {"node", "name", "value"}, for the two expiry directives. */
recorder_action_fn recorder_configure;
/* {"on"} */
recorder_action_fn recorder_set_traffic;
