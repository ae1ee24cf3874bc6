#include "replication/membership/retirement.h"

#include "replication/membership/internal.h"

/* A report that stayed would keep a later shard of this name from being founded. */
static void delete_keys(struct membership *membership, const struct directory_entry *entry)
{
    struct buffer keys[1 + MEMBERS_MAX] = {shard_key(entry->name)};
    struct coordinator_write writes[1 + MEMBERS_MAX];
    size_t count = 1 + record_member_count(&entry->record);
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buffer_printf(&keys[i], REPORT_KEY_PREFIX "%s/%s", entry->name,
                          record_members(&entry->record)[i - 1].name);
        writes[i] = (struct coordinator_write){
            buffer_slice(&keys[i]), i > 0 ? ANY_REVISION : entry->revision, .deletes = true};
    }
    const struct coordinator *coordinator = membership->host.coordinator;
    coordinator->transact(coordinator->context, ++membership->transaction_count, writes, count);
    for (size_t i = 0; i < count; i++)
        buffer_free(&keys[i]);
}

const char *membership_forget_shard(struct membership *membership, struct slice name)
{
    const struct directory_entry *entry = directory_find(membership->directory, name);
    if (entry == NULL || !directory_entry_has_record(entry))
        return "There is no shard of that name";
    if (entry == own_entry(membership))
        return "That is this node's own shard. Stop its nodes, and ask a node of another";
    if (entry->fault.len > 0)
        return "That shard's record cannot be read, so it may have slots";
    if (!slot_set_is_empty(&entry->record.slots))
        return "That shard has slots. Drain it first";
    if (membership->coordinator_trouble.len > 0)
        return "The coordinator cannot be reached";
    delete_keys(membership, entry);
    return NULL;
}
