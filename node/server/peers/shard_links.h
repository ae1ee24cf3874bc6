/* Connections to other shards' primaries, for PUBLISH, and to a replica's own, for CLUSTER
 * FAILOVER. Each is a client's connection that logs in as a replica does. It is opened when there
 * is something to send, and closed once it has been idle for a while. */
#pragma once

#include "node/server/state/server.h"

struct shard_links *shard_links_create(struct server *server);
void shard_links_destroy(struct shard_links *links);

/* Before the engine ends its turn: tells it of the answers. */
void shard_links_collect(struct shard_links *links);
/* After that. */
void shard_links_send(struct shard_links *links);
