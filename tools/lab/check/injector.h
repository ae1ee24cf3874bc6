/* The checker's faults. Time is cut into slots, and the seed alone decides each slot's fault, so
 * that every server meets the same ones. */
#pragma once

#include "tools/lab/host/harness.h"

#include <stdio.h>

/* Returns after options->duration_ms, with every node running and in sync. */
bool injector_run(struct harness *harness, const struct options *options, FILE *progress,
                  struct failure *failure);
