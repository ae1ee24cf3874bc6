/* A replica that speaks another protocol. Its link is listed, limited and counted as any other.
 * The owner fills the link's output, keeps its `ack` in this node's own offsets, and judges its
 * silence. No data is ever recovered from it, and no role handed to it. */
#pragma once

#include "replication/replication.h"

struct foreign_replica {
    /* Returns how many bytes it took. */
    size_t (*read)(struct foreign_replica *replica, struct slice bytes);
    /* The link is being dropped. */
    void (*lost)(struct foreign_replica *replica);
    bool is_ack_wanted; /* set by a tick, and reset by the owner */
};

/* The link starts as LINK_COPYING. */
struct link *replication_accept_foreign(struct replication *replication,
                                        struct foreign_replica *replica,
                                        const struct address *address);
/* True if so many bytes in its queue are beyond the hard limit, or too long beyond the soft one. */
bool link_drop_if_behind(struct link *link, size_t queued_bytes);
