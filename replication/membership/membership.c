#include "replication/membership/internal.h"

void membership_init(struct membership *membership, struct replication *replication,
                     struct directory *directory, struct membership_host host, bool is_starting)
{
    *membership = (struct membership){
        .host = host,
        .replication = replication,
        .directory = directory,
        .challenged_at_us = NEVER,
        .bid_revision = NO_REVISION,
    };
    membership->listener = transactions_listener(membership);
    if (is_starting) {
        replication->leases.is_on = true;
        replication_stand_by(replication);
    }
}

void membership_free(struct membership *membership)
{
    buffer_free(&membership->coordinator_trouble);
    buffer_free(&membership->reports);
    buffer_free(&membership->leader.followers);
    record_free(&membership->record);
}

/* What the others sent while this node stood still is in its sockets, and they have had nothing
 * from it to answer. */
static void note_own_stall(struct membership *membership)
{
    int64_t half_us = membership->settings.failover_after_us / 2;
    if (now_us(membership) - membership->ticked_at_us > half_us && KEEPS(RULE_DRAIN_FIRST))
        membership->patient_until_us = now_us(membership) + half_us;
    membership->ticked_at_us = now_us(membership);
    membership->wake_at_us = now_us(membership) + half_us / 2;
}

static void take_part(struct membership *membership)
{
    reports_check_name(membership);
    records_review(membership);
    if (membership->is_doubted)
        coordinator_answers(membership);
    if (membership->leads)
        leader_tick(membership);
    bool may_bid = !membership->leads && membership->fence == FENCE_NONE && membership->has_name;
    if (membership->wants_promotion)
        promotion_tick(membership);
    else if (may_bid && membership_has_joined(membership))
        elections_tick(membership);
    else if (membership->fence == FENCE_NONE && membership->has_name &&
             !membership_has_joined(membership))
        founding_tick(membership);
    reports_keep_current(membership);
}

void membership_tick(struct membership *membership)
{
    const struct membership_settings *settings = &membership->settings;
    struct replication *replication = membership->replication;
    struct leases *leases = &replication->leases;
    /* Files of Redis's have no position, and so were not known to be whole. */
    if (membership->ticked_at_us == 0 && leases->is_on)
        replication->whole |= history_has_writes(&replication->history);
    leases->length_us = settings->failover_after_us;
    leases->priority = settings->disk_has_failed ? 0 : settings->priority;
    leases->is_leaving = settings->is_leaving;
    replication_seal(replication);
    note_own_stall(membership);
    if (membership->name[0] != '\0')
        take_part(membership);
    bool has_bid = membership->bid_revision != NO_REVISION;
    leases->abstains = has_bid && membership_has_joined(membership) && !membership->leads &&
                       KEEPS(RULE_BIDDER_ABSTAINS);
    leases->grants = has_bid ? !KEEPS(RULE_BIDDER_ABSTAINS) : membership->challenged_at_us == NEVER;
}

bool membership_is_in_sync(const struct membership *membership)
{
    const struct shard_member *member =
        record_find_member(&membership->record, slice_of(membership->name));
    return member != NULL && member->is_in_sync && member->id == own_id(membership);
}

bool membership_has_left(const struct membership *membership)
{
    if (membership->replication->handover.state != HANDOVER_NONE)
        return false;
    if (!membership->has_name || membership->fence != FENCE_NONE ||
        membership->coordinator_trouble.len > 0)
        return true;
    return (membership->leads ? !switchover_is_likely(membership)
                              : !membership_is_in_sync(membership)) &&
           report_is_current(membership);
}

/* Orders to a primary */

const char *why_not_in_charge(const struct membership *membership)
{
    if (!membership->leads)
        return "This node is not the shard's primary";
    if (membership->fence != FENCE_NONE || find_objector(membership) != NULL)
        return "The shard's record cannot be changed: see the trouble in INFO coordination";
    return membership->coordinator_trouble.len > 0 ? "The coordinator cannot be reached" : NULL;
}

const char *membership_forget(struct membership *membership, struct slice name)
{
    const struct shard_member *member = record_find_member(&membership->record, name);
    const struct known_report *known = find_report(membership, name);
    const char *refusal = why_not_in_charge(membership);
    if (refusal != NULL)
        return refusal;
    bool has_report = known != NULL && known->report.id != 0;
    if (member == NULL && !has_report)
        return "The shard has no member of that name";
    bool is_running = slice_equal(name, slice_of(membership->name));
    const struct link *link =
        primary_find_stream(membership->replication, has_report ? known->report.id : member->id);
    is_running |= link != NULL &&
                  now_us(membership) - link->heard_at_us < membership->settings.failover_after_us;
    if (is_running)
        return "That member is running, and would join again. Stop it first";
    if (membership->leader.forgotten[0] != '\0')
        return "Another member is being removed";
    slice_copy_to(membership->leader.forgotten, name);
    return NULL;
}
