/* What the links do differently under a coordinator. Each heartbeat asks for a lease, and the
 * acknowledgement that follows grants it. membership/ decides; this is what it tells the links, and
 * what they tell it. Times are monotonic. */
#pragma once

#include "replication/clock.h"

struct leases {
    bool is_on; /* the shard's record gives this node its role */
    uint64_t cluster_id;
    uint64_t epoch;
    uint64_t primary_id;
    const struct address *name; /* this node's; NULL until it has one */
    int64_t length_us;          /* failover-after-ms */

    /* As a primary. */
    int64_t serves_until_us;   /* NEVER if it needs no lease */
    bool awaits_acks;          /* it has in-sync replicas, or is adding some */
    uint64_t confirmed_offset; /* that they all have; UINT64_MAX without any */
    bool has_given_up;         /* it has not served for replica-wait-ms */
    bool lacks_replicas;       /* for min-replicas-to-write */
    bool awaits_replicas;      /* likewise, but they are likely to join in a moment */

    /* As a replica. */
    bool grants;
    bool abstains; /* it acknowledges nothing */
    bool is_leaving;
    bool is_stranger; /* it has data, and the record does not name it */
    int priority;
    int64_t granted_until_us;
    int64_t heard_at_us;  /* from a primary that serves */
    int64_t served_at_us; /* the last heartbeat that said so */
    bool primary_serves;
    bool lost_its_primary; /* the last one was replaced after it had gone silent */
};
