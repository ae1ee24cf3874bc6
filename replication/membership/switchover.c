/* A planned change of primary. Once the coordinator has answered, the primary holds writes until
 * every in-sync replica has them all, stops serving, and names its successor in the record. So
 * nobody waits for a lease to end. */
#include "replication/membership/internal.h"

#include <stdio.h>

#define REPEAT_US (5 * US_PER_SECOND)

static bool can_lead(const struct membership *membership, const struct follower *follower)
{
    return follower->is_recorded && !follower->is_leaving &&
           follower->lease_until_us > now_us(membership) &&
           primary_find_stream(membership->replication, follower->id) != NULL;
}

/* NULL if no in-sync replica is fit to lead. */
static const struct follower *choose_successor(const struct membership *membership)
{
    const struct follower *best = NULL;
    for (size_t i = 0; i < follower_count(membership); i++) {
        const struct follower *follower = &followers_of(membership)[i];
        if (can_lead(membership, follower) && follower->priority > 0 &&
            (best == NULL || follower->priority < best->priority ||
             (follower->priority == best->priority && follower->asked_us > best->asked_us)))
            best = follower;
    }
    return best;
}

static const struct follower *find_successor(const struct membership *membership)
{
    const struct address *target = &membership->replication->handover.target;
    if (target->port == 0)
        return choose_successor(membership);
    char name[MEMBER_NAME_MAX + 1];
    snprintf(name, sizeof name, "%s:%d", ADDRESS_FORMAT(*target));
    for (size_t i = 0; i < follower_count(membership); i++) {
        const struct follower *follower = &followers_of(membership)[i];
        if (strcasecmp(follower->name, name) == 0 && can_lead(membership, follower))
            return follower;
    }
    return NULL;
}

/* It need not be in sync yet: with writes held, it soon is. */
static bool has_member_link(const struct membership *membership, const struct address *target)
{
    const struct link *link;
    TAILQ_FOREACH (link, &membership->replication->links, in_replication) {
        if (link_is_online(link) && link_is_from_member(link) && !link->ack.is_leaving &&
            (target != NULL ? address_equal(&link->address, target)
                            : link->ack.priority > 0 || !link->has_acked))
            return true;
    }
    return false;
}

const char *membership_hand_over(struct membership *membership, const struct address *target,
                                 int64_t timeout_us)
{
    struct replication *replication = membership->replication;
    if (membership->leads && replication->handover.state == HANDOVER_NONE) {
        if (membership->fence != FENCE_NONE)
            return "FAILOVER needs the shard's record: see the trouble in INFO coordination.";
        if (membership->coordinator_trouble.len > 0)
            return "FAILOVER needs the coordinator, which cannot be reached.";
        if (replication->recovery.waiting)
            return "FAILOVER must wait until this node serves.";
        if (!has_member_link(membership, target))
            return target != NULL
                       ? "FAILOVER target is not an online replica under the coordinator."
                       : "FAILOVER requires an online replica under the coordinator, "
                         "whose replica-priority is not 0.";
    }
    return handover_start(replication, target,
                          timeout_us > 0 ? timeout_us
                                         : membership->settings.failover_after_us + US_PER_SECOND,
                          false);
}

void switchover_call_off(struct membership *membership)
{
    membership->leader.handed_revision = NO_REVISION;
    if (membership->replication->handover.state != HANDOVER_NONE)
        handover_give_up(membership->replication, "the coordinator did not record it");
}

static void name_successor(struct membership *membership, const struct follower *successor)
{
    struct shard_record next = record_copy(&membership->record);
    record_primary(&next)->is_in_sync = !membership->settings.is_leaving;
    next.primary =
        (size_t)(record_find_member(&next, slice_of(successor->name)) - record_members(&next));
    next.epoch++;
    membership->replication->handover.state = HANDOVER_ASKING;
    membership->leader.handed_revision = membership->revision;
    propose(membership, &next, membership->revision, NULL);
}

static void drain(struct membership *membership)
{
    struct replication *replication = membership->replication;
    const struct follower *successor = find_successor(membership);
    bool is_drained = replication_is_draining(replication) && successor != NULL &&
                      membership->transfer.state != ORDER_PENDING;
    for (size_t i = 0; i < follower_count(membership); i++)
        is_drained &= followers_of(membership)[i].is_recorded &&
                      followers_of(membership)[i].acked_offset == replication->log.end;
    replication->acks_wanted = true;
    bool is_answered = coordinator_answers(membership);
    /* The host has stopped writing by the next tick. */
    if (is_answered && replication->handover.awaits_coordinator) {
        replication->handover.awaits_coordinator = false;
        membership->wake_at_us = now_us(membership);
        return;
    }
    if (is_answered && is_drained)
        name_successor(membership, successor);
    else if (is_due(membership, replication->handover.deadline_us))
        handover_give_up(replication, is_answered ? "no replica caught up before the timeout"
                                                  : "the coordinator does not answer");
}

static bool should_not_lead(const struct membership *membership)
{
    return membership->settings.is_leaving || membership->settings.disk_has_failed ||
           membership->leader.is_stand_in;
}

bool switchover_is_likely(const struct membership *membership)
{
    return membership->leads && membership->leader.hand_over_at_us <= now_us(membership) &&
           follower_count(membership) > 0 && has_member_link(membership, NULL);
}

void switchover_tick(struct membership *membership)
{
    struct leader *leader = &membership->leader;
    const struct handover *handover = &membership->replication->handover;
    if (handover->state == HANDOVER_NONE && should_not_lead(membership) &&
        choose_successor(membership) != NULL && is_due(membership, leader->hand_over_at_us)) {
        leader->hand_over_at_us = now_us(membership) + REPEAT_US;
        membership_hand_over(membership, NULL, 0);
    }
    if (handover->state == HANDOVER_DRAINING)
        drain(membership);
    if (!KEEPS(RULE_REVISION_SETTLES) && handover->state == HANDOVER_ASKING &&
        membership->record_attempt.is_unknown)
        switchover_call_off(membership);
}
