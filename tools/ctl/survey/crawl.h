/* Asks many nodes at once, each on a thread, so that those that are silent cost one timeout. */
#pragma once

#include "tools/ctl/survey/node.h"

/* `nodes` holds pointers, of which the first `asked_count` were asked already. With
 * `follows_links`, each node's primary and replicas are added and asked too, and each process is
 * then listed once. */
void crawl(const struct ctl *ctl, struct buffer *nodes, size_t asked_count, bool follows_links);
/* Whether both are one process. */
bool nodes_are_one(const struct node *a, const struct node *b);
