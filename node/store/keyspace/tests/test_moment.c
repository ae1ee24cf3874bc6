/* Each key of a moment is yielded exactly once, in the cases that random commands seldom reach. */
#include "node/store/keyspace/key.h"
#include "proto/memory.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    KEY_COUNT = 60000,
    SEEDS = 6,
};

static struct key_ref find(struct store *store, const uint32_t *number)
{
    return key_find(store, 0, (struct slice){(const char *)number, sizeof *number});
}

static void set_all(struct store *store)
{
    for (uint32_t number = 0; number < KEY_COUNT; number++) {
        struct key_ref ref = find(store, &number);
        key_set_string(&ref, SLICE("value"), NO_DEADLINE, EVENT_NONE);
    }
}

static void count(void *counts, unsigned database, const struct entry *entry)
{
    (void)database;
    uint32_t number;
    memcpy(&number, entry_key(entry).data, sizeof number);
    ((uint8_t *)counts)[number]++;
}

static uint8_t *start_counting(struct store *store)
{
    uint8_t *counts = memory_zeroed(KEY_COUNT, 1);
    moment_start(store, (struct moment_sink){.take = count, .context = counts});
    return counts;
}

static void finish_and_expect(struct store *store, uint8_t *counts, unsigned each)
{
    while (moment_step(store))
        continue;
    for (size_t number = 0; number < KEY_COUNT; number++)
        assert_int_equal(counts[number], each);
    free(counts);
}

static void a_table_that_shrinks_yields_no_key_twice(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct store *store = store_create(1, seed);
        set_all(store);
        uint8_t *counts = start_counting(store);
        moment_step(store);
        for (uint32_t number = 0; number < KEY_COUNT; number++) {
            struct key_ref ref = find(store, &number);
            if (counts[number] == 0)
                key_delete(&ref, EVENT_NONE);
        }
        finish_and_expect(store, counts, 1);
        store_destroy(store);
    }
}

static void an_abandoned_moment_hides_no_key_from_the_next(void **state)
{
    (void)state;
    struct store *store = store_create(1, 1);
    set_all(store);
    uint8_t *counts = start_counting(store);
    set_all(store);
    moment_abandon(store);
    finish_and_expect(store, counts, 1);
    finish_and_expect(store, start_counting(store), 1);
    store_destroy(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_that_shrinks_yields_no_key_twice),
        cmocka_unit_test(an_abandoned_moment_hides_no_key_from_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
