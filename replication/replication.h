/* One node's part in replication: its role, its log and its links. It has no sockets, clock or
 * keyspace. Time and bytes are passed in, and the data is reached through `replication_host`. */
#pragma once

#include "replication/clock.h"
#include "replication/history.h"
#include "replication/incoming.h"
#include "replication/leases.h"

#define HEARTBEAT_US (100 * US_PER_MS)

enum {
    REFUSAL_BYTES_MAX = 300
};

/* The owner keeps these current. A limit of zero is no limit. */
struct replication_settings {
    const char *user;
    const char *password;
    const char *auth_command; /* both optional: other names for AUTH and LAPSE.SYNC */
    const char *sync_command;
    const char *announced_host; /* "" for the address that the connection comes from */
    int announced_port;
    unsigned database_count;
    size_t backlog_bytes;
    size_t hard_limit_bytes;
    size_t soft_limit_bytes;
    int64_t soft_limit_us;
    int64_t timeout_us;
    int64_t max_lag_us;
    bool recover;
    bool keeps_files;
    bool own_clock; /* for teaching: a promoted node goes by its wall clock, as Redis does */
};

enum replication_event {
    REPLICATION_ROLE_CHANGED, /* the role or the primary's address */
    REPLICATION_DATA_CHANGED, /* it was replaced or dropped */
    REPLICATION_DEMOTED,      /* for good: clients that wrote here should look elsewhere */
    REPLICATION_ROLE_DECIDED, /* by Sentinel, which may not rewrite this node's configuration */
};

struct replication_host {
    void (*log)(void *context, bool warning, const char *text);
    void (*notify)(void *context, enum replication_event event);

    /* A full copy: each step inserts some chunks into the feed, and the last returns true. */
    void *(*copy_open)(void *context, struct feed *feed);
    bool (*copy_step)(void *copy);
    void (*copy_close)(void *copy);

    /* Between these two, changes go to a fresh keyspace, which then replaces the old one or is
     * thrown away. The first returns how many keys the old one has. */
    size_t (*load_open)(void *context);
    void (*load_close)(void *context, bool adopt);
    /* Whether no more of the fresh keyspace fits beside the old one, and to make room for it. */
    bool (*load_is_full)(void *context);
    void (*drop_data)(void *context);
    bool (*has_data)(void *context);
    /* False if a change does not fit the data. */
    batch_fn *apply;
    /* Keys that a replica has served. */
    batch_fn *served;
};

/* What a replica knows of its primary. Times are monotonic. */
struct upstream {
    struct address address;
    struct link *stream;
    struct link *probe;
    struct lineage lineage;
    bool is_given; /* by REPLICAOF, not by the configuration at the start */
    int64_t dial_at_us;
    int64_t dial_probe_at_us;
    int64_t up_since_us;
    int64_t down_since_us; /* NEVER if the link was never up */
    uint64_t last_complaint;
    char refusal[REFUSAL_BYTES_MAX + 1]; /* why it cannot sync from the primary, or "" */
    bool had_late_welcome;
    bool takes_questions;
    bool is_foreign; /* the primary is Redis, and the next field is the offset in its stream */
    uint64_t foreign_offset;
};

/* A replica's questions for fresh reads, by their numbers, which start at 1. */
struct questions {
    uint64_t sent_count;
    uint64_t wanted;
    /* The last of each on the present link, or 0. */
    uint64_t asked;
    uint64_t answered;
    int64_t asked_at_us;
    unsigned turns_to_skip; /* before the next leaves */
};

enum handover_state {
    HANDOVER_NONE,
    HANDOVER_DRAINING, /* writes are paused until the target has them all */
    HANDOVER_ASKING,   /* this node has stepped down and asks the target to take over */
};

struct handover {
    enum handover_state state;
    struct address target; /* port 0: whichever replica catches up first */
    int64_t deadline_us;
    bool force;
    bool for_sentinel;
    bool awaits_coordinator; /* writes go on until it has answered */
    bool failed;             /* an attempt to ask has failed */
    bool maybe_taken;        /* a request was sent and no answer came */
    int64_t waiting_till_us; /* on the target, after it asked its primary to step down */

    /* For Sentinel: how far the target had come, and when, and how much time that has earned. */
    uint64_t progress_offset;
    int64_t progressed_at_us;
    int64_t extended_us;
};

struct recovery {
    bool open;              /* started as a primary, and no client has written since */
    bool waiting;           /* a primary holds reads and writes while its replicas report */
    bool asks_below;        /* a replica that has restarted waits for its own replicas */
    bool pulling;           /* the upstream link leads to a replica */
    int64_t serve_from_us;  /* after a crash, the list below may lack the latest replica */
    int64_t decide_at_us;   /* when either wait ends */
    struct buffer expected; /* the address hashes of the replicas before the restart */
    struct position wanted; /* the last write of a source that was lost */
};

/* Stand in the list of expected replicas for one of which no address is known, and for any number.
 */
#define ANY_REPLICA UINT64_C(0)
#define UNKNOWN_REPLICAS UINT64_C(2)

/* What a file says of its data. */
struct stored_state {
    struct history history;
    uint64_t offset;
    struct file_clock clock;
    bool has_sources; /* the first version of the format did not record them */
    struct lineage sources;
};

struct replication_stats {
    uint64_t full_syncs;
    uint64_t partial_syncs;
    uint64_t partial_syncs_refused;
    uint64_t output_limit_drops;
    uint64_t recoveries;
    uint64_t questions_sent;
    uint64_t answers_sent;
    uint64_t clock_steps;
    int64_t last_clock_step_us;
    uint64_t input_bytes; /* the transport counts these two */
    uint64_t output_bytes;
};

struct replication {
    struct replication_settings settings;
    const struct replication_host *host;
    void *context;
    uint64_t seed;
    uint64_t id_count;
    uint64_t node_id;

    bool replica;
    bool whole;      /* the keyspace is a complete state of `history` */
    bool is_partial; /* it holds a part of one, or has dropped one */
    bool member;     /* the data has been shared with another node */
    bool paused;     /* set by the owner, for CLIENT PAUSE: nothing is applied or deleted */

    struct cluster_clock clock;
    struct history history;
    /* The addresses by which the data came, if all its client writes came by following. */
    struct lineage sources;
    int64_t
        followed_at_us; /* monotonic: when the last probe was sent that their last one answered */
    int64_t term_began_at_us; /* monotonic, at the earliest */
    struct change_log log;
    TAILQ_HEAD(, link) links;

    /* With nobody to read the log, changes are not encoded and only move the offset. */
    bool logging;
    int64_t log_until_us;
    bool unsealed;
    bool unit_has_write; /* of a client */
    size_t frame_bytes;  /* batches and chunks are cut at about this size, to stay in the cache */
    struct batch_builder batch;
    struct buffer scratch;
    bool acks_wanted;
    uint64_t synced_mark; /* as in an Ack */

    struct upstream upstream;
    struct questions questions;
    struct incoming incoming;
    struct foreign_protocol *foreign; /* optional */
    struct handover handover;
    struct recovery recovery;
    struct leases leases;
    struct replication_stats stats;
    int64_t wake_at_us; /* monotonic time by which the next tick is needed */
};

/* Starts as a primary with no data. The seed must be unpredictable. */
void replication_init(struct replication *replication, const struct replication_host *host,
                      void *context, struct instant now, uint64_t seed);
/* The transport must have let go of the links. */
void replication_free(struct replication *replication);

/* The keyspace now holds this state, read from a file. A primary goes on in a new term, since it
 * may have sent more than the file holds. Call after replication_follow() on a node that starts as
 * a replica. */
void replication_restore(struct replication *replication, const struct stored_state *state);
/* What to write in a file. The batch must be sealed. */
struct stored_state replication_stored_state(const struct replication *replication);
/* The keyspace holds what a file without a position had, which starts a history. */
void replication_import(struct replication *replication);
/* On a primary whose data someone has put there: logs an empty client write in a term with this id,
 * which parts its history from that of its replicas. The same id and data give the same position.
 */
void replication_mark_restore(struct replication *replication, uint64_t term_id);
/* Call once the data is loaded: the node waits for these replicas, by the hashes of their
 * addresses, since they may have later data and know the time. A primary that had none waits
 * briefly, unless it has the data that it stopped with. */
void replication_await_replicas(struct replication *replication, const uint64_t *expected,
                                size_t count, bool is_as_stopped);
/* Never 0. */
uint64_t replication_random_id(struct replication *replication);
/* The keyspace no longer matches the stream; only a full copy can mend it. */
void replication_forget_data(struct replication *replication);
/* Starts a history that no other node shares, so that every replica needs a full copy. */
void replication_change_id(struct replication *replication);

void replication_set_time(struct replication *replication, struct instant now);
/* Seals the batch and does all that is due. Call it between commands, before sending and sleeping.
 */
void replication_tick(struct replication *replication);
/* After the last tick of a pass of the host's loop. */
static inline void replication_end_turn(struct replication *replication)
{
    replication->questions.turns_to_skip -= replication->questions.turns_to_skip > 0;
}
/* Whether the monotonic time has come. If not, a tick is arranged for it. */
bool replication_is_due(struct replication *replication, int64_t at_us);

/* A client's write has run on a primary. One that changed nothing must not be undone by a recovery
 * either, for which it is enough that the term has one in the log. */
static inline void replication_note_client_write(struct replication *replication)
{
    replication->recovery.open = false;
    replication->sources.count = 0;
    if (replication->unsealed ||
        replication->history.written.term_id != history_last(&replication->history).id)
        replication->unsealed = replication->unit_has_write = true;
}

/* Adds a primary's change to the open unit. */
void replication_record(struct replication *replication, const struct change *change);
/* Ends the unit. Never call it inside a transaction. */
void replication_seal(struct replication *replication);
/* Seals, and attaches a feed at the end of the log. */
void replication_attach(struct replication *replication, struct feed *feed);

/* A node that has applied this offset has every change recorded so far. Inside an open unit it is a
 * point in that unit, which a replica can only pass by applying all of it. */
static inline uint64_t replication_offset(const struct replication *replication)
{
    return replication->log.end + replication->unsealed;
}

static inline struct position replication_position(const struct replication *replication)
{
    return history_position(&replication->history, replication_offset(replication));
}

/* Whether this node originates changes: not a replica, nor fetching its data from one. */
static inline bool replication_leads(const struct replication *replication)
{
    return !replication->replica && !replication->recovery.pulling;
}

/* Whether it is a replica for good, and not a primary that is handing over. */
static inline bool replication_is_settled_replica(const struct replication *replication)
{
    return replication->replica && replication->handover.state == HANDOVER_NONE;
}

/* Whether it is a primary that another may have replaced. */
static inline bool replication_lacks_lease(const struct replication *replication)
{
    return replication->clock.read.monotonic_us >= replication->leases.serves_until_us;
}

static inline bool replication_is_draining(const struct replication *replication)
{
    return replication->handover.state == HANDOVER_DRAINING &&
           !replication->handover.awaits_coordinator;
}

/* Whether writes, expiry and eviction have to wait. */
static inline bool replication_delays_writes(const struct replication *replication)
{
    return replication_is_draining(replication) || replication->handover.state == HANDOVER_ASKING ||
           replication->recovery.waiting || replication_lacks_lease(replication);
}

/* Whether a primary knows of later data than its own, and is fetching it or about to try again. */
static inline bool replication_is_recovering(const struct replication *replication)
{
    return replication->recovery.pulling || replication->recovery.wanted.term_id != 0;
}

/* Whether it is a primary with data that it may serve. */
static inline bool replication_serves_as_primary(const struct replication *replication)
{
    return !replication->replica && replication->whole && !replication->recovery.waiting &&
           !replication_is_recovering(replication) && !replication_lacks_lease(replication);
}

/* Whether the node is between two data sets, and its role must stay as it is. */
static inline bool replication_is_replacing(const struct replication *replication)
{
    return replication->incoming.state == INCOMING_REPLACING;
}

/* REPLICAOF host port, and REPLICAOF NO ONE. A part of a data set must not be promoted. */
void replication_follow(struct replication *replication, const struct address *primary);
void replication_promote(struct replication *replication);

/* As a primary, or in the middle of a chain. */

/* Takes over a connection that sent LAPSE.SYNC from `peer_host`. */
struct link *replication_accept(struct replication *replication, const struct hello *hello,
                                bool for_clock, struct slice peer_host);
/* Has the replicas acknowledge all that is recorded, as soon as they have it. */
static inline void replication_request_acks(struct replication *replication)
{
    replication->acks_wanted = true;
    replication->wake_at_us = replication->clock.read.monotonic_us;
}
/* The longest time between two heartbeats. */
int64_t replication_heartbeat_us(const struct replication *replication);
size_t replication_count_replicas(const struct replication *replication);
size_t replication_count_lapse_replicas(const struct replication *replication);
/* Replicas with a whole data set that have acknowledged the offset. */
size_t replication_count_acked(const struct replication *replication, uint64_t offset);
/* Replicas whose append-only log is synced up to the offset. */
size_t replication_count_synced(const struct replication *replication, uint64_t offset);
/* Replicas with a whole data set that were last heard at most so long ago. */
size_t replication_count_heard(const struct replication *replication, int64_t silence_us);
/* The highest offset that so many replicas have acknowledged, or 0. */
uint64_t replication_acked_offset(const struct replication *replication, size_t replicas);
/* How far behind the replica may be by now, or LAG_UNKNOWN. */
int64_t replication_replica_lag_us(const struct link *link);

/* As a replica. */

static inline bool replication_upstream_is(const struct replication *replication,
                                           enum link_state state)
{
    return replication->upstream.stream != NULL && replication->upstream.stream->state == state;
}

/* Whether its data is whole and follows the stream, which is not that of one of its own replicas.
 */
static inline bool replication_follows_primary(const struct replication *replication)
{
    return replication->replica && !replication->recovery.pulling &&
           replication_upstream_is(replication, LINK_FOLLOWING);
}

/* Has a question sent, and returns its number. While questions.answered is at least that, the data
 * has every change that the primary had made by now. */
uint64_t replication_ask(struct replication *replication);

/* Whether making this node the primary would give the cluster a data set that it once had. */
static inline bool replication_is_promotable(const struct replication *replication)
{
    return replication->whole && replication->member &&
           replication->incoming.state == INCOMING_NONE;
}

/* Tells the primary how far the append-only log is synced; see Ack. */
void replication_note_synced(struct replication *replication, uint64_t mark);
/* Passes a sample of served keys towards the primary, unless the link is down or busy. */
void replication_send_served(struct replication *replication, const struct batch *keys);

/* Planned changes of primary. Both return NULL, or the reason for refusing in FAILOVER's words. */

/* `target` may be NULL, and `timeout_us` zero for none. */
const char *handover_start(struct replication *replication, const struct address *target,
                           int64_t timeout_us, bool force);
const char *handover_abort(struct replication *replication);
/* Before a promotion by Sentinel: asks the primary to drain and step down. Ask again while it
 * returns true, which it does for a short time at most. */
bool handover_wait_for_primary(struct replication *replication);
