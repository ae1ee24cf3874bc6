/* Follows a Redis or Valkey primary as one of its replicas would: PSYNC, its snapshot, and its
 * commands. It uses the links that replication opens, and does no I/O. */
#pragma once

#include "node/config/log.h"
#include "node/sync/sync.h"

struct redis_follower;

struct redis_follower *redis_follower_create(struct sync *sync, const struct log *log);
/* After the links are released, and before the store. */
void redis_follower_destroy(struct redis_follower *follower);
