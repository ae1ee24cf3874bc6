/* The algebra of small sets of integers, which are merged as numbers and not looked up as texts. */
#pragma once

#include "node/types/members/commands/algebra.h"
#include "node/types/members/storage/integers.h"

/* In place of algebra_run. False unless all operands and the result are such sets. */
bool integer_algebra_run(const struct algebra *algebra, struct integer_set *result);
