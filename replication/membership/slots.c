/* A primary's changes to the slots in its shard's record. One is under way at a time. */
#include "replication/membership/internal.h"

static const char *why_not_now(const struct membership *membership)
{
    const char *refusal = why_not_in_charge(membership);
    if (refusal == NULL &&
        (!membership_is_serving(membership) || membership->transfer.state == ORDER_PENDING ||
         membership->replication->handover.state != HANDOVER_NONE))
        return "The shard is busy with another change";
    return refusal;
}

static void propose_slots(struct membership *membership, const struct slot_set *slots,
                          uint64_t change_count, const struct coordinator_write *also)
{
    struct shard_record next = record_copy(&membership->record);
    next.slots = *slots;
    next.slot_change_count = change_count;
    membership->transfer =
        (struct slot_transfer){ORDER_PENDING, membership->record.slots, membership->revision};
    slot_set_remove(&membership->transfer.slots, slots);
    propose(membership, &next, membership->revision, also);
}

bool membership_reaches_coordinator(struct membership *membership)
{
    return coordinator_answers(membership);
}

const char *membership_give_slots(struct membership *membership, const struct slot_set *slots,
                                  const struct directory_entry *target)
{
    const char *refusal = why_not_now(membership);
    if (refusal != NULL)
        return refusal;
    if (!entry_is_sound(target) || target == own_entry(membership) ||
        target->record.cluster_id != membership->record.cluster_id)
        return "The target is not another shard of this cluster";
    struct slot_set strays = *slots;
    slot_set_remove(&strays, &membership->record.slots);
    if (!slot_set_is_empty(&strays) || slot_set_is_empty(slots))
        return "This shard does not have those slots";

    struct shard_record taker = target->record;
    struct buffer json = {0};
    struct buffer key = shard_key(target->name);
    slot_set_add(&taker.slots, slots);
    taker.slot_change_count++;
    record_encode(&taker, &json);
    struct slot_set kept = membership->record.slots;
    slot_set_remove(&kept, slots);
    propose_slots(membership, &kept, membership->record.slot_change_count + 1,
                  &(struct coordinator_write){buffer_slice(&key), target->revision,
                                              .value = buffer_slice(&json)});
    buffer_free(&key);
    buffer_free(&json);
    return NULL;
}

/* An outcome can show one half of a move before the watch shows the other. */
static bool knows_one_moment(const struct membership *membership)
{
    for (size_t i = 0; i < directory_count(membership->directory); i++) {
        if (entry_revision(directory_at(membership->directory, i)) > membership->watched_revision)
            return false;
    }
    return true;
}

/* Slots get their first owner only together with a write of the cluster's key. So those that had
 * none at the watch's revision have none for as long as that key stays. */
static const struct directory_entry *claim_slots(struct membership *membership,
                                                 const struct slot_set *all, uint64_t change_count)
{
    struct slot_set gained = *all;
    slot_set_remove(&gained, &membership->record.slots);
    if (why_not_now(membership) != NULL || !knows_one_moment(membership))
        return NULL;
    for (size_t i = 0; i < directory_count(membership->directory); i++) {
        const struct directory_entry *entry = directory_at(membership->directory, i);
        if (entry != own_entry(membership) && !entry->is_deleted &&
            slot_set_overlaps(&entry->record.slots, &gained))
            return entry;
    }
    char id[CLUSTER_ID_SIZE];
    struct coordinator_write guard =
        cluster_key_write(membership, membership->record.cluster_id, id);
    propose_slots(membership, all, change_count, &guard);
    return NULL;
}

const struct directory_entry *membership_take_slots(struct membership *membership,
                                                    const struct slot_set *slots)
{
    struct slot_set all = membership->record.slots;
    slot_set_add(&all, slots);
    return slot_set_equal(&all, &membership->record.slots)
               ? NULL
               : claim_slots(membership, &all, membership->record.slot_change_count + 1);
}

void membership_restore_slots(struct membership *membership, const struct slot_set *slots,
                              uint64_t change_count)
{
    claim_slots(membership, slots, change_count);
}

void membership_rewrite(struct membership *membership)
{
    if (why_not_now(membership) == NULL)
        propose_slots(membership, &membership->record.slots, membership->record.slot_change_count,
                      NULL);
}
