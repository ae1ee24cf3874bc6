#include "node/engine/replies/disk_waits.h"

#include "proto/memory.h"

#define ERR_UNBLOCKED \
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"
#define STATUS_SAVE_SCHEDULED "Background saving scheduled"

struct disk_wait {
    struct wait wait;
    LIST_ENTRY(disk_wait) in_all;
    struct confirmations *confirmations;
    bool for_snapshot;
    bool only_for_start;
    bool local;
    size_t replicas;
    uint64_t offset;
};

static bool is_synced_here(const struct disk_wait *waiter)
{
    uint64_t synced_offset;
    return journal_synced_offset(&waiter->confirmations->persistence->journal, &synced_offset) &&
           synced_offset >= waiter->offset;
}

/* Replies and returns true if enough logs have the writes, or if it is the last chance. */
static bool answer_for_logs(const struct disk_wait *waiter, struct reply *reply, bool last)
{
    bool here = is_synced_here(waiter);
    size_t replicas =
        replication_count_synced(&waiter->confirmations->sync->replication, waiter->offset);
    if (!last && ((waiter->local && !here) || replicas < waiter->replicas))
        return false;
    reply_array(reply, 2);
    reply_integer(reply, here);
    reply_integer(reply, (int64_t)replicas);
    return true;
}

static bool answer_for_snapshot(const struct disk_wait *waiter, struct reply *reply,
                                enum saver_outcome outcome)
{
    const struct persistence *persistence = waiter->confirmations->persistence;
    if (waiter->only_for_start) {
        const struct rdb_file *file = persistence->snapshots.file;
        reply_status(reply, file != NULL && file->phase == RDB_FILE_WAITING
                                ? STATUS_SAVE_SCHEDULED
                                : "Background saving started");
        return true;
    }
    if (outcome == SAVER_DONE)
        reply_ok(reply);
    else if (outcome == SAVER_FAILED)
        reply_errorf(reply, "ERR %s", persistence->snapshots.saver.cause.data);
    return outcome != SAVER_NO_NEWS;
}

static void forget(struct wait *wait, struct client *client)
{
    (void)client;
    struct disk_wait *waiter = CONTAINER_OF(wait, struct disk_wait, wait);
    LIST_REMOVE(waiter, in_all);
    free(waiter);
}

static void on_timeout(struct wait *wait, struct client *client)
{
    const struct disk_wait *waiter = CONTAINER_OF(wait, struct disk_wait, wait);
    if (waiter->for_snapshot)
        reply_error(&client->reply, "UNBLOCKED The snapshot is not done yet");
    else
        answer_for_logs(waiter, &client->reply, true);
    forget(wait, client);
}

static void begin(const struct disk_wait *model, struct client *client, int64_t timeout_ms)
{
    struct disk_wait *waiter = memory_allocate(sizeof *waiter);
    *waiter = *model;
    waiter->wait = (struct wait){.on_timeout = on_timeout, .on_cancel = forget};
    LIST_INSERT_HEAD(&waiter->confirmations->disk_waits, waiter, in_all);
    wait_begin(client, &waiter->wait, timeout_ms);
}

void wait_for_snapshot(struct confirmations *confirmations, struct call *call)
{
    begin(&(struct disk_wait){.confirmations = confirmations, .for_snapshot = true}, call->client,
          NO_TIMEOUT);
}

void wait_for_snapshot_start(struct confirmations *confirmations, struct call *call)
{
    struct disk_wait waiter = {
        .confirmations = confirmations, .for_snapshot = true, .only_for_start = true};
    if (call_may_wait(call))
        begin(&waiter, call->client, NO_TIMEOUT);
    else
        reply_status(call->reply, STATUS_SAVE_SCHEDULED);
}

void wait_for_logs(struct confirmations *confirmations, struct call *call, bool local,
                   size_t replicas, int64_t timeout_ms)
{
    struct disk_wait waiter = {
        .confirmations = confirmations,
        .local = local,
        .replicas = replicas,
        .offset = confirmations_awaited_offset(confirmations, call),
    };
    if (!answer_for_logs(&waiter, call->reply, !call_may_wait(call)))
        begin(&waiter, call->client, timeout_ms);
}

void disk_waits_review(struct confirmations *confirmations, enum saver_outcome snapshot)
{
    const struct persistence *persistence = confirmations->persistence;
    const struct replication *replication = &confirmations->sync->replication;
    bool is_demoted = replication->replica && !replication_delays_writes(replication);
    for (struct disk_wait *each = LIST_FIRST(&confirmations->disk_waits), *next; each;
         each = next) {
        next = LIST_NEXT(each, in_all);
        struct client *client = each->wait.client;
        size_t mark = client->reply.bytes.len;
        if (each->for_snapshot && !replication->whole) {
            wait_interrupt(client, ERR_NO_WHOLE_COPY);
        } else if (!each->for_snapshot && is_demoted) {
            wait_interrupt(client, ERR_UNBLOCKED);
        } else if (each->local && !persistence->config->appendonly) {
            wait_interrupt(client, ERR_NO_LOCAL_LOG);
        } else if (each->for_snapshot ? answer_for_snapshot(each, &client->reply, snapshot)
                                      : answer_for_logs(each, &client->reply, false)) {
            wait_answered(client, mark);
            forget(&each->wait, client);
        }
    }
}

void disk_waits_fail_snapshot(struct confirmations *confirmations, const char *error)
{
    for (struct disk_wait *each = LIST_FIRST(&confirmations->disk_waits), *next; each;
         each = next) {
        next = LIST_NEXT(each, in_all);
        if (each->for_snapshot)
            wait_interrupt(each->wait.client, error);
    }
}

bool disk_waits_want_sync(const struct confirmations *confirmations)
{
    const struct disk_wait *each;
    LIST_FOREACH (each, &confirmations->disk_waits, in_all) {
        if (each->local && !is_synced_here(each))
            return true;
    }
    return false;
}
