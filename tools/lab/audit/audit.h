/* `lapse-lab audit`: somebody's command under faults, and what it got wrong. */
#pragma once

#include "tools/lab/cluster/options.h"

/* Prints the report, and returns the exit status. Any but 0 comes with a failure. */
int audit_run(const struct options *options, struct failure *failure);
