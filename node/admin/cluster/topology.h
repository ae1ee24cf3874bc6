/* The shards and their nodes, in the shapes of Redis Cluster's replies. Those are kept until the
 * directory changes, since every client asks for them again after a failover. */
#pragma once

#include "node/engine/cluster/state.h"

enum {
    NODE_ID_LEN = 40
};

struct node_id {
    char text[NODE_ID_LEN + 1];
};

/* All zeroes is an empty one. */
struct topology {
    uint64_t change_count;  /* the directory's */
    struct buffer slots[2]; /* in RESP2 and RESP3 */
    struct buffer other_shards[2];
    struct buffer other_nodes;
};

void topology_free(struct topology *topology);

/* They come from the names, and so outlast a restart. */
struct node_id topology_own_id(const struct call *call);
struct node_id topology_own_shard_id(const struct call *call);
/* NULL, with a reply, if no member has that id. */
const struct shard_member *topology_find_node(struct call *call, struct slice id,
                                              const struct directory_entry **shard);

void topology_reply_slots(struct topology *topology, struct call *call);
void topology_reply_shards(struct topology *topology, struct call *call);
void topology_reply_nodes(struct topology *topology, struct call *call);
void topology_reply_replicas(struct call *call, const struct directory_entry *shard);
void topology_reply_info(struct call *call);
