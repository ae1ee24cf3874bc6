/* The phrases of Redis's files and stream that belong to no type. Their context is the replay. */
#pragma once

#include "node/types/descriptor/dialect.h"

extern const struct phrase redis_dialect[];
