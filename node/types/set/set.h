/* Sets. See also members.h. */
#pragma once

#include "node/types/members/storage/members.h"

/* entry may be NULL. */
bool set_has(const struct entry *entry, struct slice name);
