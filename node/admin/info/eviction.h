/* What INFO says of eviction and compaction. */
#pragma once

#include "node/admin/common/internal.h"

void memory_add_to_admin(struct engine *engine, struct admin *admin);
