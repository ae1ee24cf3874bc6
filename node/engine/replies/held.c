#include "node/engine/replies/held.h"

#include "node/clients/keys/blocking.h"

#include <sys/param.h>

#define UNCONFIRMED                                                                  \
    "UNCONFIRMED The write was made here, but too few replicas confirmed it within " \
    "sync-timeout-ms"

/* A run of replies that follow one another and wait for the same offset. */
struct held_write {
    uint64_t start; /* as a position in the client's output */
    uint64_t end;
    size_t reply_count;
    uint64_t offset;
    int64_t deadline_us;
};

static struct held_write *held_of(const struct client_writes *writes)
{
    return BUFFER_ITEMS(&writes->held, struct held_write);
}

static size_t count_of(const struct client_writes *writes)
{
    return BUFFER_COUNT(&writes->held, struct held_write);
}

static bool awaits_replicas(const struct confirmations *confirmations)
{
    return confirmations->sync->replication.leases.awaits_acks ||
           confirmations->sync->config->sync_replicas > 0;
}

static void hold_reply(struct client_writes *writes, uint64_t reply_position)
{
    struct confirmations *confirmations = writes->confirmations;
    struct client *client = writes->client;
    /* A blocked command has no reply yet, and CLIENT REPLY is about to take this one back. */
    if (reply_position >= client_output_position(client) || client->reply_mode != REPLY_ON)
        return;
    struct held_write *last = count_of(writes) > 0 ? &held_of(writes)[count_of(writes) - 1] : NULL;
    if (last != NULL && last->offset == writes->written_offset && last->end == reply_position &&
        confirmations->sync->config->sync_replicas == 0) {
        last->end = client_output_position(client);
        last->reply_count++;
        return;
    }
    if (last == NULL) {
        LIST_INSERT_HEAD(&confirmations->holding, writes, in_holding);
        client->held_from = reply_position;
    }
    int64_t timeout_us = sync_duration_us(confirmations->sync->config->sync_timeout_ms, US_PER_MS);
    *BUFFER_PUSH(&writes->held, struct held_write) = (struct held_write){
        .start = reply_position,
        .end = client_output_position(client),
        .reply_count = 1,
        .offset = writes->written_offset,
        .deadline_us = confirmations->sync->config->sync_replicas > 0 && timeout_us > 0
                           ? confirmations->clients->state->now_us + timeout_us
                           : NEVER,
    };
    if (awaits_replicas(confirmations))
        replication_request_acks(&confirmations->sync->replication);
}

/* As in Redis, a crash does not bring back what an answered FLUSHALL has removed. */
static uint64_t offset_before_flush(const struct sync *sync)
{
    return sync->first_flush_offset != 0 ? sync->first_flush_offset - 1 : UINT64_MAX;
}

void hold_after_write(struct confirmations *confirmations, struct client *client,
                      uint64_t reply_position)
{
    struct client_writes *writes = client_writes_of(confirmations, client);
    struct replication *replication = &confirmations->sync->replication;
    if (!client_is_blocked_on_keys(client) && !replication->replica)
        replication_note_client_write(replication);
    writes->written_offset = replication_offset(replication);
    confirmations->stored_offset =
        MIN(confirmations->stored_offset, offset_before_flush(confirmations->sync));
    if (awaits_replicas(confirmations) || confirmations->stored_offset != UINT64_MAX)
        hold_reply(writes, reply_position);
}

/* Rewrites the output in one pass, however many writes have timed out. */
static void fail_writes(struct client_writes *writes, size_t first, size_t end, const char *error)
{
    struct client *client = writes->client;
    struct held_write *held = held_of(writes);
    struct slice old = buffer_slice(&client->reply.bytes);
    struct reply rewritten = {0};
    size_t copied = 0;
    for (size_t i = first; i < end; i++) {
        size_t start = held[i].start - client->dropped_len;
        buffer_append(&rewritten.bytes, (struct slice){old.data + copied, start - copied});
        for (size_t left = held[i].reply_count; left > 0; left--) {
            size_t mark = rewritten.bytes.len;
            reply_error(&rewritten, error);
            clients_count_error(client->clients, slice_after(buffer_slice(&rewritten.bytes), mark));
        }
        copied = held[i].end - client->dropped_len;
    }
    for (size_t i = end; i < count_of(writes); i++) {
        held[i].start = held[i].start + rewritten.bytes.len - copied;
        held[i].end = held[i].end + rewritten.bytes.len - copied;
    }
    buffer_append(&rewritten.bytes, slice_after(old, copied));
    buffer_free(&client->reply.bytes);
    client->reply.bytes = rewritten.bytes;
}

static void release(struct client_writes *writes)
{
    if (count_of(writes) == 0)
        LIST_REMOVE(writes, in_holding);
    writes->client->held_from = count_of(writes) > 0 ? held_of(writes)[0].start : NOT_HELD;
    client_attend(writes->client);
}

static size_t count_up_to(const struct client_writes *writes, uint64_t offset)
{
    size_t count = 0;
    while (count < count_of(writes) && held_of(writes)[count].offset <= offset)
        count++;
    return count;
}

static void review(struct client_writes *writes, uint64_t confirmed_offset, int64_t due_us)
{
    const struct held_write *held = held_of(writes);
    uint64_t stored_offset = writes->confirmations->stored_offset;
    size_t confirmed =
        count_up_to(writes, stored_offset < confirmed_offset ? stored_offset : confirmed_offset);
    size_t done = confirmed;
    while (done < count_of(writes) && held[done].offset > confirmed_offset &&
           held[done].deadline_us <= due_us)
        done++;
    if (done == 0)
        return;
    if (done > confirmed && writes->client->state != CLIENT_CLOSED)
        fail_writes(writes, confirmed, done, UNCONFIRMED);
    buffer_drop_front(&writes->held, done * sizeof(struct held_write));
    release(writes);
}

static void fail_beyond(struct confirmations *confirmations, uint64_t offset, const char *error)
{
    for (struct client_writes *writes = LIST_FIRST(&confirmations->holding), *next; writes;
         writes = next) {
        next = LIST_NEXT(writes, in_holding);
        size_t kept = count_up_to(writes, offset);
        if (kept == count_of(writes))
            continue;
        if (writes->client->state != CLIENT_CLOSED)
            fail_writes(writes, kept, count_of(writes), error);
        writes->held.len = kept * sizeof(struct held_write);
        release(writes);
    }
}

void hold_fail_unstored(struct confirmations *confirmations, const char *error)
{
    fail_beyond(confirmations, confirmations->stored_offset, error);
}

void hold_fail_unconfirmed(struct confirmations *confirmations, const char *reason)
{
    if (LIST_EMPTY(&confirmations->holding))
        return;
    struct buffer error = {0};
    buffer_printf(&error, "UNCONFIRMED The write was made here, but %s", reason);
    fail_beyond(confirmations, confirmations->sync->replication.leases.confirmed_offset,
                error.data);
    buffer_free(&error);
}

void hold_review_all(struct confirmations *confirmations)
{
    if (LIST_EMPTY(&confirmations->holding))
        return;
    struct replication *replication = &confirmations->sync->replication;
    /* A demoted primary has no confirmation to wait for. */
    int64_t due_us =
        replication_is_settled_replica(replication) ? NEVER : confirmations->clients->state->now_us;
    size_t needed = (size_t)confirmations->sync->config->sync_replicas;
    uint64_t confirmed_offset =
        needed > 0 ? replication_acked_offset(replication, needed) : UINT64_MAX;
    confirmed_offset = MIN(confirmed_offset, replication->leases.confirmed_offset);
    for (struct client_writes *writes = LIST_FIRST(&confirmations->holding), *next; writes;
         writes = next) {
        next = LIST_NEXT(writes, in_holding);
        review(writes, confirmed_offset, due_us);
        if (count_of(writes) > 0 && held_of(writes)[0].offset > confirmed_offset)
            replication_is_due(replication, held_of(writes)[0].deadline_us);
    }
}

void hold_review_stored(struct confirmations *confirmations)
{
    const struct journal *journal = &confirmations->persistence->journal;
    uint64_t offset =
        MIN(journal_answerable_offset(journal), offset_before_flush(confirmations->sync));
    if (offset != confirmations->stored_offset) {
        confirmations->stored_offset = offset;
        hold_review_all(confirmations);
    }
    if (journal_is_failing(journal))
        hold_fail_unstored(
            confirmations,
            "MISCONF The write was made here, but the append-only log could not be written");
}
