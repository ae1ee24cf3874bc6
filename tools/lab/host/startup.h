/* Bringing up the cluster that the options describe. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* Gives the data nodes and the members of etcd their ports and folders. */
bool startup_prepare(struct lab *lab, struct failure *failure);
/* Starts every process, and returns once the cluster is ready. */
bool startup_run(struct lab *lab, struct failure *failure);
