/* What the lab asks of nodes that etcd coordinates. Each returns once it is done. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* To `target`, or if that is NULL, to any replica of the first shard. */
bool shards_switch_over(struct lab *lab, struct node *target, struct failure *failure);
/* Takes a node that is down out of its shard's record. */
bool shards_forget(const struct node *node, struct failure *failure);
/* Gives each shard of a new cluster an even share of the slots. */
bool shards_assign(struct lab *lab, struct failure *failure);
/* From whichever shards have them. In the background, it returns once the moves have begun. */
bool shards_move(struct lab *lab, size_t target, struct slot_range range, bool in_background,
                 struct failure *failure);

/* The first run of the shard's slots within those bounds, by the word of its primary. */
bool shards_find_range(const struct lab *lab, size_t shard, struct slot_range within,
                       struct slot_range *found);
