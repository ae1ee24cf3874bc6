/* The fields of INFO that come from the engine, the store and the process. */
#pragma once

#include "node/admin/common/internal.h"

void info_add_own_sections(struct admin *admin);
