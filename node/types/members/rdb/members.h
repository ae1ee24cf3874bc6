/* What the RDB forms of hashes, sets and sorted sets share. */
#pragma once

#include "node/types/members/storage/members.h"
#include "node/types/rdb/build.h"

/* As rdb_begin_parts, for parts that call members_rdb_add. */
void members_rdb_begin(struct rdb_builder *builder, const struct rdb_input *input, uint64_t count,
                       rdb_step_fn *part);
/* What the type lacks is empty, zero or NO_DEADLINE. Returns NULL, or the problem. */
const char *members_rdb_add(struct rdb_builder *builder, struct slice name, struct slice value,
                            double score, int64_t deadline_ms);
