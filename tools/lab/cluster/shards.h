/* What the lab asks of nodes that etcd coordinates. Each returns once it is done. */
#pragma once

#include "proto/slots.h"
#include "tools/lab/cluster/lab.h"

/* To `target`, or if that is NULL, to any replica of the first shard. */
bool shards_switch_over(struct lab *lab, struct node *target, struct failure *failure);
/* Takes a node that is down out of its shard's record. */
bool shards_forget(const struct node *node, struct failure *failure);
/* Gives each shard of a new cluster an even share of the slots. */
bool shards_assign(struct lab *lab, struct failure *failure);
bool shards_move(struct lab *lab, size_t target, struct slot_range range, struct failure *failure);
