/* What the RDB forms of hashes, sets and sorted sets share. */
#pragma once

#include "node/types/members/storage/members.h"
#include "node/types/rdb/form.h"

/* As rdb_begin_parts, for parts that call members_rdb_add. */
void members_rdb_begin(struct rdb_builder *builder, const struct rdb_input *input, uint64_t count,
                       rdb_step_fn *part);
/* What the type lacks is empty, zero or NO_DEADLINE. Returns NULL, or the problem. */
const char *members_rdb_add(struct rdb_builder *builder, struct slice name, struct slice value,
                            double score, int64_t deadline_ms);

/* Starts a record of RDB_HASH, RDB_SET or RDB_ZSET, up to its count. */
void members_rdb_write_head(const struct rdb_dump *dump, enum rdb_code code);
/* Visits one slice of the members, in no promised order. True at their end. */
bool members_rdb_write_some(struct rdb_dump *dump, member_fn *write, void *context);
