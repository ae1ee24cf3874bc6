/* What the page shows of each node beyond the lab's status: settings, counters, a move of slots,
 * and its recent load. */
#pragma once

#include "tools/lab/page/watch.h"

struct gauges *gauges_new(struct lab *lab, const struct watch *watch);
void gauges_free(struct gauges *gauges);

/* The nodes are asked only while somebody looks. */
void gauges_tick(struct gauges *gauges, bool is_seen);
/* By the node's name: {"settings", "info", "move", "operations", "overdue"}. The last two have a
 * figure, or null, for each of the last seconds. */
json_t *gauges_describe(const struct gauges *gauges);

bool gauges_show_setting(const char *name);
/* CONFIG SET, after which the gauges are brought up to date. */
void gauges_configure(struct gauges *gauges, const struct node *node, const char *name,
                      const char *value, redisCallbackFn *done, void *context);
