/* `lapse-lab check`: an application under random faults, and what it got wrong. */
#pragma once

#include "tools/lab/cluster/options.h"

/* Prints the report. False if the run broke off, or if a node served an expired or foreign value.
 * The other anomalies count only under etcd: they are the price of asynchronous replication. */
bool check_run(const struct options *options, struct failure *failure);
