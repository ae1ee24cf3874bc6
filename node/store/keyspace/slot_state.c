#include "node/store/keyspace/slot_state.h"

#include "node/store/keyspace/key.h"
#include "node/store/table/index.h"
#include "proto/memory.h"

#include <sys/param.h>

const struct slot_state *store_slot_state(const struct store *store)
{
    static const struct slot_state none;
    return store->slots != NULL ? &store->slots->state : &none;
}

/* Tallies */

void key_tally_add(struct key_tally *tally, struct key_tally other)
{
    tally->key_count += other.key_count;
    tally->deadline_count += other.deadline_count;
    tally->timed_collection_count += other.timed_collection_count;
    tally->deadline_sum_ms += other.deadline_sum_ms;
}

void key_tally_subtract(struct key_tally *tally, struct key_tally other)
{
    key_tally_add(tally, (struct key_tally){-other.key_count, -other.deadline_count,
                                            -other.timed_collection_count, -other.deadline_sum_ms});
}

static struct key_tally tally_of(const struct database *database)
{
    return (struct key_tally){(int64_t)database->keys.count, (int64_t)database->deadline_count,
                              (int64_t)database->timed_collection_count, database->deadline_sum_ms};
}

struct key_tally store_tally(const struct store *store, unsigned database)
{
    struct key_tally tally = tally_of(&store->databases[database]);
    if (store->has_frozen_slots && database == 0) {
        key_tally_subtract(&tally, store->slots->state.arriving.tally);
        key_tally_subtract(&tally, store->slots->state.stale.tally);
        /* This one goes by bounds, which the target of a move may have had tighter. */
        tally.timed_collection_count = MAX(tally.timed_collection_count, 0);
    }
    return tally;
}

static void count_if_in_part(void *context, struct entry *entry)
{
    struct slot_part *part = context;
    bool is_timed = entry_deadline(entry) != NO_DEADLINE;
    if (slot_set_has(&part->slots, slot_of_key(entry_key(entry))))
        key_tally_add(&part->tally,
                      (struct key_tally){1, is_timed, entry_members_deadline(entry) != NO_DEADLINE,
                                         is_timed ? entry_deadline(entry) : 0});
}

struct key_tally store_count_slots(const struct store *store, const struct slot_set *slots)
{
    struct slot_part part = {.slots = *slots};
    table_each(&store->databases[0].keys, count_if_in_part, &part);
    return part.tally;
}

void slot_state_discard(struct slot_state *state, struct slot_part *part)
{
    slot_set_add(&state->stale.slots, &part->slots);
    key_tally_add(&state->stale.tally, part->tally);
    state->is_copied &= part != &state->arriving;
    state->has_arrived &= part != &state->arriving;
    state->is_leaving_counted &= part != &state->leaving;
    *part = (struct slot_part){0};
}

/* Bytes, as proto/README.md describes them */

enum {
    FLAG_LEAVING_COUNTED = 1,
    FLAG_ARRIVED = 2,
    FLAG_COPIED = 4,
};

void key_tally_encode(struct key_tally tally, struct buffer *bytes)
{
    binary_put(bytes, (uint64_t)tally.key_count);
    binary_put(bytes, (uint64_t)tally.deadline_count);
    binary_put(bytes, (uint64_t)tally.timed_collection_count);
    binary_put(bytes, (uint64_t)tally.deadline_sum_ms);
    binary_put(bytes, (uint64_t)((unsigned __int128)tally.deadline_sum_ms >> 64));
}

/* Far enough from the limits that no sum of tallies overflows. */
static int64_t take_count(struct binary_reader *reader)
{
    int64_t count = (int64_t)binary_take(reader);
    reader->has_failed |= count < INT64_MIN / 256 || count > INT64_MAX / 256;
    return reader->has_failed ? 0 : count;
}

struct key_tally key_tally_take(struct binary_reader *reader)
{
    struct key_tally tally;
    tally.key_count = take_count(reader);
    tally.deadline_count = take_count(reader);
    tally.timed_collection_count = take_count(reader);
    uint64_t low = binary_take(reader);
    tally.deadline_sum_ms = (__int128)((unsigned __int128)take_count(reader) << 64 | low);
    return tally;
}

static void encode_part(const struct slot_part *part, struct buffer *bytes)
{
    binary_put_slots(bytes, &part->slots);
    key_tally_encode(part->tally, bytes);
}

static void take_part(struct binary_reader *reader, struct slot_part *part)
{
    binary_take_slots(reader, &part->slots);
    part->tally = key_tally_take(reader);
}

void slot_state_encode(const struct slot_state *state, struct buffer *bytes)
{
    binary_put(bytes, state->cluster_id);
    binary_put(bytes, state->shard_id);
    binary_put(bytes, (state->is_leaving_counted ? FLAG_LEAVING_COUNTED : 0) |
                          (state->has_arrived ? FLAG_ARRIVED : 0) |
                          (state->is_copied ? FLAG_COPIED : 0));
    binary_put_slots(bytes, &state->owned);
    encode_part(&state->leaving, bytes);
    encode_part(&state->arriving, bytes);
    encode_part(&state->stale, bytes);
    binary_put(bytes, state->next_slot_change);
}

static bool decode(struct slice bytes, struct slot_state *state)
{
    struct binary_reader reader = {.rest = bytes};
    state->cluster_id = binary_take(&reader);
    state->shard_id = binary_take(&reader);
    uint64_t flags = binary_take(&reader);
    state->is_leaving_counted = (flags & FLAG_LEAVING_COUNTED) != 0;
    state->has_arrived = (flags & FLAG_ARRIVED) != 0;
    state->is_copied = (flags & FLAG_COPIED) != 0;
    binary_take_slots(&reader, &state->owned);
    take_part(&reader, &state->leaving);
    take_part(&reader, &state->arriving);
    take_part(&reader, &state->stale);
    state->next_slot_change = (uint64_t)take_count(&reader);
    return !reader.has_failed;
}

/* Changing the state */

static void note_alarm(void *store, struct entry *name)
{
    struct key_ref ref = key_find_stored(store, 0, entry_key(name));
    if (ref.entry != NULL)
        key_note_alarm(&ref);
}

static void derive(struct store *store)
{
    struct store_slots *slots = store->slots;
    store->slots_version++;
    store->has_frozen_slots = false;
    if (slots == NULL)
        return;
    slots->hidden = slots->state.arriving.slots;
    slot_set_add(&slots->hidden, &slots->state.stale.slots);
    slots->frozen = slots->state.leaving.slots;
    slot_set_add(&slots->frozen, &slots->hidden);
    store->has_frozen_slots = !slot_set_is_empty(&slots->frozen);
    table_each(&slots->overdue, note_alarm, store);
    reclaim_table(store->reclaimer, &slots->overdue);
}

void store_set_slot_state(struct store *store, const struct slot_state *state)
{
    if (store->slots == NULL) {
        store->slots = memory_zeroed(1, sizeof *store->slots);
        table_init(&store->slots->overdue, store->heap, store->seed);
    }
    struct store_slots *slots = store->slots;
    if (!slot_set_equal(&state->stale.slots, &slots->state.stale.slots)) {
        slots->sweep_end = slots->sweep_cursor;
        slots->sweep_has_wrapped = false;
    }
    store->reveal_count += slot_set_overlaps(&slots->hidden, &state->owned);
    slots->state = *state;
    derive(store);
    struct buffer bytes = {0};
    slot_state_encode(state, &bytes);
    store_emit(store, &(struct change){.kind = CHANGE_SLOTS, .value = buffer_slice(&bytes)});
    buffer_free(&bytes);
}

bool store_apply_slot_state(struct store *store, struct slice bytes)
{
    struct slot_state state;
    if (!decode(bytes, &state))
        return false;
    store_set_slot_state(store, &state);
    return true;
}

/* For the keyspace */

bool slots_apply_counted(struct store *store, const struct change *change, key_change_fn *apply)
{
    struct store_slots *slots = store->slots;
    unsigned slot = slot_of_key(change->key);
    if (change->database != 0 || !slot_set_has(&slots->hidden, slot))
        return apply(store, change);
    bool is_arriving = slot_set_has(&slots->state.arriving.slots, slot);
    struct key_tally *tally =
        is_arriving ? &slots->state.arriving.tally : &slots->state.stale.tally;
    if (change->kind == CHANGE_DELETE && index_find_entry(&slots->overdue, change->key) != NULL)
        index_remove(&slots->overdue, change->key);
    /* A move is a walk, so the keys that it brings may be missing or partial. */
    bool was_loading = store->loading;
    store->loading |= is_arriving;
    key_tally_subtract(tally, tally_of(&store->databases[0]));
    bool fits = apply(store, change);
    key_tally_add(tally, tally_of(&store->databases[0]));
    store->loading = was_loading;
    return fits;
}

void slots_postpone_expiry(struct store *store, struct slice key)
{
    if (index_find_entry(&store->slots->overdue, key) == NULL)
        index_add(&store->slots->overdue, key, SLICE(""));
}

void slots_after_flush(struct store *store)
{
    struct slot_state *state = &store->slots->state;
    state->arriving = state->stale = (struct slot_part){0};
    state->is_copied = state->has_arrived = false;
    state->leaving.tally = (struct key_tally){0};
    derive(store);
}

void slots_adopt(struct store *store, struct store *staging)
{
    struct store_slots *old = store->slots;
    store->slots = staging->slots;
    staging->slots = old;
    derive(store);
}

void slots_free(struct store *store)
{
    if (store->slots != NULL)
        reclaim_table(store->reclaimer, &store->slots->overdue);
    free(store->slots);
}
