#include "node/store/keyspace/slot_sweep.h"

#include "node/store/keyspace/apply.h"

enum {
    STEP_SCANS = 32
};

struct finds {
    const struct slot_set *stale;
    struct buffer entries;
};

static void note_if_stale(void *context, struct entry *entry)
{
    struct finds *finds = context;
    if (slot_set_has(finds->stale, slot_of_key(entry_key(entry))))
        *BUFFER_PUSH(&finds->entries, struct entry *) = entry;
}

static bool is_round(const struct store_slots *slots)
{
    return slots->sweep_has_wrapped && slots->sweep_cursor >= slots->sweep_end;
}

static bool has_stale_slots(const struct store *store)
{
    return store->has_frozen_slots && !slot_set_is_empty(&store->slots->state.stale.slots);
}

bool slot_sweep_step(struct store *store)
{
    if (!has_stale_slots(store))
        return false;
    struct store_slots *slots = store->slots;
    struct finds finds = {.stale = &slots->state.stale.slots};
    for (size_t i = 0; i < STEP_SCANS && !is_round(slots); i++) {
        slots->sweep_cursor =
            table_scan(&store->databases[0].keys, slots->sweep_cursor, note_if_stale, &finds);
        if (slots->sweep_cursor != 0)
            continue;
        if (slots->sweep_has_wrapped)
            slots->sweep_end = 0;
        slots->sweep_has_wrapped = true;
        break; /* lest a key be found twice */
    }
    for (size_t i = 0; i < BUFFER_COUNT(&finds.entries, struct entry *); i++) {
        struct slice key = entry_key(BUFFER_ITEMS(&finds.entries, struct entry *)[i]);
        store_apply(store, &(struct change){.kind = CHANGE_DELETE, .key = key});
    }
    buffer_free(&finds.entries);
    if (is_round(slots)) {
        struct slot_state state = slots->state;
        state.stale = (struct slot_part){0};
        store_set_slot_state(store, &state);
    }
    return true;
}

bool slot_sweep_can_free(const struct store *store)
{
    if (!store->has_frozen_slots)
        return false;
    const struct slot_state *state = &store->slots->state;
    return state->stale.tally.key_count > 0 ||
           (state->arriving.tally.key_count > 0 && !state->has_arrived &&
            !store->slots->evicts_for_arrivals);
}

bool slot_sweep_make_room(struct store *store)
{
    if (!slot_sweep_can_free(store))
        return false;
    if (store->slots->state.stale.tally.key_count <= 0) {
        struct slot_state state = store->slots->state;
        slot_state_discard(&state, &state.arriving);
        store_set_slot_state(store, &state);
    }
    return slot_sweep_step(store);
}
