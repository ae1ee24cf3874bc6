#include "node/engine/moves/import.h"

#include "node/engine/moves/receipts.h"
#include "node/engine/moves/saving.h"
#include "node/engine/moves/staging.h"
#include "node/store/keyspace/slot_sweep.h"
#include "proto/memory.h"

enum import_phase {
    IMPORT_OPENING,
    IMPORT_QUEUED,
    IMPORT_ACTIVE,
    IMPORT_REFUSED, /* until the source has heard why */
};

struct import {
    TAILQ_ENTRY(import) in_all;
    struct imports *imports;
    struct move_link link;
    enum import_phase phase;
    char *source;
    struct slot_set slots;
    uint64_t epoch; /* of this shard's record */

    struct buffer inbox; /* each message as a text */
    size_t inbox_taken;
    struct receipts receipts;
    struct staging staging;
    int64_t staged_bytes;
    struct saving saving;
    struct store_observer observer;
    bool was_flushed;
    int64_t finished_at_us; /* cluster time */
    int64_t held_at_us;     /* 0 until all has arrived */
};

void imports_init(struct imports *imports, struct engine *engine)
{
    *imports = (struct imports){.engine = engine};
    TAILQ_INIT(&imports->all);
}

/* Ending */

static void deactivate(struct import *import)
{
    struct imports *imports = import->imports;
    if (imports->active != import)
        return;
    imports->active = NULL;
    if (imports->engine->store->slots != NULL)
        imports->engine->store->slots->evicts_for_arrivals = false;
    store_unobserve(imports->engine->store, &import->observer);
    staging_free(&import->staging);
}

static void destroy(struct import *import)
{
    deactivate(import);
    TAILQ_REMOVE(&import->imports->all, import, in_all);
    move_link_close(&import->link);
    buffer_free(&import->inbox);
    buffer_free(&import->receipts.waiting);
    free(import->source);
    free(import);
}

void imports_free(struct imports *imports)
{
    for (struct import *each = TAILQ_FIRST(&imports->all), *next; each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_all);
        destroy(each);
    }
}

/* The reason follows the shard's name in a sentence. */
__attribute__((format(printf, 2, 3))) static void refuse(struct import *import, const char *format,
                                                         ...)
{
    struct buffer reason = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&reason, format, arguments);
    va_end(arguments);
    log_warning(import->imports->engine->log, "A move to this shard is undone: it %s", reason.data);
    binary_put_text(move_link_begin(&import->link, MOVE_REFUSE), buffer_slice(&reason));
    move_link_send(&import->link);
    buffer_free(&reason);
    deactivate(import);
    import->phase = IMPORT_REFUSED;
}

/* Starting */

static void take_begin(struct import *import, struct binary_reader *reader)
{
    const struct engine *engine = import->imports->engine;
    const struct shard_record *own = records_own(engine);
    bool is_begin = binary_take(reader) == MOVE_BEGIN;
    uint64_t cluster_id = binary_take(reader);
    import->source = memory_copy_text(binary_take_text(reader));
    struct slice target = binary_take_text(reader);
    binary_take_slots(reader, &import->slots);
    import->phase = IMPORT_QUEUED;
    if (!is_begin || reader->has_failed || slot_set_is_empty(&import->slots))
        refuse(import, "was sent a malformed message");
    else if (!engine->config->cluster_enabled)
        refuse(import, "runs without cluster-enabled");
    else if (own == NULL || own->cluster_id != cluster_id ||
             !slice_equal(target, slice_of(engine->config->shard)))
        refuse(import, "is not the shard that listens at its primary's address");
    else
        import->epoch = own->epoch;
}

static bool receive(struct move_link *link, struct slice message)
{
    struct import *import = CONTAINER_OF(link, struct import, link);
    if (import->phase == IMPORT_OPENING) {
        import->receipts.taken_bytes = message.len;
        take_begin(import, &(struct binary_reader){.rest = message});
    } else if (import->phase != IMPORT_REFUSED) {
        binary_put_text(&import->inbox, message);
    }
    return true;
}

struct link *imports_accept(struct imports *imports, const struct address *source)
{
    struct import *import = memory_zeroed(1, sizeof *import);
    import->imports = imports;
    import->link.receive = receive;
    move_link_accept(&import->link, &imports->engine->sync.replication, source);
    TAILQ_INSERT_TAIL(&imports->all, import, in_all);
    return import->link.link;
}

static void note_flush(void *import, const struct change *change)
{
    ((struct import *)import)->was_flushed |= change->kind == CHANGE_FLUSH;
}

/* No key of the slots may be here, so it waits for what an earlier move has left to be swept. */
static void activate_if_free(struct import *import)
{
    struct imports *imports = import->imports;
    struct engine *engine = imports->engine;
    struct slot_state state = *store_slot_state(engine->store);
    if (imports->active != NULL || !records_let_write(engine) || state.cluster_id == 0 ||
        !slot_set_is_empty(&state.arriving.slots) ||
        slot_set_overlaps(&state.stale.slots, &import->slots) ||
        slot_set_overlaps(&state.leaving.slots, &import->slots))
        return;
    if (slot_set_overlaps(&records_own(engine)->slots, &import->slots)) {
        refuse(import, "owns some of these slots already");
        return;
    }
    if (slot_set_overlaps(&state.owned, &import->slots) &&
        store_count_slots(engine->store, &import->slots).key_count > 0) {
        refuse(import, "has keys in these slots from before its record lost them. Drain it, save "
                       "what you need, and flush it");
        return;
    }
    slot_set_remove(&state.owned, &import->slots);
    log_notice(engine->log, "Receiving %u slots from shard '%s'", slot_set_count(&import->slots),
               import->source);
    state.arriving.slots = import->slots;
    store_set_slot_state(engine->store, &state);
    imports->active = import;
    import->phase = IMPORT_ACTIVE;
    staging_init(&import->staging, engine->store);
    import->observer = (struct store_observer){.on_change = note_flush, .context = import};
    store_observe(engine->store, &import->observer);
    move_link_begin(&import->link, MOVE_ACCEPT);
    move_link_send(&import->link);
}

/* Going on */

/* Staged keys cannot be evicted, so without a bound a move that can never fit would empty a cache
 * before it is undone. */
static bool may_evict_for(const struct import *import)
{
    const struct engine *engine = import->imports->engine;
    return import->staged_bytes <= (int64_t)(engine->config->maxmemory.bytes / 2) &&
           eviction_candidate_count(&engine->memory_limit.evictor) > 0;
}

static void refuse_for_memory(struct import *import)
{
    const struct config *config = import->imports->engine->config;
    refuse(import, "has no room for these slots within its maxmemory of %zu bytes%s",
           config->maxmemory.bytes,
           config->maxmemory_policy == POLICY_NOEVICTION
               ? ""
               : ", and evicts only for a move of up to half of that");
}

/* Something else may have done away with what has arrived. False if so. */
static bool is_intact(struct import *import)
{
    const struct slot_state *state = store_slot_state(import->imports->engine->store);
    if (import->was_flushed)
        refuse(import, "was flushed meanwhile");
    else if (slot_set_overlaps(&state->owned, &import->slots))
        return false;
    else if (!slot_set_equal(&state->arriving.slots, &import->slots))
        refuse_for_memory(import);
    return import->phase == IMPORT_ACTIVE;
}

/* Scripts on all of this shard's slots wait meanwhile, and a source that runs is no more patient.
 */
static bool has_held_too_long(const struct import *import)
{
    const struct engine *engine = import->imports->engine;
    if (import->held_at_us == 0 || !store_slot_state(engine->store)->has_arrived ||
        slot_set_overlaps(&records_own(engine)->slots, &import->slots) ||
        (engine->state.now_us - import->held_at_us) / US_PER_MS < engine->config->failover_after_ms)
        return false;
    log_warning(engine->log, "Shard '%s' has not handed its slots over within failover-after-ms",
                import->source);
    return true;
}

static bool is_wanted(const struct import *import)
{
    return import->phase == IMPORT_QUEUED || import->phase == IMPORT_ACTIVE;
}

/* The source deletes its copies, so these keys must be as safe here as a client's write. */
static void refuse_if_unsafe(struct import *import)
{
    const struct engine *engine = import->imports->engine;
    if (journal_is_failing(&engine->persistence.journal))
        refuse(import, "cannot write its append-only file: %s",
               engine->persistence.journal.cause.data);
    else if (engine->state.writes == ACCESS_TOO_FEW_REPLICAS)
        refuse(import, "has too few replicas in sync to take writes");
}

static void review(struct import *import)
{
    const struct engine *engine = import->imports->engine;
    if (move_link_is_lost(&import->link) || move_link_is_silent(&import->link)) {
        destroy(import);
        return;
    }
    if (is_wanted(import) && import->held_at_us == 0)
        refuse_if_unsafe(import);
    if (!is_wanted(import))
        return;
    if (!records_name_this_node(engine) || records_own(engine)->epoch != import->epoch)
        refuse(import, "has another primary");
    else if (import->phase == IMPORT_QUEUED)
        activate_if_free(import);
    else if (is_intact(import) ? has_held_too_long(import) : import->phase == IMPORT_ACTIVE)
        destroy(import);
}

void imports_review(struct imports *imports)
{
    for (struct import *each = TAILQ_FIRST(&imports->all), *next; each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_all);
        review(each);
    }
}

static void take_changes(struct import *import, struct binary_reader *reader)
{
    struct engine *engine = import->imports->engine;
    size_t used_bytes = heap_used_bytes(engine->store->heap);
    const char *problem = store_slot_state(engine->store)->has_arrived
                              ? "a change after the last"
                              : staging_take_changes(&import->staging, reader);
    import->staged_bytes += (int64_t)heap_used_bytes(engine->store->heap) - (int64_t)used_bytes;
    engine->store->slots->evicts_for_arrivals = may_evict_for(import);
    replication_note_client_write(&engine->sync.replication);
    if (problem != NULL)
        refuse(import, "was sent %s", problem);
}

static void take_libraries(struct import *import, struct binary_reader *reader)
{
    struct buffer error = {0};
    if (!staging_take_libraries(import->imports->engine, reader, &error))
        refuse(import, "%s", error.data);
    buffer_free(&error);
}

static void answer_time(struct import *import)
{
    const struct engine *engine = import->imports->engine;
    struct buffer *message = move_link_begin(&import->link, MOVE_TIME);
    binary_put(message, (uint64_t)sync_now_us(&engine->sync));
    binary_put(message, (uint64_t)engine->store->date_offset_ms);
    move_link_send(&import->link);
}

static void take_settle(struct import *import)
{
    struct store *store = import->imports->engine->store;
    struct slot_state state = *store_slot_state(store);
    state.is_copied = true;
    store_set_slot_state(store, &state);
}

static void take_finish(struct import *import)
{
    struct engine *engine = import->imports->engine;
    struct slot_state state = *store_slot_state(engine->store);
    import->finished_at_us = sync_now_us(&engine->sync);
    if (state.has_arrived)
        return;
    import->held_at_us = engine->state.now_us;
    state.has_arrived = true;
    store_set_slot_state(engine->store, &state);
}

static void take_message(struct import *import, struct slice message)
{
    struct binary_reader reader = {.rest = message};
    uint64_t kind = binary_take(&reader);
    if (kind == MOVE_CHANGES)
        take_changes(import, &reader);
    else if (kind == MOVE_LIBRARIES)
        take_libraries(import, &reader);
    else if (kind == MOVE_ASK_TIME)
        answer_time(import);
    else if (kind == MOVE_FINISH)
        take_finish(import);
    else if (kind == MOVE_SETTLE)
        take_settle(import);
    else
        refuse(import, "was sent a malformed message");
    if (import->phase == IMPORT_ACTIVE)
        receipts_add(&import->receipts, import->imports->engine, kind, message.len);
}

bool imports_step(struct imports *imports)
{
    struct import *import = imports->active;
    struct engine *engine = imports->engine;
    if (import == NULL || import->inbox.len == 0 || !records_let_write(engine) ||
        engine->state.disk_is_behind || !is_intact(import))
        return false;
    /* Eviction makes room, or gives the move up. */
    if (memory_limit_excess_bytes(&engine->memory_limit) > 0 &&
        (slot_sweep_can_free(engine->store) ||
         (engine->store->slots->evicts_for_arrivals && !store_awaits_hand_over(engine->store))))
        return memory_limit_step(&engine->memory_limit);
    struct binary_reader inbox = {
        .rest = slice_after(buffer_slice(&import->inbox), import->inbox_taken)};
    take_message(import, binary_take_text(&inbox));
    import->inbox_taken = import->inbox.len - inbox.rest.len;
    if (import->inbox_taken >= inbox.rest.len) {
        buffer_drop_front(&import->inbox, import->inbox_taken);
        import->inbox_taken = 0;
    }
    return true;
}

/* Answering */

bool imports_want_sync(const struct imports *imports)
{
    return imports->active != NULL &&
           receipts_want_sync(&imports->active->receipts, imports->engine);
}

static void send_ready(struct import *import)
{
    struct imports *imports = import->imports;
    imports->promised_revision = records_own_revision(imports->engine);
    struct buffer *message = move_link_begin(&import->link, MOVE_READY);
    binary_put(message, (uint64_t)import->finished_at_us);
    binary_put(message, (uint64_t)imports->promised_revision);
    key_tally_encode(store_slot_state(imports->engine->store)->arriving.tally, message);
    move_link_send(&import->link);
}

static bool send_receipts(struct import *import)
{
    struct engine *engine = import->imports->engine;
    if (!records_let_write(engine) || records_own(engine)->epoch != import->epoch ||
        records_are_behind(engine))
        return false;
    struct confirmation safe = receipts_take_safe(&import->receipts, engine);
    if (safe.bytes == 0)
        return false;
    if (safe.is_settled)
        saving_begin(&import->saving, engine);
    if (safe.is_settled && import->saving.state == SAVING_RUNS) {
        move_link_begin(&import->link, MOVE_SAVING);
        move_link_send(&import->link);
    }
    if (safe.is_finished)
        send_ready(import);
    binary_put(move_link_begin(&import->link, MOVE_CONFIRM), safe.bytes);
    move_link_send(&import->link);
    return true;
}

static bool report_saving(struct import *import)
{
    struct engine *engine = import->imports->engine;
    saving_review(&import->saving, engine);
    if (import->saving.state == SAVING_FAILED) {
        refuse(import, "cannot save its snapshot: %s",
               engine->persistence.snapshots.saver.cause.data);
        return true;
    }
    if (import->saving.state != SAVING_DONE)
        return false;
    import->saving.state = SAVING_NONE;
    move_link_begin(&import->link, MOVE_SETTLED);
    move_link_send(&import->link);
    return true;
}

bool imports_answer(struct imports *imports)
{
    bool has_sent = imports->active != NULL && send_receipts(imports->active);
    has_sent |= imports->active != NULL && report_saving(imports->active);
    struct import *each;
    TAILQ_FOREACH (each, &imports->all, in_all)
        has_sent |= move_link_keep_alive(&each->link);
    return has_sent;
}
