#include "node/store/keyspace/apply.h"
#include "node/store/keyspace/expiry.h"
#include "node/store/keyspace/key.h"
#include "node/store/keyspace/slot_sweep.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum {
    KEY_COUNT = 20000,
    DEADLINE_MS = 1000,
};

static struct slot_set slots_of(unsigned first, unsigned last)
{
    struct slot_set slots = {0};
    slot_set_add_range(&slots, (struct slot_range){first, last});
    return slots;
}

/* The lower half of the slots is arriving, and every key has a deadline. */
static int fill(void **state)
{
    struct store *store = *state = store_create(1, 1);
    store_set_slot_state(store, &(struct slot_state){.cluster_id = 1,
                                                     .owned = slots_of(8192, 16383),
                                                     .arriving.slots = slots_of(0, 8191)});
    for (int i = 0; i < KEY_COUNT; i++) {
        char key[16];
        snprintf(key, sizeof key, "key%d", i);
        store_apply(store,
                    &(struct change){CHANGE_SET, .key = slice_of(key), .number = DEADLINE_MS});
    }
    return 0;
}

static int destroy(void **state)
{
    store_destroy(*state);
    return 0;
}

static void frozen_keys_expire_once_they_are_owned(void **state)
{
    struct store *store = *state;
    struct slot_state slots = *store_slot_state(store);
    store->now_ms = DEADLINE_MS + 1;
    while (expiry_step(store))
        continue;
    assert_int_equal(store_tally(store, 0).key_count, 0);
    assert_int_equal(store_key_count(store), slots.arriving.tally.key_count);
    assert_int_equal(expiry_next_deadline(store), NO_DEADLINE);

    slots.owned = slots_of(0, 16383);
    slots.arriving = (struct slot_part){0};
    store_set_slot_state(store, &slots);
    while (expiry_step(store))
        continue;
    assert_int_equal(store_key_count(store), 0);
}

static void the_sweep_takes_slots_that_are_added_halfway(void **state)
{
    struct store *store = *state;
    struct slot_state slots = *store_slot_state(store);
    size_t halfway_count = KEY_COUNT - (size_t)slots.arriving.tally.key_count / 2;
    slot_state_discard(&slots, &slots.arriving);
    store_set_slot_state(store, &slots);
    while (store_key_count(store) > halfway_count)
        assert_true(slot_sweep_step(store));

    slots = *store_slot_state(store);
    slots.owned = slots_of(12288, 16383);
    slots.leaving.slots = slots_of(8192, 12287);
    slots.leaving.tally = store_count_slots(store, &slots.leaving.slots);
    slot_state_discard(&slots, &slots.leaving);
    store_set_slot_state(store, &slots);
    int64_t owned_count = store_count_slots(store, &slots.owned).key_count;
    do
        assert_int_equal(store_tally(store, 0).key_count, owned_count);
    while (slot_sweep_step(store));
    assert_int_equal(store_key_count(store), owned_count);
    assert_false(store->has_frozen_slots);
}

static void a_state_that_is_cut_short_or_out_of_range_changes_nothing(void **state)
{
    struct store *store = *state;
    struct slot_state slots = *store_slot_state(store);
    uint64_t version = store->slots_version;
    struct buffer bytes = {0};
    slot_state_encode(&slots, &bytes);
    for (size_t len = 0; len < bytes.len; len++)
        assert_false(store_apply_slot_state(store, (struct slice){bytes.data, len}));
    bytes.data[4 * sizeof(uint64_t) + 3] = 0x40; /* the last owned slot */
    assert_false(store_apply_slot_state(store, buffer_slice(&bytes)));
    bytes.len = 0;
    slots.stale.tally.key_count = INT64_MIN;
    slot_state_encode(&slots, &bytes);
    assert_false(store_apply_slot_state(store, buffer_slice(&bytes)));
    assert_int_equal(store->slots_version, version);
    buffer_free(&bytes);
}

#define FILLED(test) cmocka_unit_test_setup_teardown(test, fill, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FILLED(frozen_keys_expire_once_they_are_owned),
        FILLED(the_sweep_takes_slots_that_are_added_halfway),
        FILLED(a_state_that_is_cut_short_or_out_of_range_changes_nothing),
    };
    return cmocka_run_group_tests_name("slot state", tests, NULL, NULL);
}
