/* Judges each new state of the shard's record, and takes the role that it gives. */
#include "replication/membership/internal.h"

#include <inttypes.h>

bool record_put_member(struct shard_record *record, const char *name, uint64_t id)
{
    struct shard_member *member = record_find_member(record, slice_of(name));
    if (member == NULL && record_member_count(record) == MEMBERS_MAX)
        return false;
    if (member == NULL)
        member = BUFFER_PUSH(&record->members, struct shard_member);
    *member = (struct shard_member){.id = id, .is_in_sync = true};
    slice_copy_to(member->name, slice_of(name));
    return true;
}

struct shard_record record_led_alone(const struct membership *membership,
                                     const struct shard_record *record)
{
    struct shard_record next = record_copy(record);
    for (size_t i = 0; i < record_member_count(&next) && KEEPS(RULE_BIDS_ALONE); i++)
        record_members(&next)[i].is_in_sync = false;
    while (!record_put_member(&next, membership->name, own_id(membership)))
        next.members.len -= sizeof(struct shard_member);
    next.primary =
        (size_t)(record_find_member(&next, slice_of(membership->name)) - record_members(&next));
    next.epoch++;
    return next;
}

/* Roles */

static void follow(struct membership *membership, bool has_handed_over)
{
    struct replication *replication = membership->replication;
    const struct shard_member *primary = record_primary(&membership->record);
    struct address address;
    struct slice host;
    member_name_split(slice_of(primary->name), &host, &address.port);
    address_set(&address, host, address.port);
    if (strcmp(primary->name, membership->name) == 0)
        replication_stand_by(replication);
    else if (has_handed_over)
        replication_follow_successor(replication, &address);
    else
        replication_follow(replication, &address);
}

static void begin_epoch(struct membership *membership, bool is_first)
{
    struct leases *leases = &membership->replication->leases;
    const struct shard_record *record = &membership->record;
    const struct shard_member *primary = record_primary(record);
    bool is_named = primary->id == own_id(membership);
    bool has_handed_over = membership->leads && membership->leader.handed_revision != NO_REVISION;
    leases->lost_its_primary =
        !membership->leads && now_us(membership) - leases->heard_at_us > leases->length_us / 2;
    leases->is_on = true;
    leases->cluster_id = record->cluster_id;
    leases->epoch = record->epoch;
    leases->primary_id = primary->id;
    leases->heard_at_us = leases->served_at_us = now_us(membership);
    leases->primary_serves = false;
    membership->replication->upstream.refusal[0] = '\0';
    membership->challenged_at_us = NEVER;
    membership->misses_primary = membership->is_orphaned = false;
    membership->failover_count += !is_first;
    replication_log(membership->replication, false, "Epoch %" PRIu64 " of shard %s: %s leads",
                    record->epoch, membership->settings.shard,
                    is_named ? "this node" : primary->name);
    /* A successor may have lost its data since it was chosen. The others then take over. */
    if (is_named && !membership->replication->is_partial) {
        leader_begin(membership, membership->bids_after_restart);
        return;
    }
    if (membership->leads)
        leader_end(membership);
    follow(membership, has_handed_over);
}

static void settle_transfer(struct membership *membership)
{
    struct slot_transfer *transfer = &membership->transfer;
    if (transfer->state != ORDER_PENDING || membership->revision == transfer->revision)
        return;
    struct slot_set gone = transfer->slots;
    slot_set_remove(&gone, &membership->record.slots);
    transfer->state = slot_set_count(&gone) > 0 ? ORDER_DONE : ORDER_FAILED;
}

static void accept(struct membership *membership, const struct directory_entry *entry)
{
    bool is_first = !membership_has_joined(membership);
    bool is_new_epoch = is_first || entry->record.epoch != membership->record.epoch ||
                        entry->record.cluster_id != membership->record.cluster_id;
    if (membership->fence != FENCE_NONE)
        replication_log(membership->replication, true, "The shard's record can be used again");
    record_free(&membership->record);
    membership->record = record_copy(&entry->record);
    membership->revision = entry->revision;
    membership->fence = membership->loss = FENCE_NONE;
    membership->is_doubted = false;
    membership->bid_revision = NO_REVISION;
    membership->replication->leases.is_stranger =
        has_data(membership) &&
        record_find_member(&membership->record, slice_of(membership->name)) == NULL;
    settle_transfer(membership);
    if (is_new_epoch)
        begin_epoch(membership, is_first);
    else if (membership->leads)
        leader_take_record(membership);
    membership->bids_after_restart = membership->bids_as_stand_in = false;
}

/* Fences */

void records_fence(struct membership *membership, enum fence fence)
{
    if (membership->fence == fence || membership->fence == FENCE_NAME_TAKEN)
        return;
    if (!KEEPS(RULE_LOST_RECORD_FENCES) && fence == FENCE_VANISHED) {
        record_free(&membership->record);
        return;
    }
    membership->fence = fence;
    membership->challenged_at_us = NEVER;
    membership->misses_primary = false;
    /* The revision that these compared is gone. */
    if (!membership->wants_promotion)
        membership->bid_revision = NO_REVISION;
    if (membership->leads)
        switchover_call_off(membership);
    if (fence == FENCE_NAME_TAKEN && membership_has_joined(membership) && !membership->leads)
        replication_stand_by(membership->replication);
}

static bool has_same_members(const struct shard_record *a, const struct shard_record *b)
{
    for (size_t i = 0; i < record_member_count(a) && a->members.len == b->members.len; i++) {
        const struct shard_member *member = &record_members(a)[i];
        if (member->id != record_members(b)[i].id ||
            member->is_in_sync != record_members(b)[i].is_in_sync)
            return false;
    }
    return a->members.len == b->members.len && a->epoch == b->epoch && a->primary == b->primary;
}

/* What is wrong with the entry, for a node that has seen that epoch of that cluster. */
static enum fence judge(const struct directory_entry *entry, uint64_t cluster_id, uint64_t epoch)
{
    if (entry == NULL || entry->is_deleted)
        return cluster_id != 0 ? FENCE_VANISHED : FENCE_NONE;
    if (!entry_is_sound(entry))
        return FENCE_MALFORMED;
    if (cluster_id != 0 && entry->record.cluster_id != cluster_id)
        return FENCE_FOREIGN;
    return entry->record.epoch < epoch && KEEPS(RULE_LOST_RECORD_FENCES) ? FENCE_WENT_BACK
                                                                         : FENCE_NONE;
}

/* Its data says which cluster it belongs to, and how far that had come. */
static void review_before_joining(struct membership *membership,
                                  const struct directory_entry *entry)
{
    struct term term = data_term(membership);
    enum fence fence = judge(entry, term.cluster_id, term.epoch);
    if (!KEEPS(RULE_LOST_RECORD_FENCES) && fence == FENCE_VANISHED)
        fence = FENCE_NONE;
    if (fence != FENCE_NONE)
        records_fence(membership, fence);
    else if (entry_is_sound(entry) && membership->has_name)
        accept(membership, entry);
    else
        membership->fence = FENCE_NONE;
}

static bool is_promotion(const struct membership *membership, const struct directory_entry *entry)
{
    if (!entry_is_sound(entry))
        return false;
    const struct shard_record *record = &entry->record;
    bool is_later = record->promoted_epoch > membership->record.epoch;
    if (record->cluster_id == membership->record.cluster_id)
        return is_later;
    /* A member that is promoted over another cluster's record goes on under that cluster's id. */
    return (record->promoted_epoch != 0 && data_term(membership).cluster_id == 0) ||
           (is_later && record_find_member(&membership->record,
                                           slice_of(record_primary(record)->name)) != NULL);
}

static void review_news(struct membership *membership, const struct directory_entry *entry)
{
    const struct shard_record *known = &membership->record;
    enum fence fence = judge(entry, known->cluster_id, known->epoch);
    if (fence == FENCE_NONE && entry->record.epoch == known->epoch &&
        record_primary(&entry->record)->id != record_primary(known)->id)
        fence = FENCE_WENT_BACK;
    if (fence != FENCE_NONE)
        records_fence(membership, fence);
    else if (membership->fence == FENCE_NONE || has_same_members(&entry->record, known))
        accept(membership, entry);
}

static bool is_own_promotion(const struct membership *membership,
                             const struct directory_entry *entry)
{
    return entry_is_sound(entry) && record_primary(&entry->record)->id == own_id(membership) &&
           entry->record.promoted_epoch == entry->record.epoch &&
           entry->record.epoch > membership->record.epoch;
}

void records_review(struct membership *membership)
{
    if (membership->loss != FENCE_NONE && membership->fence == FENCE_NONE)
        records_fence(membership, membership->loss);
    membership->loss = FENCE_NONE;
    if (membership_has_joined(membership) &&
        membership->directory_change_count == membership->directory->change_count)
        return;
    membership->directory_change_count = membership->directory->change_count;
    const struct directory_entry *entry = own_entry(membership);
    if (is_own_promotion(membership, entry)) {
        membership->wants_promotion = false;
        accept(membership, entry);
        membership->replication->recovery.open = false;
    } else if (membership->fence == FENCE_NAME_TAKEN) {
        return;
    } else if (!membership_has_joined(membership)) {
        review_before_joining(membership, entry);
    } else if (is_promotion(membership, entry)) {
        accept(membership, entry);
    } else if (entry->revision > membership->revision) {
        review_news(membership, entry);
    } else if (entry->revision < membership->revision) {
        membership->is_doubted = membership->fence == FENCE_NONE;
    }
}
