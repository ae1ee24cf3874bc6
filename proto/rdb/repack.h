/* Turns the plain records of a draft into the packed forms that RDB version 9 has. */
#pragma once

#include "proto/rdb/input.h"

/* Takes the items of a small collection with this code, to the end of the input, and fills the
 * buffer with one ziplist or intset. Returns the code that goes with that. A set must be of
 * integers, in order, and a sorted set in its own. */
enum rdb_code rdb_repack(enum rdb_code code, struct rdb_input *items, struct buffer *packed);
