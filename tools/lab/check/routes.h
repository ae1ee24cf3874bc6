/* Where the checker's writer sends each key: to the primary that the Sentinel port names, or under
 * etcd to any node of the key's shard. */
#pragma once

#include "tools/lab/base/client.h"
#include "tools/lab/base/rng.h"
#include "tools/lab/check/history.h"
#include "tools/lab/cluster/options.h"

#include <jansson.h>

struct route {
    struct client client;
    int ports[2]; /* by which Sentinel or MOVED may name it */
    size_t shard;
    int64_t avoided_until_us;
};

struct routes {
    struct route nodes[NODES_MAX];
    size_t count;
    bool is_coordinated;
    size_t shard_of[HISTORY_KEYS];
    struct client sentinel;
    char *service;
    struct route *primary; /* without etcd */
    bool trusts_primary;
};

void routes_open(struct routes *routes, const json_t *status, int64_t timeout_ms);
void routes_close(struct routes *routes);

struct route *routes_choose(struct routes *routes, int key, struct rng *rng);
void routes_note_outcome(struct routes *routes, struct route *route, bool succeeded);
/* If the reply is a MOVED, notes the key's shard and returns the node that it names. Else NULL. */
struct route *routes_follow(struct routes *routes, int key, const redisReply *reply);
