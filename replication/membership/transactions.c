/* Sends transactions, and takes in what the coordinator says. That may come in the middle of a
 * script, so it is only noted here, and acted on by the next tick. */
#include "replication/membership/internal.h"

#include <inttypes.h>
#include <stdio.h>

#define ANSWER_WAIT_US (500 * US_PER_MS)
#define REPEAT_US (50 * US_PER_MS)
#define ANSWER_LIFE_US (200 * US_PER_MS)

struct buffer shard_key(const char *shard)
{
    struct buffer key = {0};
    buffer_printf(&key, SHARD_KEY_PREFIX "%s", shard);
    return key;
}

struct buffer report_key(const struct membership *membership, const char *name)
{
    struct buffer key = {0};
    buffer_printf(&key, REPORT_KEY_PREFIX "%s/%s", membership->settings.shard, name);
    return key;
}

struct coordinator_write cluster_key_write(const struct membership *membership, uint64_t cluster_id,
                                           char room[CLUSTER_ID_SIZE])
{
    snprintf(room, CLUSTER_ID_SIZE, "%016" PRIx64, cluster_id);
    return (struct coordinator_write){SLICE(CLUSTER_KEY), membership->cluster_key_revision,
                                      .value = slice_of(room)};
}

/* Sending */

bool attempt_is_due(struct membership *membership, const struct transaction_attempt *attempt,
                    int64_t revision)
{
    return attempt->revision != revision || is_due(membership, attempt->repeat_at_us);
}

/* Takes the key and the value. */
static void send(struct membership *membership, struct transaction_attempt *attempt,
                 struct buffer key, int64_t revision, struct buffer value,
                 const struct coordinator_write *also)
{
    const struct coordinator *coordinator = membership->host.coordinator;
    struct coordinator_write writes[2] = {
        {buffer_slice(&key), revision, .value = {value.data, value.len}}};
    if (also != NULL)
        writes[1] = *also;
    *attempt = (struct transaction_attempt){++membership->transaction_count, revision,
                                            .repeat_at_us = now_us(membership) + ANSWER_WAIT_US};
    is_due(membership, attempt->repeat_at_us);
    coordinator->transact(coordinator->context, attempt->id, writes, also != NULL ? 2 : 1);
    buffer_free(&key);
    buffer_free(&value);
}

bool coordinator_answers(struct membership *membership)
{
    if (!is_due(membership, membership->answered_at_us + ANSWER_LIFE_US))
        return true;
    if (attempt_is_due(membership, &membership->read_attempt, membership->revision))
        send(membership, &membership->read_attempt, shard_key(membership->settings.shard),
             membership->revision, (struct buffer){0}, NULL);
    return false;
}

void propose(struct membership *membership, struct shard_record *record, int64_t revision,
             const struct coordinator_write *also)
{
    struct buffer json = {0};
    record_encode(record, &json);
    record_free(record);
    send(membership, &membership->record_attempt, shard_key(membership->settings.shard), revision,
         json, also);
}

void send_report(struct membership *membership, const struct member_report *report,
                 int64_t revision)
{
    struct buffer json = {0};
    report_encode(report, &json);
    send(membership, &membership->report_attempt, report_key(membership, membership->name),
         revision, json, NULL);
}

/* Receiving */

/* Only from the watch, so that whoever knows this key also knows the records written with it. */
static void take_cluster_key(struct membership *membership, const struct coordinator_entry *entry)
{
    membership->watched_revision = MAX(membership->watched_revision, entry->revision);
    if (slice_equal(entry->key, SLICE(CLUSTER_KEY)))
        membership->cluster_key_revision = entry->is_deleted ? 0 : entry->revision;
}

static void take_watched(struct membership *membership, const struct coordinator_entry *entries,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (entry_is_report(&entries[i]))
            reports_take(membership, &entries[i]);
        else
            take_cluster_key(membership, &entries[i]);
    }
}

static void take_name(struct membership *membership, struct slice local_host)
{
    struct slice host = slice_of(membership->settings.host);
    int port = membership->replication->settings.announced_port;
    if (host.len == 0)
        host = local_host;
    if (host.len == 0 || !frame_host_is_valid(host) || port == 0)
        return;
    address_set(&membership->address, host, port);
    snprintf(membership->name, sizeof membership->name, "%.*s:%d", SLICE_FORMAT(host), port);
    membership->replication->leases.name = &membership->address;
}

static void on_snapshot(void *context, const struct coordinator_entry *entries, size_t count,
                        struct slice local_host)
{
    struct membership *membership = context;
    if (membership->name[0] == '\0')
        take_name(membership, local_host);
    membership->has_snapshot = true;
    membership->reports.len = 0;
    membership->cluster_key_revision = membership->watched_revision = 0;
    directory_take_snapshot(membership->directory, entries, count);
    take_watched(membership, entries, count);
}

static void on_changes(void *context, const struct coordinator_entry *entries, size_t count)
{
    struct membership *membership = context;
    directory_take_changes(membership->directory, entries, count);
    take_watched(membership, entries, count);
}

/* A snapshot may be older than an outcome that came before it, but an answer is never older than
 * its question. */
static void check_for_loss(struct membership *membership, const struct transaction_attempt *attempt,
                           const struct coordinator_entry *entries, size_t count)
{
    struct buffer key = shard_key(membership->settings.shard);
    int64_t revision = 0;
    for (size_t i = 0; i < count; i++) {
        if (slice_equal(entries[i].key, buffer_slice(&key)))
            revision = entries[i].revision;
    }
    buffer_free(&key);
    if (attempt->revision != membership->revision)
        return;
    membership->is_doubted = false;
    if (revision < attempt->revision)
        membership->loss = revision == 0 ? FENCE_VANISHED : FENCE_WENT_BACK;
}

static void on_outcome(void *context, uint64_t id, enum transaction_outcome outcome,
                       const struct coordinator_entry *entries, size_t count)
{
    struct membership *membership = context;
    bool is_unknown = outcome == TRANSACTION_UNKNOWN;
    membership->answered_at_us = is_unknown ? -ANSWER_LIFE_US : now_us(membership);
    directory_take_changes(membership->directory, entries, count);
    for (size_t i = 0; i < count; i++)
        reports_take(membership, &entries[i]);
    struct transaction_attempt *attempts[] = {
        &membership->record_attempt, &membership->read_attempt, &membership->report_attempt};
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        if (attempts[i]->id != id)
            continue;
        attempts[i]->repeat_at_us = now_us(membership) + REPEAT_US;
        attempts[i]->is_unknown = is_unknown;
        if (!is_unknown && attempts[i] != &membership->report_attempt)
            check_for_loss(membership, attempts[i], entries, count);
    }
}

static void on_trouble(void *context, const char *trouble)
{
    struct membership *membership = context;
    if (membership->coordinator_trouble.len > 0)
        membership->returned_at_us = now_us(membership);
    membership->coordinator_trouble.len = 0;
    buffer_append(&membership->coordinator_trouble, slice_of(trouble));
}

struct coordinator_listener transactions_listener(struct membership *membership)
{
    membership->answered_at_us = -ANSWER_LIFE_US;
    return (struct coordinator_listener){membership, on_snapshot, on_changes, on_outcome,
                                         on_trouble};
}
