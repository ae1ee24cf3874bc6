#include "replication/internal.h"
#include "replication/rules.h"

#include <sys/param.h>

#define BUSY_MAX_US (30 * US_PER_SECOND)

enum {
    HEARTBEATS_PER_LEASE = 5
};

#ifdef RULES_CAN_BE_REMOVED
enum rule removed_rule;
#endif

int64_t replication_heartbeat_us(const struct replication *replication)
{
    const struct leases *leases = &replication->leases;
    return leases->is_on ? MIN(leases->length_us / HEARTBEATS_PER_LEASE, HEARTBEAT_US)
                         : HEARTBEAT_US;
}

static bool was_written_under_coordinator(const struct history *history)
{
    return history_term_of(history, history->written).epoch != 0;
}

/* On the primary */

void leases_open_term(struct replication *replication)
{
    struct term *term = &replication->history.terms[replication->history.count - 1];
    term->cluster_id = replication->leases.cluster_id;
    term->epoch = replication->leases.epoch;
}

bool leases_keep_out(struct link *link)
{
    const struct replication *replication = link->replication;
    const struct candidacy *candidacy = &link->hello.candidacy;
    if (candidacy->epoch == 0)
        return false;
    if (candidacy->primary_id != replication->node_id)
        primary_refuse(link, true, "it is not the process that the shard's record names");
    /* The replica has heard of the record first. */
    else if (candidacy->epoch > replication->leases.epoch)
        link->state = LINK_HELD;
    else if (candidacy->epoch < replication->leases.epoch || replication->replica)
        primary_refuse(link, true, "it no longer leads in that epoch");
    else
        return false;
    return true;
}

bool leases_would_lose_data(const struct link *link)
{
    const struct replication *replication = link->replication;
    const struct history *history = &link->hello.history;
    if (!replication->leases.is_on || !KEEPS(RULE_FOUNDER_KEEPS_DATA) ||
        history_has_write(&replication->history, replication->log.end, history->written))
        return false;
    /* A node that only follows is protected unless an operator has just pointed it here. */
    if (!link_is_from_member(link))
        return link->hello.returning && !was_written_under_coordinator(history);
    return link->hello.candidacy.is_stranger &&
           (!was_written_under_coordinator(history) ||
            !history_is_related(&replication->history, history));
}

void replication_lead_epoch(struct replication *replication, bool awaits_data)
{
    struct recovery *recovery = &replication->recovery;
    struct buffer expected = recovery->expected;
    if (recovery->pulling)
        replica_disconnect(replication);
    *recovery = (struct recovery){0};
    replication->handover = (struct handover){0};
    bool may_lack_data = replication->replica && KEEPS(RULE_FOUNDER_KEEPS_DATA);
    replication_lead(replication);
    if (may_lack_data && awaits_data) {
        replication_await_replicas(replication, BUFFER_ITEMS(&expected, uint64_t),
                                   BUFFER_COUNT(&expected, uint64_t), false);
    } else {
        clock_settle(&replication->clock);
        recovery->open = may_lack_data && replication->settings.recover &&
                         !was_written_under_coordinator(&replication->history);
    }
    buffer_free(&expected);
    recovery_admit_held_links(replication);
}

/* On a replica */

void leases_describe(const struct replication *replication, struct hello *hello)
{
    const struct leases *leases = &replication->leases;
    if (leases->epoch == 0 || !replication->replica)
        return;
    memcpy(hello->host, leases->name->host, sizeof hello->host);
    hello->port = leases->name->port;
    hello->candidacy = (struct candidacy){leases->epoch, leases->primary_id, leases->is_stranger};
    /* The record accounts for all other data. */
    hello->returning =
        history_has_writes(&hello->history) && !was_written_under_coordinator(&hello->history);
    hello->followed_elsewhere = false;
    hello->followed_id = 0;
}

bool leases_accept_welcome(struct replication *replication, const struct welcome *welcome)
{
    struct leases *leases = &replication->leases;
    if (!leases->is_on || !replication->replica)
        return true;
    leases->primary_serves = false;
    return welcome->upstream.count == 1 && welcome->upstream.ids[0] == leases->primary_id &&
           history_last(&welcome->history).epoch == leases->epoch;
}

void leases_take_request(struct link *link, const struct mark *heartbeat)
{
    struct replication *replication = link->replication;
    struct leases *leases = &replication->leases;
    int64_t now_us = monotonic_us(replication);
    if (!leases->is_on || !replication->replica)
        return;
    leases->primary_serves = heartbeat->serves || !KEEPS(RULE_UNSERVED_IS_SILENCE);
    if (leases->primary_serves)
        leases->heard_at_us = leases->served_at_us = now_us;
    if (!leases->grants)
        return;
    /* It needs a lease to serve again, but a failover must wait for the end of that. */
    int64_t length_us = leases->primary_serves ? leases->length_us : leases->length_us / 2;
    link->grant = (struct grant){leases->epoch, heartbeat->asked_us, length_us};
    leases->granted_until_us = MAX(leases->granted_until_us, now_us + length_us);
}

void leases_note_busy_primary(struct replication *replication)
{
    struct leases *leases = &replication->leases;
    int64_t now_us = monotonic_us(replication);
    if (KEEPS(RULE_BUSY_IS_NOT_SILENCE) &&
        (now_us - leases->served_at_us < BUSY_MAX_US || !KEEPS(RULE_BUSY_HAS_A_LIMIT)))
        leases->heard_at_us = now_us;
}

void replication_stand_by(struct replication *replication)
{
    replication_follow(replication, &(struct address){0});
}

void replication_follow_successor(struct replication *replication, const struct address *primary)
{
    replication->handover = (struct handover){0};
    replication_step_down(replication, primary);
    primary_drop_replicas(replication, "this node has handed over");
    replication_notify(replication, REPLICATION_DEMOTED);
}
