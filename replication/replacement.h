/* A primary whose whole data set has been replaced. */
#pragma once

#include "replication/replication.h"

/* Call at once, outside any transaction. The replacement counts as one client write of the same
 * history, which no backlog holds: replicas take a full copy, and no recovery goes back before it.
 * Every feed on the log but the replicas' must be closed. */
void replication_note_replacement(struct replication *replication);
