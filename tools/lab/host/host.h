/* The lab process: it starts the cluster, supervises it until told to stop, and clears up. */
#pragma once

#include "tools/lab/cluster/options.h"

#include <sys/types.h>

enum host_mode {
    HOST_FOREGROUND,
    HOST_DETACHED, /* outlives its starter, and logs into its folder */
    HOST_PRIVATE,  /* silent, without a page, and ends with its starter */
};

/* Runs a lab in this process until a signal or `down`. */
bool host_run(const struct options *options, struct failure *failure);
/* Runs one in a child, and returns its pid once the cluster is ready. -1 if it did not start. */
pid_t host_fork(const struct options *options, enum host_mode mode, struct failure *failure);
