/* One connection between two nodes, without its socket. The transport walks replication->links
 * after each tick: it dials those that are LINK_DIALING, sends what their feeds hold, and closes
 * and releases those that are LINK_DROPPED. */
#pragma once

#include "replication/change_log.h"
#include "replication/unit.h"

struct replication;

enum link_state {
    /* Towards the primary. */
    LINK_DIALING,
    LINK_GREETING, /* reading the RESP replies to AUTH and LAPSE.SYNC */
    LINK_ASKING,   /* waiting for Welcome */
    LINK_LOADING,
    LINK_FOLLOWING,
    LINK_PROBING, /* the second connection, for the clock */

    /* From a replica. */
    LINK_HELD, /* until it is clear whose data stands */
    LINK_COPYING,
    LINK_FEEDING,
    LINK_ANSWERING, /* a replica's second connection */
    LINK_REFUSED,   /* closes once the reason is sent */

    LINK_FORWARDING, /* either end: see forwarding_link.h */
    LINK_DROPPED,
};

struct address {
    char host[FRAME_HOST_MAX + 1];
    int port;
};

struct link {
    struct replication *replication;
    TAILQ_ENTRY(link) in_replication;
    void *transport;          /* for the transport's own use */
    const void *opened_by;    /* likewise: the user that a replica logged in as */
    uint64_t client_id;       /* likewise: of the connection that became this link */
    struct link_owner *owner; /* only of a link for forwarding */
    enum link_state state;
    struct address address; /* where the other node listens */
    struct feed output;
    struct buffer input; /* the transport appends to it and calls link_receive() */
    struct unit_reader reader;
    int64_t created_at_us; /* all times here are monotonic */
    int64_t heard_at_us;
    int64_t send_at_us; /* the next heartbeat, acknowledgement or probe */
    bool hello_sent;
    bool is_foreign;    /* its bytes are not frames: see relay.h and foreign_replica.h */
    bool deferred;      /* the next tick looks at the input */
    struct grant grant; /* the last that this node has made on it */

    /* From a replica. */
    struct foreign_replica *foreign_replica; /* if is_foreign */
    struct hello hello;
    int64_t hello_at_us;
    struct ack ack;
    int64_t acked_at_us;
    bool
        has_acked; /* until then `ack` is from its Hello, and it may not know that it is accepted */
    uint64_t marked_offset; /* of the last heartbeat */
    int64_t over_soft_limit_at_us;
    struct buffer open_questions; /* see questions.c */
    void *copy;
    bool donating;            /* the other end is this node's restarted primary */
    bool is_offered;          /* this node has told its own primary of the other end's data */
    int64_t time_asked_at_us; /* by a restarted primary; NEVER once it is answered */
};

/* The dial succeeded. */
void link_connected(struct link *link);
/* So many bytes of link->output have been written. */
void link_sent(struct link *link, size_t count);
/* Takes in the whole units in link->input. */
void link_receive(struct link *link);
/* False while the input would only pile up. */
bool link_wants_input(const struct link *link);
/* Gives the link up, and logs why if that is news. It stays in the list until it is released. */
void link_drop(struct link *link, const char *format, ...) __attribute__((format(printf, 2, 3)));
void link_release(struct link *link);

static inline bool link_carries_stream(const struct link *link)
{
    return link->state == LINK_LOADING || link->state == LINK_FOLLOWING;
}

static inline bool link_is_replica(const struct link *link)
{
    return link->state == LINK_COPYING || link->state == LINK_FEEDING;
}

static inline bool link_is_lapse_replica(const struct link *link)
{
    return link_is_replica(link) && !link->is_foreign;
}

/* Whether the other end dialled as a member of this node's shard, and does not merely follow. */
static inline bool link_is_from_member(const struct link *link)
{
    return link->hello.candidacy.epoch != 0;
}

/* Whether the other end holds a whole data set and follows the stream. */
static inline bool link_is_online(const struct link *link)
{
    return link->state == LINK_FEEDING && link->ack.whole;
}

void address_set(struct address *address, struct slice host, int port);
bool address_equal(const struct address *a, const struct address *b);
/* Never 0. It is stored in files. */
uint64_t address_hash(const struct address *address);
/* Arguments for "%s:%d". */
#define ADDRESS_FORMAT(address) (address).host, (address).port
