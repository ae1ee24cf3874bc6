/* What the files of this folder ask of one another. */
#pragma once

#include "replication/internal.h"
#include "replication/membership/membership.h"
#include "replication/rules.h"

#include <sys/param.h>

static inline int64_t now_us(const struct membership *membership)
{
    return monotonic_us(membership->replication);
}

/* Whether the time has come. If not, a tick is arranged for it. */
static inline bool is_due(struct membership *membership, int64_t at_us)
{
    if (at_us <= now_us(membership))
        return true;
    membership->wake_at_us = MIN(membership->wake_at_us, at_us);
    return false;
}

/* Whether a node that was last heard at that time counts as gone. */
static inline bool has_been_silent(struct membership *membership, int64_t heard_at_us)
{
    return is_due(membership, MAX(heard_at_us + membership->settings.failover_after_us,
                                  membership->patient_until_us));
}

static inline uint64_t own_id(const struct membership *membership)
{
    return membership->replication->node_id;
}

/* NULL if the shard was never heard of. */
static inline const struct directory_entry *own_entry(const struct membership *membership)
{
    return directory_find(membership->directory, slice_of(membership->settings.shard));
}

/* What a transaction must compare to replace it. */
static inline int64_t entry_revision(const struct directory_entry *entry)
{
    return entry != NULL && !entry->is_deleted ? entry->revision : 0;
}

static inline bool entry_is_sound(const struct directory_entry *entry)
{
    return entry != NULL && directory_entry_has_record(entry) && entry->fault.len == 0;
}

static inline bool has_data(const struct membership *membership)
{
    const struct replication *replication = membership->replication;
    return history_has_writes(&replication->history) &&
           replication->host->has_data(replication->context);
}

/* The last term that this node's data has seen. Data without client writes belongs to nobody. */
static inline struct term data_term(const struct membership *membership)
{
    const struct history *history = &membership->replication->history;
    return history_has_writes(history) ? history_last(history) : (struct term){0};
}

enum {
    CLUSTER_ID_SIZE = 17
};

/* membership.c: NULL, or why this node cannot change the record. */
const char *why_not_in_charge(const struct membership *membership);

/* transactions.c */
struct coordinator_listener transactions_listener(struct membership *membership);
/* False while an attempt against that revision is under way, or has only just failed. */
bool attempt_is_due(struct membership *membership, const struct transaction_attempt *attempt,
                    int64_t revision);
/* Whether the coordinator has just answered. If not, it is asked for the record. */
bool coordinator_answers(struct membership *membership);
/* Replaces the record of that revision, and takes `record`. `also` is optional. */
void propose(struct membership *membership, struct shard_record *record, int64_t revision,
             const struct coordinator_write *also);
void send_report(struct membership *membership, const struct member_report *report,
                 int64_t revision);
/* Rewrites the cluster's key as the watch last showed it. The value lies in `room`. */
struct coordinator_write cluster_key_write(const struct membership *membership, uint64_t cluster_id,
                                           char room[CLUSTER_ID_SIZE]);
/* The caller frees these. */
struct buffer shard_key(const char *shard);
struct buffer report_key(const struct membership *membership, const char *name);

/* reports.c */
void reports_take(struct membership *membership, const struct coordinator_entry *entry);

static inline size_t report_count(const struct membership *membership)
{
    return BUFFER_COUNT(&membership->reports, struct known_report);
}

/* NULL if that name was never heard of. */
struct known_report *find_report(const struct membership *membership, struct slice name);
/* NULL if the one at that index is this node's, or is not sound. */
const struct known_report *other_report(const struct membership *membership, size_t index);
/* A node that has said, since the record was written, that it knows a later one. NULL if none. */
const struct known_report *find_objector(const struct membership *membership);
/* NULL if there is none. */
const struct member_report *report_of(const struct membership *membership, const char *name);
int64_t report_revision(const struct membership *membership, const char *name);
/* NULL unless that member misses the primary of the present record, and may act on it. */
const struct member_report *report_of_waiting(const struct membership *membership,
                                              const struct shard_member *member);
/* The same, but not one from a mere silence, after which that member may have gone further. */
const struct member_report *final_report_of(const struct membership *membership,
                                            const struct shard_member *member);
/* Whether the process that the record names has been followed by another. */
bool has_restarted(const struct membership *membership, const struct shard_member *member);
/* Claims this node's name, and finds out whether another has it. */
void reports_check_name(struct membership *membership);
bool report_is_current(const struct membership *membership);
void reports_keep_current(struct membership *membership);

/* records.c */
void records_review(struct membership *membership);
void records_fence(struct membership *membership, enum fence fence);
/* Sets or adds that member. False if the record is full. */
bool record_put_member(struct shard_record *record, const char *name, uint64_t id);
/* The present record in the next epoch, with this node as its only in-sync member. */
struct shard_record record_led_alone(const struct membership *membership,
                                     const struct shard_record *record);

/* leader.c */
void leader_begin(struct membership *membership, bool awaits_data);
void leader_end(struct membership *membership);
void leader_take_record(struct membership *membership);
void leader_tick(struct membership *membership);

static inline struct follower *followers_of(const struct membership *membership)
{
    return BUFFER_ITEMS(&membership->leader.followers, struct follower);
}

static inline size_t follower_count(const struct membership *membership)
{
    return BUFFER_COUNT(&membership->leader.followers, struct follower);
}

/* switchover.c */
void switchover_tick(struct membership *membership);
/* The revision has changed, and this node still leads. */
void switchover_call_off(struct membership *membership);
/* For a primary that stops: whether it has yet to try, and has a replica that may soon be ready. */
bool switchover_is_likely(const struct membership *membership);

/* elections.c */
/* For a node that has joined and does not lead. */
void elections_tick(struct membership *membership);
/* Takes `record`. */
void elections_bid(struct membership *membership, struct shard_record *record, int64_t revision,
                   const struct coordinator_write *also);
bool all_in_sync_have_restarted(const struct membership *membership);

/* founding.c */
/* For a node whose shard has no record. */
void founding_tick(struct membership *membership);
/* The node that this one leaves the founding to, or NULL. */
const struct known_report *founding_awaited(const struct membership *membership);
void promotion_tick(struct membership *membership);
