/* The replica's side: when it grants leases, and when it bids to replace the primary. */
#include "replication/membership/internal.h"

#include <inttypes.h>

#define GIVE_WAY_US (50 * US_PER_MS)
#define OBJECTION_WAIT_MAX_US (2 * US_PER_SECOND)

void elections_bid(struct membership *membership, struct shard_record *record, int64_t revision,
                   const struct coordinator_write *also)
{
    membership->bid_revision = revision;
    propose(membership, record, revision, also);
}

static void bid_alone(struct membership *membership)
{
    struct shard_record next = record_led_alone(membership, &membership->record);
    membership->bids_as_stand_in = membership->settings.priority == 0;
    elections_bid(membership, &next, membership->revision, NULL);
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Both are positive if the first is the better primary. */

static int compare_data(const struct member_report *a, const struct member_report *b)
{
    int order = compare_numbers(a->data_epoch, b->data_epoch);
    order = order != 0 ? order : compare_numbers(a->offset, b->offset);
    /* A file of Redis's has neither. */
    return order != 0 ? order : compare_numbers(a->has_data, b->has_data);
}

/* The lowest wins, and 0 is the highest. */
static int compare_priorities(const struct member_report *a, const struct member_report *b)
{
    return compare_numbers((uint64_t)b->priority - 1, (uint64_t)a->priority - 1);
}

/* After a silence */

static bool should_give_way(const struct membership *membership)
{
    const struct shard_record *record = &membership->record;
    const struct member_report *own = report_of(membership, membership->name);
    bool is_before_own = true;
    for (size_t i = 0; i < record_member_count(record) && own != NULL; i++) {
        const struct shard_member *member = &record_members(record)[i];
        is_before_own &= member->id != own_id(membership);
        if (!member->is_in_sync || i == record->primary || member->id == own_id(membership) ||
            has_restarted(membership, member))
            continue;
        const struct member_report *other = report_of_waiting(membership, member);
        if (other == NULL)
            return true;
        int order = compare_priorities(other, own);
        order = order != 0 ? order : compare_data(other, own);
        if (other->is_whole && (order > 0 || (order == 0 && is_before_own)))
            return true;
    }
    return false;
}

/* With priority 0 it steps in only for a primary that has come back without its data, and that
 * only once the others have had their chance. */
static bool may_lead(struct membership *membership)
{
    const struct replication *replication = membership->replication;
    if (!replication->whole || membership->settings.is_leaving)
        return false;
    return membership->settings.priority > 0 ||
           (has_restarted(membership, record_primary(&membership->record)) &&
            has_been_silent(membership,
                            replication->leases.heard_at_us + replication->leases.length_us));
}

static void challenge(struct membership *membership)
{
    const struct leases *leases = &membership->replication->leases;
    /* A bid stops the shard until the coordinator has answered it, so it must be known to answer.
     */
    if (KEEPS(RULE_ASK_BEFORE_BIDDING) &&
        ((membership->challenged_at_us == NEVER && !report_is_current(membership)) ||
         !coordinator_answers(membership))) {
        if (membership->read_attempt.is_unknown)
            membership->challenged_at_us = NEVER;
        return;
    }
    membership->challenged_at_us = MIN(membership->challenged_at_us, now_us(membership));
    if (KEEPS(RULE_GRANT_RUNS_OUT) && !is_due(membership, leases->granted_until_us))
        return;
    int64_t could_bid_at_us = MAX(membership->challenged_at_us, leases->granted_until_us);
    if (KEEPS(RULE_GIVE_WAY) && should_give_way(membership) &&
        !is_due(membership, could_bid_at_us + GIVE_WAY_US))
        return;
    if (!attempt_is_due(membership, &membership->record_attempt, membership->revision))
        return;
    replication_log(membership->replication, true,
                    "The primary %s has not served for %" PRId64 " ms: bidding to replace it",
                    record_primary(&membership->record)->name,
                    (now_us(membership) - leases->heard_at_us) / US_PER_MS);
    bid_alone(membership);
}

/* After the loss of every in-sync copy */

bool all_in_sync_have_restarted(const struct membership *membership)
{
    const struct shard_record *record = &membership->record;
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        if (!member->is_in_sync || has_restarted(membership, member))
            continue;
        const struct member_report *report = report_of_waiting(membership, member);
        if (report == NULL || report->is_whole)
            return false;
    }
    return true;
}

/* NULL until all have reported. */
static const struct shard_member *find_furthest(const struct membership *membership)
{
    const struct shard_record *record = &membership->record;
    const struct shard_member *best = NULL;
    const struct member_report *best_report = NULL;
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        const struct member_report *report = final_report_of(membership, member);
        if (report == NULL && KEEPS(RULE_ALL_REPORT))
            return NULL;
        if (report == NULL)
            continue;
        int order =
            best == NULL ? 1 : KEEPS(RULE_FURTHEST_LEADS) * compare_data(report, best_report);
        order = order != 0 ? order : compare_priorities(report, best_report);
        if (order > 0 || (order == 0 && i == record->primary)) {
            best = member;
            best_report = report;
        }
    }
    return best;
}

static void lead_if_furthest(struct membership *membership)
{
    const struct shard_member *furthest = find_furthest(membership);
    if (furthest == NULL || strcmp(furthest->name, membership->name) != 0 ||
        !report_is_current(membership) || membership->replication->is_partial ||
        membership->settings.is_leaving ||
        !attempt_is_due(membership, &membership->record_attempt, membership->revision))
        return;
    replication_log(membership->replication, true,
                    "Every in-sync node has restarted. This one is furthest ahead and takes over, "
                    "but writes that were not on its disk may be lost");
    membership->bids_after_restart = true;
    bid_alone(membership);
}

/* Its predecessor may be the primary, and only slow to object. */
static bool is_sure_of_name(struct membership *membership)
{
    return !membership->predecessor_may_live ||
           is_due(membership,
                  membership->claimed_at_us +
                      MIN(membership->settings.failover_after_us, OBJECTION_WAIT_MAX_US));
}

/* The choice rests on its report, so it may come no further after that. It takes what is still
 * arriving from the last primary, and then closes the link. */
static void review_orphanhood(struct membership *membership, bool is_silent)
{
    struct replication *replication = membership->replication;
    const struct link *stream = replication->upstream.stream;
    bool is_receiving = replication->incoming.state > INCOMING_ARRIVING ||
                        (stream != NULL && stream->state >= LINK_LOADING && !is_silent);
    bool is_orphaned =
        all_in_sync_have_restarted(membership) && is_sure_of_name(membership) && !is_receiving;
    if (is_orphaned && !membership->is_orphaned)
        replica_disconnect(replication);
    membership->is_orphaned = is_orphaned;
}

/* Each tick */

static void leave_in_sync_set(struct membership *membership)
{
    if (!attempt_is_due(membership, &membership->record_attempt, membership->revision))
        return;
    struct shard_record next = record_copy(&membership->record);
    record_find_member(&next, slice_of(membership->name))->is_in_sync = false;
    propose(membership, &next, membership->revision, NULL);
}

static bool has_all_writes(const struct membership *membership)
{
    const struct shard_member *member =
        record_find_member(&membership->record, slice_of(membership->name));
    return member != NULL && (member->is_in_sync || !KEEPS(RULE_ONLY_IN_SYNC_BIDS)) &&
           (member->id == own_id(membership) || !KEEPS(RULE_IDS_CHANGE));
}

static bool is_primary_silent(struct membership *membership)
{
    struct replication *replication = membership->replication;
    struct leases *leases = &replication->leases;
    const struct link *stream = replication->upstream.stream;
    /* A heartbeat may be behind a large value. A paused node does not listen. */
    if (replication->paused)
        leases->heard_at_us = now_us(membership);
    else if (stream != NULL && (stream->state == LINK_LOADING ||
                                (stream->state == LINK_FOLLOWING && leases->primary_serves)))
        leases->heard_at_us = MAX(leases->heard_at_us, stream->heard_at_us);
    return has_been_silent(membership, leases->heard_at_us);
}

void elections_tick(struct membership *membership)
{
    if (!KEEPS(RULE_REVISION_SETTLES) && membership->record_attempt.is_unknown)
        membership->bid_revision = NO_REVISION;
    if (membership->bid_revision != NO_REVISION) {
        if (KEEPS(RULE_REWRITE_TO_SETTLE) &&
            attempt_is_due(membership, &membership->record_attempt, membership->revision))
            bid_alone(membership);
        return;
    }
    bool is_silent = is_primary_silent(membership);
    review_orphanhood(membership, is_silent);
    bool is_candidate = is_silent && has_all_writes(membership);
    membership->misses_primary = is_candidate || membership->is_orphaned;
    if (membership->misses_primary && find_objector(membership) != NULL) {
        membership->challenged_at_us = NEVER;
        return;
    }
    if (is_candidate && may_lead(membership)) {
        challenge(membership);
        return;
    }
    membership->challenged_at_us = NEVER;
    if (membership->is_orphaned)
        lead_if_furthest(membership);
    else if (membership->settings.is_leaving && membership_is_in_sync(membership) &&
             record_primary(&membership->record)->id != own_id(membership))
        leave_in_sync_set(membership);
    else if (is_silent)
        coordinator_answers(membership); /* in case the watch is behind */
}
