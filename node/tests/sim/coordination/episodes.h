/* What the files of episodes share. */
#pragma once

#include "node/tests/sim/coordination/shard.h"

/* episodes.c */

struct machine *any_replica(struct shard *shard);
void run_timeouts(struct shard *shard, int64_t count);
/* A node other than `victim`, which may be NULL, must acknowledge a new write in that time. */
void expect_service(struct shard *shard, const struct machine *victim, int64_t timeouts,
                    const char *after);
/* Late transactions of earlier episodes still land, unless the revision has moved on. Returns how
 * often the nodes have written the record. */
uint64_t quieten(struct shard *shard);

/* restores.c */

void lost_record(struct shard *shard);
void record_restored_in_absence(struct shard *shard);
void record_wiped_in_restart(struct shard *shard);
void restored_backup(struct shard *shard);
