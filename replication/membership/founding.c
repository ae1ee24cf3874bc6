/* Records that follow from no other: a shard's first, and an operator's promotion. */
#include "replication/membership/internal.h"

/* A node with a copy of the data leaves the founding to the original for so long. */
#define ORIGINAL_WAIT_US (5 * US_PER_SECOND)
/* A coordinator may come back empty. In this time the shard's running nodes find it, and report. */
#define RETURN_WAIT_US (2 * US_PER_SECOND)

/* Takes the other shards' slots out of `slots`, and returns their cluster's id, or 0. */
static uint64_t look_at_other_shards(const struct membership *membership, struct slot_set *slots)
{
    uint64_t cluster_id = 0;
    for (size_t i = 0; i < directory_count(membership->directory); i++) {
        const struct directory_entry *entry = directory_at(membership->directory, i);
        if (entry == own_entry(membership) || !directory_entry_has_record(entry))
            continue;
        slot_set_remove(slots, &entry->record.slots);
        cluster_id = entry->record.cluster_id;
    }
    return cluster_id;
}

/* The cluster's key is written with it, so that of two shards that are founded at once, the second
 * knows of the first. One that `only_joins` brings neither an id nor slots. Nobody has to know of
 * it, so it only compares the key, and any number of them can be founded at once. */
static void bid_with_cluster_key(struct membership *membership, struct shard_record *record,
                                 bool only_joins)
{
    char id[CLUSTER_ID_SIZE];
    struct coordinator_write write = cluster_key_write(membership, record->cluster_id, id);
    if (only_joins)
        write.value = (struct slice){0};
    elections_bid(membership, record, entry_revision(own_entry(membership)), &write);
}

/* Founding */

static bool is_original(const struct membership *membership)
{
    const struct replication *replication = membership->replication;
    return !replication->replica || (has_data(membership) && replication->sources.count == 0);
}

const struct known_report *founding_awaited(const struct membership *membership)
{
    for (size_t i = 0; i < report_count(membership) && !is_original(membership); i++) {
        const struct known_report *known = other_report(membership, i);
        if (known != NULL && KEEPS(RULE_FOUNDER_KEEPS_DATA) &&
            (known->report.follows_outsider || known->report.is_fenced ||
             known->report.cluster_id != 0))
            return known;
    }
    return NULL;
}

static bool may_found(struct membership *membership)
{
    const struct replication *replication = membership->replication;
    if (replication_follows_primary(replication) || membership->founds_at_us == 0)
        membership->founds_at_us = now_us(membership) + ORIGINAL_WAIT_US;
    if (!replication->replica)
        return replication_serves_as_primary(replication) &&
               replication->handover.state == HANDOVER_NONE;
    if (replication->is_partial || replication->incoming.state != INCOMING_NONE ||
        membership->settings.is_leaving || founding_awaited(membership) != NULL)
        return false;
    if (is_original(membership))
        return true;
    if (has_data(membership) || !replication->leases.is_on)
        return is_due(membership, membership->founds_at_us);
    if (KEEPS(RULE_EMPTY_FOUNDER_WAITS) &&
        (membership->coordinator_trouble.len > 0 ||
         (membership->returned_at_us != 0 &&
          !is_due(membership, membership->returned_at_us + RETURN_WAIT_US))))
        return false;
    return membership->settings.priority > 0;
}

/* They may have later data, which the founder fetches before it serves. */
static void expect_nodes_with_data(struct membership *membership)
{
    struct buffer *expected = &membership->replication->recovery.expected;
    for (size_t i = 0; i < report_count(membership); i++) {
        const struct known_report *known = other_report(membership, i);
        struct address address;
        struct slice host;
        if (known == NULL || !known->report.has_data || known->report.is_stopping ||
            !member_name_split(slice_of(known->name), &host, &address.port))
            continue;
        address_set(&address, host, address.port);
        uint64_t hash = address_hash(&address);
        if (expected->len == 0 || memmem(expected->data, expected->len, &hash, sizeof hash) == NULL)
            *BUFFER_PUSH(expected, uint64_t) = hash;
    }
}

void founding_tick(struct membership *membership)
{
    if (!may_found(membership) || !attempt_is_due(membership, &membership->record_attempt, 0))
        return;
    struct shard_record record = record_led_alone(membership, &(struct shard_record){0});
    record.cluster_id = look_at_other_shards(membership, &record.slots);
    bool only_joins = record.cluster_id != 0;
    if (!only_joins) {
        record.slots = membership->host.slots_of_data(membership->host.context);
        record.cluster_id = replication_random_id(membership->replication);
    }
    if (membership->replication->replica)
        expect_nodes_with_data(membership);
    membership->bids_after_restart = true;
    bid_with_cluster_key(membership, &record, only_joins);
}

/* Promotion */

const char *membership_promote(struct membership *membership)
{
    const struct replication *replication = membership->replication;
    if (replication->is_partial || replication_is_replacing(replication))
        return "This node has only a part of a data set. Let it sync, or restart it to go back to "
               "its files";
    if (membership->has_snapshot && membership->name[0] == '\0')
        return "This node has no name: see the trouble in INFO coordination";
    membership->wants_promotion |= !membership->leads || membership->fence != FENCE_NONE ||
                                   find_objector(membership) != NULL ||
                                   replication_lacks_lease(replication);
    return NULL;
}

bool membership_cancel_promotion(struct membership *membership)
{
    membership->wants_promotion &= membership->bid_revision != NO_REVISION;
    if (!membership->wants_promotion)
        membership->challenged_at_us = NEVER;
    return !membership->wants_promotion;
}

/* Later than any that a node may have seen, so that those that are fenced know it for new. */
static uint64_t last_epoch(const struct membership *membership)
{
    uint64_t epoch = MAX(membership->record.epoch, data_term(membership).epoch);
    for (size_t i = 0; i < report_count(membership); i++) {
        const struct known_report *known = other_report(membership, i);
        epoch = MAX(epoch, known != NULL ? known->report.epoch : 0);
    }
    return epoch;
}

static struct shard_record record_after_loss(struct membership *membership)
{
    struct shard_record record = record_led_alone(membership, &membership->record);
    if (!membership_has_joined(membership)) {
        record.slots = membership->host.slots_of_data(membership->host.context);
        record.cluster_id = data_term(membership).cluster_id;
    }
    for (size_t i = 0; i < report_count(membership) && record.cluster_id == 0; i++) {
        const struct known_report *known = other_report(membership, i);
        record.cluster_id = known != NULL ? known->report.cluster_id : 0;
    }
    uint64_t others_id = look_at_other_shards(membership, &record.slots);
    if (others_id != 0)
        record.cluster_id = others_id;
    if (record.cluster_id == 0)
        record.cluster_id = replication_random_id(membership->replication);
    return record;
}

void promotion_tick(struct membership *membership)
{
    const struct directory_entry *entry = own_entry(membership);
    if (membership->replication->is_partial && membership_cancel_promotion(membership))
        return;
    /* Only then does it stop granting leases. */
    if (!coordinator_answers(membership))
        return;
    membership->challenged_at_us = MIN(membership->challenged_at_us, now_us(membership));
    if (!is_due(membership, membership->replication->leases.granted_until_us) ||
        !attempt_is_due(membership, &membership->record_attempt, entry_revision(entry)))
        return;
    struct shard_record record = entry_is_sound(entry)
                                     ? record_led_alone(membership, &entry->record)
                                     : record_after_loss(membership);
    /* The keys are where the moves since that older record have put them. */
    if (membership->fence == FENCE_WENT_BACK && membership_has_joined(membership)) {
        record.slots = membership->record.slots;
        record.slot_change_count = membership->record.slot_change_count;
    }
    record.promoted_epoch = record.epoch = MAX(record.epoch, last_epoch(membership) + 1);
    membership->has_name = true;
    membership->bids_after_restart = membership->bids_as_stand_in = false;
    if (membership->bid_revision == NO_REVISION)
        replication_log(membership->replication, true,
                        "An operator promotes this node. Writes that it lacks will be lost");
    if (entry_is_sound(entry))
        elections_bid(membership, &record, entry->revision, NULL);
    else
        bid_with_cluster_key(membership, &record, false);
}
