#pragma once

#include "tools/lab/cluster/lab.h"

/* Waits until the replica is connected and has what its primary has now. NULL, a primary and a
 * member of etcd stand for every replica. Those that a fault or a dead primary holds back are not
 * waited for. */
bool catch_up_await(struct lab *lab, const struct node *only, struct failure *failure);
