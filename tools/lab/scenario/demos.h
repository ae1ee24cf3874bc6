/* The scenarios in demos/, built into the program. */
#pragma once

#include "tools/lab/cluster/options.h"

void demos_list(bool as_json);
bool demos_run(const char *name, const struct options *options, struct failure *failure);
