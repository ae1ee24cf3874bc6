/* The primary's side: the replicas that it waits for, its leases, and the in-sync set.
 *
 * It waits for every replica that the record may list as in sync by now: those that it knows to be
 * listed, and those that it has proposed against the present revision. */
#include "replication/membership/internal.h"

#include <stdio.h>

static struct follower *find_follower(const struct membership *membership, uint64_t id)
{
    for (size_t i = 0; i < follower_count(membership); i++) {
        if (followers_of(membership)[i].id == id)
            return &followers_of(membership)[i];
    }
    return NULL;
}

static struct follower *add_follower(struct membership *membership, const char *name, uint64_t id)
{
    struct follower *follower = BUFFER_PUSH(&membership->leader.followers, struct follower);
    *follower = (struct follower){
        .id = id,
        .proposed_revision = NO_REVISION,
        .needed_offset = membership->replication->log.end,
        .awaited_since_us = now_us(membership),
        .heard_at_us = now_us(membership),
    };
    slice_copy_to(follower->name, slice_of(name));
    return follower;
}

static void remove_follower(struct membership *membership, size_t index)
{
    followers_of(membership)[index] = followers_of(membership)[follower_count(membership) - 1];
    membership->leader.followers.len -= sizeof(struct follower);
}

static bool may_be_recorded(const struct follower *follower)
{
    return follower->is_recorded || follower->proposed_revision != NO_REVISION;
}

/* The record */

void leader_take_record(struct membership *membership)
{
    const struct shard_record *record = &membership->record;
    struct leader *leader = &membership->leader;
    size_t replica_count = 0;
    for (size_t i = 0; i < record_member_count(record); i++)
        replica_count += record_members(record)[i].is_in_sync && i != record->primary;
    bool was_below_minimum = leader->is_below_minimum;
    leader->is_below_minimum =
        replica_count < membership->settings.min_replicas && KEEPS(RULE_MIN_REPLICAS);
    if (leader->is_below_minimum && !was_below_minimum)
        membership->host.abandon_writes(membership->host.context,
                                        "too few replicas are left for min-replicas-to-write");
    for (size_t i = follower_count(membership); i-- > 0;) {
        const struct follower *follower = &followers_of(membership)[i];
        const struct shard_member *member = record_find_member(record, slice_of(follower->name));
        if (!may_be_recorded(follower) ||
            (member != NULL && member->is_in_sync && member->id == follower->id))
            continue;
        if (follower->is_recorded)
            replication_log(membership->replication, true, "%s has left the in-sync set",
                            follower->name);
        remove_follower(membership, i);
    }
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        if (!member->is_in_sync || member->id == own_id(membership))
            continue;
        struct follower *follower = find_follower(membership, member->id);
        if (follower == NULL)
            follower = add_follower(membership, member->name, member->id);
        else if (!follower->is_recorded)
            replication_log(membership->replication, false, "%s is in sync", member->name);
        follower->is_recorded = true;
        follower->proposed_revision = NO_REVISION;
    }
    if (record_find_member(record, slice_of(leader->forgotten)) == NULL)
        leader->forgotten[0] = '\0';
    if (leader->handed_revision != NO_REVISION)
        switchover_call_off(membership);
}

/* Leases and acknowledgements */

static int64_t lease_end_us(const struct membership *membership, struct grant grant)
{
    int64_t length_us =
        KEEPS(RULE_LEASE_AS_STATED) ? grant.length_us : membership->settings.failover_after_us;
    int64_t from_us = KEEPS(RULE_LEASE_FROM_REQUEST) ? grant.asked_us : now_us(membership);
    return from_us + length_us - (clock_with_drift(length_us) - length_us);
}

static void take_ack(struct membership *membership, struct follower *follower,
                     const struct ack *ack)
{
    follower->acked_offset = MAX(follower->acked_offset, ack->offset);
    follower->priority = ack->priority;
    follower->is_leaving = ack->is_leaving;
    if (ack->grant.asked_us <= follower->asked_us)
        return;
    int64_t until_us = lease_end_us(membership, ack->grant);
    follower->asked_us = ack->grant.asked_us;
    follower->lease_until_us = MAX(follower->lease_until_us, until_us);
    if (until_us > now_us(membership))
        follower->heard_at_us = now_us(membership);
}

/* Writes will wait for it, so it must be close behind. */
static void consider_candidate(struct membership *membership, const struct link *link)
{
    char name[MEMBER_NAME_MAX + 1];
    if (link->ack.is_leaving || link->address.port == 0 || membership->fence != FENCE_NONE ||
        membership->coordinator_trouble.len > 0 ||
        (now_us(membership) - link->ack.grant.asked_us > link->ack.grant.length_us / 2 &&
         KEEPS(RULE_CATCH_UP_BEFORE_ADDING)))
        return;
    snprintf(name, sizeof name, "%s:%d", ADDRESS_FORMAT(link->address));
    for (size_t i = 0; i < follower_count(membership); i++) {
        if (strcmp(followers_of(membership)[i].name, name) == 0)
            return;
    }
    if (strcmp(name, membership->name) == 0 ||
        (record_member_count(&membership->record) == MEMBERS_MAX &&
         record_find_member(&membership->record, slice_of(name)) == NULL))
        return;
    take_ack(membership, add_follower(membership, name, link->hello.node_id), &link->ack);
    primary_hasten_heartbeats(membership->replication);
}

static void take_acks(struct membership *membership)
{
    struct replication *replication = membership->replication;
    /* It has recovered other data from a replica. */
    if (membership->leader.term_id != history_last(&replication->history).id) {
        membership->leader.term_id = history_last(&replication->history).id;
        for (size_t i = 0; i < follower_count(membership); i++) {
            followers_of(membership)[i].acked_offset = 0;
            followers_of(membership)[i].needed_offset = replication->log.end;
        }
    }
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (!link_is_online(link) || link->ack.grant.epoch != membership->record.epoch ||
            link->ack.grant.asked_us > now_us(membership) || !link_is_from_member(link))
            continue;
        struct follower *follower = find_follower(membership, link->hello.node_id);
        if (follower == NULL) {
            consider_candidate(membership, link);
            continue;
        }
        take_ack(membership, follower, &link->ack);
        if (!KEEPS(RULE_NO_PROGRESS_IS_SILENCE))
            follower->heard_at_us = link->acked_at_us;
    }
}

static void work_out_leases(struct membership *membership)
{
    struct leases *leases = &membership->replication->leases;
    struct leader *leader = &membership->leader;
    size_t recorded_count = 0;
    leases->serves_until_us = NEVER;
    leases->confirmed_offset = UINT64_MAX;
    leases->awaits_acks = follower_count(membership) > 0;
    for (size_t i = 0; i < follower_count(membership); i++) {
        const struct follower *follower = &followers_of(membership)[i];
        recorded_count += follower->is_recorded;
        if (!follower->is_recorded && !KEEPS(RULE_WAIT_BEFORE_ADDING))
            continue;
        if (i == 0 || KEEPS(RULE_ACKS_FROM_ALL))
            leases->confirmed_offset = MIN(leases->confirmed_offset, follower->acked_offset);
        if (may_be_recorded(follower) && KEEPS(RULE_SERVE_UNDER_LEASE))
            leases->serves_until_us = MIN(leases->serves_until_us, follower->lease_until_us);
    }
    if (leader->handed_revision != NO_REVISION && KEEPS(RULE_STOP_BEFORE_HANDOVER))
        leases->serves_until_us = 0;
    leases->lacks_replicas =
        recorded_count < membership->settings.min_replicas && KEEPS(RULE_MIN_REPLICAS);
    leader->is_below_minimum = leases->lacks_replicas;
    leases->awaits_replicas = leases->lacks_replicas &&
                              record_member_count(&membership->record) > 1 &&
                              !is_due(membership, leader->since_us + leases->length_us);
}

static void note_service(struct membership *membership)
{
    struct leases *leases = &membership->replication->leases;
    struct leader *leader = &membership->leader;
    if (is_due(membership, leases->serves_until_us)) {
        leader->unserved_since_us = MIN(leader->unserved_since_us, now_us(membership));
    } else if (leader->unserved_since_us != NEVER) {
        leader->unserved_since_us = NEVER;
        primary_hasten_heartbeats(membership->replication);
    }
    leases->has_given_up =
        leader->unserved_since_us != NEVER &&
        is_due(membership, leader->unserved_since_us + membership->settings.wait_us);
    if (leases->has_given_up)
        membership->host.abandon_writes(
            membership->host.context,
            "an in-sync replica did not confirm it within replica-wait-ms");
}

/* The in-sync set */

static bool is_missing(struct membership *membership, const struct follower *follower)
{
    return has_been_silent(membership, follower->heard_at_us);
}

/* After a recovery they first need the new data. Until then its source must not become a member,
 * since only a stranger keeps its data from a successor that lacks it. */
static bool has_replica_with_other_data(const struct membership *membership)
{
    for (size_t i = 0; i < follower_count(membership); i++) {
        const struct follower *follower = &followers_of(membership)[i];
        if (follower->is_recorded && follower->acked_offset < follower->needed_offset)
            return true;
    }
    return false;
}

static bool is_ready(const struct membership *membership, const struct follower *follower)
{
    return !follower->is_recorded && !follower->is_leaving &&
           !has_replica_with_other_data(membership) &&
           (!KEEPS(RULE_CATCH_UP_BEFORE_ADDING) ||
            (follower->acked_offset >= follower->needed_offset &&
             follower->asked_us >= follower->awaited_since_us &&
             follower->lease_until_us > now_us(membership)));
}

static void drop_failed_candidates(struct membership *membership)
{
    for (size_t i = follower_count(membership); i-- > 0;) {
        struct follower *follower = &followers_of(membership)[i];
        if (!KEEPS(RULE_REVISION_SETTLES) && membership->record_attempt.is_unknown &&
            !follower->is_recorded)
            follower->proposed_revision = NO_REVISION;
        if (!may_be_recorded(follower) &&
            (follower->is_leaving || membership->fence != FENCE_NONE ||
             membership->coordinator_trouble.len > 0 || is_missing(membership, follower) ||
             primary_find_stream(membership->replication, follower->id) == NULL))
            remove_follower(membership, i);
    }
}

/* Whether a transaction may yet land, which only a new revision can rule out. */
static bool has_open_proposal(const struct membership *membership)
{
    bool is_open = membership->leader.handed_revision != NO_REVISION ||
                   membership->transfer.state == ORDER_PENDING;
    for (size_t i = 0; i < follower_count(membership); i++)
        is_open |= followers_of(membership)[i].proposed_revision != NO_REVISION;
    return is_open && KEEPS(RULE_REWRITE_TO_SETTLE);
}

static bool wants_change(struct membership *membership)
{
    bool wants = membership->leader.forgotten[0] != '\0' || has_open_proposal(membership);
    for (size_t i = 0; i < follower_count(membership); i++) {
        const struct follower *follower = &followers_of(membership)[i];
        wants |= follower->is_recorded ? is_missing(membership, follower)
                                       : is_ready(membership, follower);
    }
    return wants;
}

static void leave_out(struct shard_record *record, const struct shard_member *member)
{
    size_t index = (size_t)(member - record_members(record));
    memmove(&record_members(record)[index], member + 1,
            (record_member_count(record) - index - 1) * sizeof *member);
    record->members.len -= sizeof *member;
    record->primary -= record->primary > index;
}

static void propose_change(struct membership *membership)
{
    const char *forgotten = membership->leader.forgotten;
    struct shard_record next = record_copy(&membership->record);
    for (size_t i = 0; i < follower_count(membership); i++) {
        struct follower *follower = &followers_of(membership)[i];
        if (follower->is_recorded && is_missing(membership, follower))
            record_find_member(&next, slice_of(follower->name))->is_in_sync = false;
        else if (is_ready(membership, follower) &&
                 record_put_member(&next, follower->name, follower->id))
            follower->proposed_revision = membership->revision;
    }
    const struct shard_member *member = record_find_member(&next, slice_of(forgotten));
    if (member != NULL)
        leave_out(&next, member);
    struct buffer key = report_key(membership, forgotten);
    struct coordinator_write removal = {buffer_slice(&key), report_revision(membership, forgotten),
                                        .deletes = true};
    propose(membership, &next, membership->revision, removal.revision != 0 ? &removal : NULL);
    buffer_free(&key);
}

void leader_tick(struct membership *membership)
{
    take_acks(membership);
    drop_failed_candidates(membership);
    switchover_tick(membership);
    if (membership->fence == FENCE_NONE && !membership->wants_promotion &&
        wants_change(membership) && find_objector(membership) == NULL &&
        attempt_is_due(membership, &membership->record_attempt, membership->revision))
        propose_change(membership);
    work_out_leases(membership);
    note_service(membership);
}

void leader_begin(struct membership *membership, bool awaits_data)
{
    struct replication *replication = membership->replication;
    buffer_free(&membership->leader.followers);
    membership->leads = true;
    membership->leader = (struct leader){
        .since_us = now_us(membership),
        .unserved_since_us = NEVER,
        .handed_revision = NO_REVISION,
        .is_stand_in = membership->bids_as_stand_in,
        .is_below_minimum = true,
    };
    leader_take_record(membership);
    work_out_leases(membership);
    replication_lead_epoch(replication, awaits_data);
}

void leader_end(struct membership *membership)
{
    struct leases *leases = &membership->replication->leases;
    membership->host.abandon_writes(membership->host.context,
                                    "this node was replaced as the primary before its replicas "
                                    "confirmed it");
    buffer_free(&membership->leader.followers);
    membership->leader = (struct leader){0};
    membership->leads = false;
    leases->serves_until_us = NEVER;
    leases->confirmed_offset = UINT64_MAX;
    leases->awaits_acks = leases->has_given_up = false;
    leases->lacks_replicas = leases->awaits_replicas = false;
}
