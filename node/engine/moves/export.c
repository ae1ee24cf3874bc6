/* Until its transaction is sent, a move can be given up at any time: the source has changed nothing
 * but to hold requests. From then on only the shard's record says how it has ended. */
#include "node/engine/moves/export.h"

#include "node/engine/moves/sending.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    TIME_QUESTIONS = 3,
    /* Requests are held once the target is this close, or has had so long to get there. */
    CAUGHT_UP_BYTES = 32 << 10,
    CATCH_UP_US = 1000 * 1000,
    BEHIND_BYTES_MAX = 256 << 20,
};

void export_free(struct export *export)
{
    sending_stop(export);
    buffer_free(&export->error);
}

void export_start(struct export *export, const struct directory_entry *target,
                  const struct slot_set *slots)
{
    struct engine *engine = export->engine;
    const struct store *store = engine->store;
    export_free(export);
    *export = (struct export){
        .engine = engine,
        .target = target,
        .target_epoch = target->record.epoch,
        .own_epoch = records_own(engine)->epoch,
        .slots = *slots,
        .keys_total = (uint64_t)store_tally(store, 0).key_count * slot_set_count(slots) /
                      slot_set_count(&store_slot_state(store)->owned),
        .began_at_us = engine->state.now_us,
        .generation = store->generation,
        .gap = CLOCK_GAP_UNKNOWN,
    };
    log_notice(engine->log, "Moving %u slots to shard '%s' at %s", slot_set_count(slots),
               target->name, record_primary(&target->record)->name);
    sending_dial(export);
    export->phase = EXPORT_DIALING;
}

/* Ending */

static void fail(struct export *export)
{
    log_warning(export->engine->log, "The move of %u slots to shard '%s' is undone: %s",
                slot_set_count(&export->slots), export->target->name, export->error.data);
    sending_stop(export);
    export->phase = EXPORT_FAILED;
}

bool export_cancel(struct export *export)
{
    if (export->phase >= EXPORT_WRITING)
        return false;
    if (export_is_under_way(export)) {
        sending_give_up(export, "it was cancelled");
        fail(export);
    }
    return true;
}

static void succeed(struct export *export)
{
    int64_t now_us = export->engine->state.now_us;
    log_notice(export->engine->log,
               "Moved %u slots with %" PRIu64 " keys to shard '%s' in %" PRId64
               " ms, and held their requests for %.1f ms",
               slot_set_count(&export->slots), export->keys_sent, export->target->name,
               (now_us - export->began_at_us) / US_PER_MS,
               (double)(now_us - export->held_at_us) / US_PER_MS);
    export->error.len = 0;
    sending_stop(export);
    export->phase = EXPORT_DONE;
}

static void check_link(struct export *export)
{
    const char *name = record_primary(&export->target->record)->name;
    if (export->link.refusal.len > 0)
        sending_give_up(export, "%s refused the link: %s", name, export->link.refusal.data);
    else if (move_link_is_lost(&export->link))
        sending_give_up(export,
                        export->phase == EXPORT_DIALING ? "%s cannot be reached, or takes no move"
                                                        : "the link to %s was lost",
                        name);
    else if (move_link_is_silent(&export->link))
        sending_give_up(export, "%s has fallen silent", name);
    else if (sending_unconfirmed_bytes(export) > BEHIND_BYTES_MAX + export->largest_bytes)
        sending_give_up(export, "%s does not keep up with the writes to these slots", name);
}

static void check_for_trouble(struct export *export)
{
    const struct engine *engine = export->engine;
    const struct directory_entry *target = export->target;
    int64_t patience_us = sync_duration_us(engine->config->failover_after_ms, US_PER_MS);
    if (!records_name_this_node(engine) || records_own(engine)->epoch != export->own_epoch)
        sending_give_up(export, "this node is no longer the primary");
    else if (engine->store->generation != export->generation)
        sending_give_up(export, "this shard's data was replaced");
    else if (!directory_entry_has_record(target))
        sending_give_up(export, "shard '%s' is gone", target->name);
    else if (target->record.epoch != export->target_epoch)
        sending_give_up(export, "shard '%s' has another primary", target->name);
    else
        check_link(export);
    if (export_holds(export) && engine->state.now_us - export->held_at_us > patience_us)
        sending_give_up(export, "the hand-over took longer than failover-after-ms");
    if (export->phase >= EXPORT_SETTLING && records_trouble(engine).len > 0)
        sending_give_up(export, "%.*s", SLICE_FORMAT(records_trouble(engine)));
}

/* The hand-over */

static void note_leaving(struct export *export, bool is_counted)
{
    struct engine *engine = export->engine;
    struct slot_state state = *store_slot_state(engine->store);
    state.leaving = (struct slot_part){export->slots, export->tally};
    state.is_leaving_counted = is_counted;
    store_set_slot_state(engine->store, &state);
    export->noted_offset = replication_offset(&engine->sync.replication);
    replication_request_acks(&engine->sync.replication);
}

static void finish(struct export *export)
{
    sending_finish(export);
    export->phase = EXPORT_FINISHING;
}

static void hold_if_caught_up(struct export *export)
{
    const struct engine *engine = export->engine;
    bool is_close = sending_unconfirmed_bytes(export) <= CAUGHT_UP_BYTES ||
                    engine->state.now_us - export->settled_at_us > CATCH_UP_US;
    /* A MIGRATE that is under way will delete its keys. */
    if (export->settled_at_us == 0 || !is_close || key_locks_exist(&engine->key_locks) ||
        !records_let_write(engine) || records_is_writing(engine) || records_are_behind(engine))
        return;
    /* A transaction into an outage that has not shown yet would hold requests until its end. */
    if (!membership_reaches_coordinator(engine->membership))
        return;
    export->held_at_us = engine->state.now_us;
    note_leaving(export, false);
    finish(export);
}

/* The target keeps what it has only for as long as its record has the revision that it named. A
 * replica that takes over here must know that the slots were leaving, and their tally. */
static void commit_if_noted(struct export *export)
{
    struct engine *engine = export->engine;
    const struct directory_entry *target = export->target;
    if (target->revision > export->target_revision) {
        finish(export);
        return;
    }
    if (target->revision < export->target_revision ||
        !records_is_in_sync_to(engine, export->noted_offset))
        return;
    if (membership_give_slots(engine->membership, &export->slots, target) == NULL)
        export->phase = EXPORT_WRITING;
}

static bool has_left(const struct export *export)
{
    const struct shard_record *own = records_own(export->engine);
    return own != NULL && !slot_set_overlaps(&own->slots, &export->slots);
}

static void advance(struct export *export)
{
    struct engine *engine = export->engine;
    if (export->phase == EXPORT_DIALING && move_link_is_open(&export->link)) {
        sending_begin(export);
        export->phase = EXPORT_ASKING;
    }
    if (export->phase == EXPORT_TIMING && export->time_answer_count == TIME_QUESTIONS) {
        sending_start_copy(export);
        export->phase = EXPORT_COPYING;
    } else if (export->phase == EXPORT_TIMING && export->asked_at_us == 0) {
        sending_ask_time(export);
    }
    sending_flush(export);
    if (export->phase == EXPORT_SETTLING)
        hold_if_caught_up(export);
    if (export->phase == EXPORT_FINISHING && export->target_revision != 0 &&
        records_let_write(engine)) {
        export->keys_sent = export->keys_total = (uint64_t) export->tally.key_count;
        note_leaving(export, true);
        export->phase = EXPORT_NOTING;
    }
    if (export->phase == EXPORT_NOTING)
        commit_if_noted(export);
}

void export_review(struct export *export)
{
    const struct engine *engine = export->engine;
    if (export->phase == EXPORT_WRITING && !records_is_writing(engine))
        export->phase = has_left(export) ? EXPORT_LEAVING : EXPORT_NOTING;
    if (export->phase == EXPORT_LEAVING &&
        (!records_name_this_node(engine) ||
         !slot_set_overlaps(&store_slot_state(engine->store)->owned, &export->slots)))
        succeed(export);
    if (!export_is_under_way(export) || export->phase >= EXPORT_WRITING)
        return;
    check_for_trouble(export);
    if (export->error.len > 0)
        fail(export);
    else
        advance(export);
}

bool export_step(struct export *export)
{
    if (export->phase != EXPORT_COPYING || export->error.len > 0 || !sending_has_room(export))
        return false;
    enum walk_status status = sending_copy_some(export);
    if (status == WALK_DONE) {
        sending_settle(export);
        export->phase = EXPORT_SETTLING;
    }
    return status == WALK_MORE;
}
