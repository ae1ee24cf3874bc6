/* A member's state, in words for an operator. */
#include "replication/membership/internal.h"

#include <inttypes.h>

#define TWIN_MEMORY_US (60 * US_PER_SECOND)
#define PROMOTE_ADVICE \
    "This node changes nothing until lapse-ctl promote is run on the node with the best data"

bool membership_is_serving(const struct membership *membership)
{
    return membership->leads && replication_serves_as_primary(membership->replication);
}

const char *membership_state(const struct membership *membership)
{
    if (membership->fence != FENCE_NONE)
        return "fenced";
    if (!membership_has_joined(membership))
        return "joining";
    if (membership->leads)
        return "leading";
    if (membership->bid_revision != NO_REVISION || membership->challenged_at_us != NEVER)
        return "bidding";
    if (membership->misses_primary || membership->replication->upstream.address.port == 0)
        return "waiting";
    return replication_follows_primary(membership->replication) ? "following" : "joining";
}

static void describe_fence(const struct membership *membership, struct buffer *text)
{
    const struct directory_entry *entry = own_entry(membership);
    const char *shard = membership->settings.shard;
    switch (membership->fence) {
    case FENCE_VANISHED:
        buffer_printf(text,
                      "The record of shard %s has vanished from the coordinator. " PROMOTE_ADVICE,
                      shard);
        break;
    case FENCE_WENT_BACK:
        buffer_printf(text,
                      "The record of shard %s has gone back to an earlier state. " PROMOTE_ADVICE,
                      shard);
        break;
    case FENCE_MALFORMED:
        buffer_printf(text,
                      "The record of shard %s is malformed: %.*s. Check coordinator-prefix, put "
                      "the record back, or run lapse-ctl promote",
                      shard, SLICE_FORMAT(buffer_slice(&entry->fault)));
        break;
    case FENCE_FOREIGN:
        buffer_printf(text,
                      "The record of shard %s is foreign: it is of another cluster, %016" PRIx64
                      ", than this node's data, which is kept. Check coordinator and "
                      "coordinator-prefix",
                      shard, entry->record.cluster_id);
        break;
    default:
        buffer_printf(text,
                      "Another running node has the same name, %s, so this one stays out. Give "
                      "each its own port, bind or replica-announce-ip, and restart this one",
                      membership->name);
    }
}

static void describe_founding(const struct membership *membership, struct buffer *text)
{
    const struct known_report *awaited = founding_awaited(membership);
    const struct replication *replication = membership->replication;
    if (!membership->has_name || entry_is_sound(own_entry(membership)) ||
        membership->bid_revision != NO_REVISION)
        return;
    buffer_printf(text, "Shard %s has no record yet, and ", membership->settings.shard);
    if (replication_follows_primary(replication))
        buffer_printf(text, "this node follows %s:%d, which is to found it: set coordinator there",
                      ADDRESS_FORMAT(replication->upstream.address));
    else if (awaited != NULL && awaited->report.follows_outsider)
        buffer_printf(text, "%s follows a primary that is to found it: set coordinator there",
                      awaited->name);
    else if (awaited != NULL)
        buffer_printf(text, "%s has data from an earlier one: run lapse-ctl promote",
                      awaited->name);
    else
        buffer_printf(text, "this node waits for one that may be better fit to found it");
}

static void describe_orphans(const struct membership *membership, struct buffer *text)
{
    const struct shard_record *record = &membership->record;
    size_t count = 0;
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        if (final_report_of(membership, member) == NULL &&
            strcmp(member->name, membership->name) != 0)
            buffer_printf(text, "%s%s",
                          count++ == 0 ? "Every in-sync node has restarted, so the shard waits for "
                                       : ", ",
                          member->name);
    }
    if (count > 0)
        buffer_printf(text, ". If a member will not come back, run lapse-ctl promote");
}

static void describe_primary(const struct membership *membership, struct buffer *text)
{
    int64_t silent_since_us = now_us(membership) - membership->settings.failover_after_us;
    for (size_t i = 0; i < follower_count(membership) && text->len == 0; i++) {
        if (followers_of(membership)[i].heard_at_us <= silent_since_us &&
            now_us(membership) >= membership->patient_until_us &&
            replication_lacks_lease(membership->replication))
            buffer_printf(text, "This primary does not serve, since it has no lease from %s",
                          followers_of(membership)[i].name);
    }
    const struct leases *leases = &membership->replication->leases;
    if (text->len == 0 && leases->lacks_replicas && !leases->awaits_replicas)
        buffer_printf(text, "Writes are refused: fewer replicas are in sync than "
                            "min-replicas-to-write asks for");
}

static void describe_replica(const struct membership *membership, struct buffer *text)
{
    const struct replication *replication = membership->replication;
    const char *primary = record_primary(&membership->record)->name;
    if (all_in_sync_have_restarted(membership))
        describe_orphans(membership, text);
    else if (replication->upstream.refusal[0] != '\0')
        buffer_printf(text, "Cannot sync from the primary %s: %s", primary,
                      replication->upstream.refusal);
    else if (now_us(membership) - replication->leases.heard_at_us >=
             membership->settings.failover_after_us)
        buffer_printf(text, "The primary %s is silent, or does not serve%s", primary,
                      !membership_is_in_sync(membership)
                          ? ", and only an in-sync node can replace it"
                      : membership->settings.priority == 0
                          ? ", and replica-priority 0 keeps this node from replacing it"
                          : "");
}

static void add_cause(struct buffer *text, size_t start, struct slice cause)
{
    if (cause.len > 0 && text->len > start)
        buffer_append(text, SLICE("; "));
    buffer_append(text, cause);
}

void membership_describe_trouble(const struct membership *membership, struct buffer *text)
{
    size_t start = text->len;
    struct buffer own = {0};
    if (membership->has_snapshot && membership->name[0] == '\0')
        buffer_printf(&own, "This node has no address at which the others could reach it. Set "
                            "port, and replica-announce-ip, and restart it");
    else if (membership->fence != FENCE_NONE)
        describe_fence(membership, &own);
    else if (!membership_has_joined(membership))
        describe_founding(membership, &own);
    else if (find_objector(membership) != NULL)
        buffer_printf(&own, "The record of shard %s has gone back, says %s. " PROMOTE_ADVICE,
                      membership->settings.shard, find_objector(membership)->name);
    else if (membership->leads)
        describe_primary(membership, &own);
    else
        describe_replica(membership, &own);
    add_cause(text, start, buffer_slice(&membership->coordinator_trouble));
    add_cause(text, start, buffer_slice(&own));
    buffer_free(&own);
    if (membership->fence != FENCE_NAME_TAKEN && membership->twin_seen_at_us != 0 &&
        now_us(membership) - membership->twin_seen_at_us < TWIN_MEMORY_US)
        add_cause(text, start,
                  SLICE("Another node has tried to join with the same name as this one"));
}
