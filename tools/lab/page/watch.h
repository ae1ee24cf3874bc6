/* The watched key: what each node has lately answered for it, with the judge's verdicts. */
#pragma once

#include "tools/lab/cluster/lab.h"

struct watch *watch_new(struct lab *lab);
void watch_free(struct watch *watch);

/* An empty key ends the watch. */
void watch_set_key(struct watch *watch, const char *key);
/* Reads the key once on each node of its shard. */
void watch_tick(struct watch *watch);
/* {"key", "slot", "rows": [{"node", "ttl_ms", "wait_ms", "spans"}]}, or null without a key. A span
 * is a run of like answers, placed where the reads were sent:
 * {"from_ms", "to_ms", "kind", "verdict", "text"}. */
json_t *watch_describe(const struct watch *watch);
/* How many commands it has sent to the node's process. */
int64_t watch_sent_count(const struct watch *watch, const struct node *node);
