/* The configuration file that a node or a Sentinel starts with. */
#pragma once

#include "tools/lab/cluster/lab.h"

bool node_config_write(const struct node *node, const char *path, struct failure *failure);
