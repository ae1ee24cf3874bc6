/* The fields of INFO that come from the engine, the store and the process. */
#pragma once

#include "node/admin/common/internal.h"

void info_add_own_sections(struct admin *admin);
/* Parts of that. */
void info_add_process(struct admin *admin);
void info_add_calls(struct admin *admin);
void info_add_absent(struct admin *admin);
