#include "node/engine/moves/receipts.h"

/* The messages up to `bytes` are safe once this shard's stream is, up to `offset`. */
struct receipt {
    uint64_t bytes;
    uint64_t offset;
    enum move_message kind;
};

void receipts_add(struct receipts *receipts, struct engine *engine, enum move_message kind,
                  size_t bytes)
{
    struct replication *replication = &engine->sync.replication;
    receipts->taken_bytes += bytes;
    *BUFFER_PUSH(&receipts->waiting, struct receipt) =
        (struct receipt){receipts->taken_bytes, replication_offset(replication), kind};
    replication_request_acks(replication);
}

/* The source deletes what it has handed over, however long ago that was synced there. Most of it
 * is synced before any request is held. */
static bool needs_sync(const struct receipt *receipt, const struct engine *engine)
{
    return (receipt->kind == MOVE_SETTLE || receipt->kind == MOVE_FINISH) &&
           engine->persistence.journal.is_binding && engine->config->appendfsync != FSYNC_NO;
}

bool receipts_want_sync(const struct receipts *receipts, const struct engine *engine)
{
    for (size_t i = 0; i < BUFFER_COUNT(&receipts->waiting, struct receipt); i++) {
        if (needs_sync(&BUFFER_ITEMS(&receipts->waiting, struct receipt)[i], engine))
            return true;
    }
    return false;
}

static bool is_safe(const struct receipt *receipt, const struct engine *engine)
{
    uint64_t synced_offset;
    if (!records_is_in_sync_to(engine, receipt->offset) ||
        engine->confirmations.stored_offset < receipt->offset)
        return false;
    return !needs_sync(receipt, engine) ||
           (journal_synced_offset(&engine->persistence.journal, &synced_offset) &&
            synced_offset >= receipt->offset);
}

struct confirmation receipts_take_safe(struct receipts *receipts, const struct engine *engine)
{
    const struct receipt *waiting = BUFFER_ITEMS(&receipts->waiting, struct receipt);
    struct confirmation safe = {0};
    size_t count = 0;
    for (; count < BUFFER_COUNT(&receipts->waiting, struct receipt) &&
           is_safe(&waiting[count], engine);
         count++) {
        safe.bytes = waiting[count].bytes;
        safe.is_settled |= waiting[count].kind == MOVE_SETTLE;
        safe.is_finished |= waiting[count].kind == MOVE_FINISH;
    }
    if (count > 0)
        buffer_drop_front(&receipts->waiting, count * sizeof *waiting);
    return safe;
}
