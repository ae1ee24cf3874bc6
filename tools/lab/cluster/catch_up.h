#pragma once

#include "tools/lab/cluster/lab.h"

/* Waits until the replica, or every one if that is NULL, is connected and has what its primary
 * has now. Replicas that a fault or a dead primary keeps from it are not waited for. */
bool catch_up_await(struct lab *lab, const struct node *only, struct failure *failure);
