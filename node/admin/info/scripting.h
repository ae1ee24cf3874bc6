#pragma once

#include "node/admin/common/internal.h"
#include "node/scripting/scripting.h"

/* Gives INFO its fields about scripts and functions. */
void scripting_add_to_admin(struct scripting *scripting, struct admin *admin);
