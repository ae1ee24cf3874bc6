#include "node/engine/moves/reconcile.h"

#include "proto/words.h"

#include <inttypes.h>
#include <sys/param.h>
#include <xxhash.h>

enum {
    SHOWN_KEY_BYTES = 64
};

static uint64_t shard_id_of(const struct engine *engine)
{
    return XXH3_64bits(engine->config->shard, strlen(engine->config->shard));
}

bool reconcile_knows_data(const struct engine *engine)
{
    const struct slot_state *state = store_slot_state(engine->store);
    const struct shard_record *own = records_own(engine);
    return own != NULL && state->cluster_id == own->cluster_id &&
           state->shard_id == shard_id_of(engine);
}

static void set_state(struct engine *engine, const struct slot_state *state)
{
    store_set_slot_state(engine->store, state);
}

/* Data from elsewhere */

struct strays {
    struct slot_set slots;
    const struct entry *first;
    size_t count;
};

static void note_if_stray(void *context, struct entry *entry)
{
    struct strays *strays = context;
    if (slot_set_has(&strays->slots, slot_of_key(entry_key(entry))) && strays->count++ == 0)
        strays->first = entry;
}

/* The process ends without saving. */
static struct buffer *refuse_data(struct engine *engine)
{
    engine->phase = PHASE_FAILED;
    return &engine->load_error;
}

static struct slot_set hidden_slots(const struct slot_state *state)
{
    struct slot_set hidden = state->arriving.slots;
    slot_set_add(&hidden, &state->stale.slots);
    return hidden;
}

static bool has_no_strays(struct engine *engine)
{
    struct strays strays = {.count = 0};
    struct slot_set hidden = hidden_slots(store_slot_state(engine->store));
    slot_set_add_range(&strays.slots, (struct slot_range){0, SLOT_COUNT - 1});
    slot_set_remove(&strays.slots, &records_own(engine)->slots);
    slot_set_remove(&strays.slots, &hidden);
    if (!slot_set_is_empty(&strays.slots))
        table_each(&engine->store->databases[0].keys, note_if_stray, &strays);
    if (strays.count == 0)
        return true;
    struct slice key = entry_key(strays.first);
    struct buffer *error = refuse_data(engine);
    buffer_printf(error, "%zu keys are in slots that shard '%s' does not own, such as ",
                  strays.count, engine->config->shard);
    words_quote(error, (struct slice){key.data, MIN(key.len, SHOWN_KEY_BYTES)});
    buffer_printf(error,
                  " in slot %u. Nothing is deleted. Start with the right `shard` and `dir`, or "
                  "with an empty folder",
                  slot_of_key(key));
    return false;
}

static bool is_only_shard(const struct engine *engine)
{
    size_t count = 0;
    for (size_t i = 0; i < directory_count(&engine->directory); i++)
        count += !directory_at(&engine->directory, i)->is_deleted;
    return count == 1;
}

/* What a shard without slots takes for its data: those that the data had under a coordinator that
 * has been lost, or all for the first shard of a cluster. */
static struct slot_set slots_to_claim(const struct engine *engine)
{
    const struct slot_state *state = store_slot_state(engine->store);
    struct slot_set slots = {0};
    if (!slot_set_is_empty(&records_own(engine)->slots) || store_key_count(engine->store) == 0)
        return slots;
    if (state->cluster_id != 0)
        return state->owned;
    if (is_only_shard(engine))
        slot_set_add_range(&slots, (struct slot_range){0, SLOT_COUNT - 1});
    return slots;
}

static bool adopt_data(struct engine *engine)
{
    const struct shard_record *record = records_own(engine);
    struct slot_set claimed = slots_to_claim(engine);
    if ((!slot_set_is_empty(&claimed) &&
         membership_take_slots(engine->membership, &claimed) == NULL))
        return false;
    struct slot_state state = *store_slot_state(engine->store);
    struct slot_set hidden = hidden_slots(&state);
    if (!has_no_strays(engine))
        return false;
    state.cluster_id = record->cluster_id;
    state.shard_id = shard_id_of(engine);
    state.next_slot_change = 0;
    state.owned = record->slots;
    slot_set_remove(&state.owned, &hidden);
    state.leaving = (struct slot_part){0};
    state.is_leaving_counted = false;
    set_state(engine, &state);
    return true;
}

/* A record that has gone wrong */

static struct slot_set unowned_among(const struct engine *engine, struct slot_set slots)
{
    for (size_t i = 0; i < directory_count(&engine->directory); i++) {
        const struct directory_entry *entry = directory_at(&engine->directory, i);
        if (!entry->is_deleted)
            slot_set_remove(&slots, &entry->record.slots);
    }
    return slots;
}

/* Each shard lets go of the slots that its data lacks, and takes its own once they are free. */
static bool put_record_right(struct engine *engine)
{
    const struct shard_record *own = records_own(engine);
    const struct slot_state *state = store_slot_state(engine->store);
    if (records_have_news(engine) ||
        (slot_set_equal(&state->owned, &own->slots) && !records_are_behind(engine)))
        return true;
    struct slot_set slots = unowned_among(engine, state->owned);
    slot_set_add(&slots, &own->slots);
    slot_set_intersect(&slots, &state->owned);
    if (slot_set_equal(&slots, &own->slots) && !records_are_behind(engine))
        return true;
    membership_restore_slots(engine->membership, &slots, state->next_slot_change - 1);
    if (records_is_writing(engine))
        log_warning(engine->log,
                    "The shard's record is older than its data, or was edited. It is put right, "
                    "with %u slots",
                    slot_set_count(&slots));
    return false;
}

/* Arriving slots */

static bool settle_arriving(struct engine *engine, const struct imports *imports)
{
    const struct shard_record *own = records_own(engine);
    struct slot_state state = *store_slot_state(engine->store);
    unsigned count = slot_set_count(&state.arriving.slots);
    bool is_own = slot_set_overlaps(&state.arriving.slots, &own->slots);
    if (count == 0 || (!is_own && imports->active != NULL))
        return true;
    if (!is_own && records_own_revision(engine) == imports->promised_revision) {
        /* The source's transaction may yet land. Once the record has changed, it cannot. */
        membership_rewrite(engine->membership);
        return false;
    }
    if (is_own && state.is_copied) {
        log_notice(engine->log, "Serving %u more slots, with %" PRId64 " keys", count,
                   state.arriving.tally.key_count);
        slot_set_add(&state.owned, &state.arriving.slots);
        state.arriving = (struct slot_part){0};
        state.is_copied = state.has_arrived = false;
    } else if (is_own) {
        log_warning(
            engine->log,
            "This shard owns %u slots of which its data has only a part, from the middle of "
            "their move. That part is deleted, and the slots start empty",
            count);
        slot_state_discard(&state, &state.arriving);
    } else {
        log_notice(engine->log, "Deleting what has arrived of %u slots, whose move is undone",
                   count);
        slot_state_discard(&state, &state.arriving);
    }
    set_state(engine, &state);
    return true;
}

/* Leaving slots */

/* The data is older than their move. */
static bool give_up_unnoted(struct engine *engine, struct slot_state *state, struct slot_set lost)
{
    struct slot_set unowned = unowned_among(engine, lost);
    if (!slot_set_is_empty(&unowned)) {
        membership_take_slots(engine->membership, &unowned);
        return false;
    }
    struct slot_part part = {lost, store_count_slots(engine->store, &lost)};
    if (part.tally.key_count > 0) {
        log_warning(engine->log,
                    "This data has %" PRId64 " keys in %u slots that have since gone to other "
                    "shards. They are no longer served, and will be deleted",
                    part.tally.key_count, slot_set_count(&lost));
        set_aside_request(&engine->persistence.set_aside);
    }
    slot_state_discard(state, &part);
    return true;
}

static struct slot_set lost_slots(const struct engine *engine)
{
    struct slot_set lost = store_slot_state(engine->store)->owned;
    slot_set_remove(&lost, &records_own(engine)->slots);
    return lost;
}

static void settle_leaving(struct engine *engine, const struct export *export)
{
    struct slot_state state = *store_slot_state(engine->store);
    bool has_left = state.is_leaving_counted && records_have_news(engine) &&
                    !slot_set_overlaps(&state.leaving.slots, &records_own(engine)->slots);
    if (slot_set_is_empty(&state.leaving.slots) || (!has_left && export_holds(export)))
        return;
    if (has_left) {
        slot_set_remove(&state.owned, &state.leaving.slots);
        slot_state_discard(&state, &state.leaving);
    }
    state.leaving = (struct slot_part){0};
    state.is_leaving_counted = false;
    set_state(engine, &state);
}

/* Slots that the record lacks, though the data knows of no move. */
static bool settle_lost(struct engine *engine, struct reconciler *reconciler)
{
    struct slot_state state = *store_slot_state(engine->store);
    struct slot_set lost = lost_slots(engine);
    unsigned count = slot_set_count(&lost);
    /* Within its epoch, only this node could have moved them. */
    if (reconciler->epoch == records_own(engine)->epoch || !records_have_news(engine)) {
        if (count > reconciler->withheld_count)
            log_warning(
                engine->log,
                "Other shards' records have %u of this shard's slots, without a move. Their "
                "keys are kept, and are served again once those shards let go of them",
                count);
        reconciler->withheld_count = count;
        return true;
    }
    if (count == 0)
        return true;
    if (!give_up_unnoted(engine, &state, lost))
        return false;
    slot_set_remove(&state.owned, &lost);
    set_state(engine, &state);
    return true;
}

/* Those with stale keys wait for the sweep. */
static void take_empty_slots(struct engine *engine)
{
    struct slot_state state = *store_slot_state(engine->store);
    struct slot_set gained = records_own(engine)->slots;
    slot_set_remove(&gained, &state.owned);
    slot_set_remove(&gained, &state.stale.slots);
    slot_set_remove(&gained, &state.arriving.slots);
    if (slot_set_is_empty(&gained))
        return;
    log_notice(engine->log, "Serving %u more slots, which start empty", slot_set_count(&gained));
    slot_set_add(&state.owned, &gained);
    set_state(engine, &state);
}

static void note_agreement(struct engine *engine)
{
    struct slot_state state = *store_slot_state(engine->store);
    struct slot_set awaited = records_own(engine)->slots;
    slot_set_remove(&awaited, &state.owned);
    if (!records_have_news(engine) || !slot_set_is_empty(&awaited))
        return;
    state.next_slot_change = records_own(engine)->slot_change_count + 1;
    set_state(engine, &state);
}

bool reconcile(struct reconciler *reconciler, struct engine *engine, const struct export *export,
               const struct imports *imports)
{
    if ((!reconcile_knows_data(engine) && !adopt_data(engine)) || !put_record_right(engine) ||
        !settle_arriving(engine, imports))
        return false;
    settle_leaving(engine, export);
    if (!settle_lost(engine, reconciler))
        return false;
    take_empty_slots(engine);
    note_agreement(engine);
    reconciler->epoch = records_own(engine)->epoch;
    return true;
}

void reconcile_check_replica(struct engine *engine)
{
    const struct shard_record *own = records_own(engine);
    unsigned count = slot_set_count(&own->slots);
    if (count == 0 || count == SLOT_COUNT)
        return;
    if (!engine->config->cluster_enabled)
        buffer_printf(refuse_data(engine),
                      "Shard '%s' is a part of a cluster, with %u of its slots. Start with "
                      "cluster-enabled yes. Nothing is deleted",
                      engine->config->shard, count);
    else if (store_slot_state(engine->store)->cluster_id == own->cluster_id &&
             !reconcile_knows_data(engine))
        has_no_strays(engine);
}

void reconcile_leave_cluster(struct engine *engine)
{
    if (engine->store->has_frozen_slots && !engine->state.is_replica)
        buffer_printf(
            refuse_data(engine),
            "This data is from the middle of a move of slots, so not all of its keys are "
            "its own. Start with cluster-enabled, or take the own ones with --export-rdb");
    else if (engine->state.may_write)
        set_state(engine, &(struct slot_state){0});
}
