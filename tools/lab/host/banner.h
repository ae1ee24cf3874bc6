/* What `up` prints once the cluster is ready. */
#pragma once

#include "tools/lab/cluster/lab.h"

void banner_print(struct lab *lab);
/* Names each --set that this server lacks. */
void banner_print_skipped(const struct programs *programs, const struct options *options,
                          FILE *out);
