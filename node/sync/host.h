/* What replication calls to reach the store. The context is a struct sync. */
#pragma once

#include "node/sync/sync.h"

extern const struct replication_host sync_host;
