/* What the files of this folder ask of one another. */
#pragma once

#include "replication/replication.h"

/* Both ends of a link speak several times a second, so after this the other has stalled. */
#define STALL_US (2 * US_PER_SECOND)

static inline int64_t monotonic_us(const struct replication *replication)
{
    return replication->clock.read.monotonic_us;
}

static inline bool link_has_stalled(struct link *link)
{
    return replication_is_due(link->replication, link->heard_at_us + STALL_US);
}

/* The clock that the upstream link's answers are about. */
static inline struct cluster_clock *source_clock(struct replication *replication)
{
    struct incoming *incoming = &replication->incoming;
    return incoming->state != INCOMING_NONE && incoming->has_own_clock ? &incoming->clock
                                                                       : &replication->clock;
}

/* What the other end had applied when it said hello. */
static inline struct position hello_position(const struct hello *hello)
{
    return history_position(&hello->history, hello->offset);
}

/* replication.c */
void replication_log(struct replication *replication, bool warning, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void replication_notify(struct replication *replication, enum replication_event event);
/* Keys that a history does not account for, as an import leaves them, count as a write there. */
void replication_note_data(struct replication *replication, uint64_t offset);
/* Makes this node the origin of the stream and of the clock, in a new term. */
void replication_lead(struct replication *replication);
/* Leaves a handover and the links of replicas as they are. */
void replication_step_down(struct replication *replication, const struct address *primary);

/* leases.c */
/* Marks the term that has just begun with the record's cluster and epoch. */
void leases_open_term(struct replication *replication);
/* True if a member's link is now held or refused, since this node does not lead in its epoch. */
bool leases_keep_out(struct link *link);
/* Whether a full copy would replace data that was never this shard's. */
bool leases_would_lose_data(const struct link *link);
void leases_describe(const struct replication *replication, struct hello *hello);
/* False unless it is from the primary that the record names. */
bool leases_accept_welcome(struct replication *replication, const struct welcome *welcome);
void leases_take_request(struct link *link, const struct mark *heartbeat);
/* A heartbeat on the second connection says that the primary is in a long command. */
void leases_note_busy_primary(struct replication *replication);
/* Leads in leases.epoch. If `awaits_data`, it first waits as a restarted primary does. */
void replication_lead_epoch(struct replication *replication, bool awaits_data);
/* Makes it a replica of nobody. */
void replication_stand_by(struct replication *replication);
/* Like replication_follow(), where the other node is known to have just this node's data. */
void replication_follow_successor(struct replication *replication, const struct address *primary);

/* link.c */
struct link *link_create(struct replication *replication, enum link_state state,
                         const struct address *address);
void link_send(struct link *link, const struct frame *frame);
/* Like link_drop(), without a line in the log. */
void link_close(struct link *link);
void link_tick(struct link *link);

/* primary.c: the links from replicas */
void primary_admit(struct link *link);
/* Sends Welcome and starts the stream, without asking whether this node should. */
void primary_serve(struct link *link);
void primary_refuse(struct link *link, bool transient, const char *reason);
/* NULL if that node has no link for the stream. */
struct link *primary_find_stream(const struct replication *replication, uint64_t node_id);
/* Like every *_receive, false for a frame that has no place on the link. */
bool primary_receive(struct link *link, const struct unit *unit);
/* True if it was a replica beyond the hard limit, or too long beyond the soft one. */
bool primary_drop_if_slow(struct link *link);
void primary_tick_link(struct link *link);
void primary_hasten_heartbeats(struct replication *replication);
void primary_drop_replicas(struct replication *replication, const char *reason);

/* replica.c: the links to the primary */
struct frame replica_hello(const struct replication *replication);
/* Sets the fields that say how data with these sources came to the node. */
void replica_describe_sources(const struct replication *replication, const struct lineage *sources,
                              struct hello *hello);
void replica_tick_link(struct link *link);
void replica_tick(struct replication *replication);
/* Called as the link is dropped, while it still has its last state. */
void replica_link_lost(struct link *link, const char *reason);
/* A full copy is given up with the link. */
void replica_disconnect(struct replication *replication);
/* Drops the link, and waits longer than usual before the next. */
void replica_back_off(struct link *link, const char *reason);
/* The primary will not have this node, for now or until something is changed. */
void replica_refused(struct link *link, struct slice reason, bool transient);

/* following.c */
bool replica_receive(struct link *link, const struct unit *unit);
/* The data is whole, and came by these addresses. The link may have gone meanwhile. */
void replica_start_following(struct replication *replication, const struct lineage *sources);
void replica_note_stamp(struct replication *replication, struct stamp stamp);
/* The sources of data that comes from this node's primary, which got it by these. */
struct lineage replica_sources_via(const struct replication *replication,
                                   const struct lineage *above);

/* incoming.c */
void incoming_begin(struct link *link, const struct history *history, uint64_t offset,
                    bool has_all_writes);
/* Whether the next bytes go to `spilled` and not to the keyspace. */
bool incoming_spills(struct replication *replication);
void incoming_end(struct replication *replication);
void incoming_abandon(struct replication *replication);

/* probe.c */
void probe_send_answer(struct link *link, struct clock_probe question);
/* Refuses a node that gets no stream from this one. */
void probe_answer(struct link *link, struct clock_probe question);
bool probe_is_wanted(struct replication *replication);
bool probe_should_dial_afresh(struct link *link);
void probe_note_answer(struct replication *replication, struct clock_probe answer);
bool probe_receive(struct link *link, const struct frame *frame);

/* questions.c */
void questions_receive(struct link *link, uint64_t number);
bool questions_receive_answer(struct replication *replication, struct question answer);
/* Asks and answers. The batch must be sealed. */
void questions_tick(struct replication *replication);

/* greeting.c: the RESP exchange that opens a link */
/* Returns how many bytes it took. */
size_t greeting_read(struct link *link, struct slice bytes);

/* handover.c */
void handover_tick(struct replication *replication);
void handover_give_up(struct replication *replication, const char *reason);
void handover_step_down_requested(struct link *link, struct stamp lapses);
/* On the target. NULL if it is now a primary, or else the reason. */
const char *handover_take_over(struct replication *replication, const struct hello *hello);
/* On the target: its request to step down may have been lost with the last link. */
void handover_link_is_up(struct replication *replication);
void handover_accepted(struct replication *replication);
/* `maybe_taken`: the target may have got the request. */
void handover_attempt_failed(struct replication *replication, bool maybe_taken);

/* offers.c: which replica has data to recover from */
/* The data that the other end has, or can fetch. */
struct offer offer_of(const struct hello *hello);
/* Whether taking it would lose no client write here, and gain something. */
bool offer_is_ahead(const struct link *link);
/* The held link with the best such offer, or NULL. */
struct link *offer_choose(const struct replication *replication);

/* recovery.c */
/* True if the link is now held until it is clear whose data stands. */
bool recovery_holds(struct link *link);
/* A replica's question about the clock shows that its stream's link is about to come. */
void recovery_expect(const struct link *probe);
/* A held replica has answered this node's question. */
void recovery_take_time(struct link *link, struct clock_probe answer);
/* On a replica: adds the best data of its own replicas to its Hello. */
void recovery_offer(struct replication *replication, struct hello *hello);
/* On a replica: its restarted primary wants the data that it offered. False if it has none. */
bool recovery_donate(struct link *link, const struct hello *hello);
/* On a replica: its primary does not want what it offered. */
void recovery_decline(struct replication *replication);
void recovery_admit_held_links(struct replication *replication);
void recovery_tick(struct replication *replication);
/* An explicit change of role ends it. */
void recovery_cancel(struct replication *replication);
