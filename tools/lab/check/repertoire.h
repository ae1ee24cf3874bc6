/* The faults that the injector draws from. Each is a list of orders with "; " between them, which
 * leaves the cluster whole again.
 *
 * P is a shard's primary and R one of its replicas, as they were when the fault began, and E a
 * member of etcd. FIRST to LAST are some of that shard's slots, T another shard, and U its primary.
 * `hold` lets the fault act for about as long as a failover takes, and `blink` for less. */
#pragma once

#include "tools/lab/cluster/options.h"

enum {
    FAULT_KINDS_MAX = 48
};

/* Fills the array with those that suit the cluster, and returns how many. */
size_t repertoire_for(const struct options *options, const char *faults[FAULT_KINDS_MAX]);
