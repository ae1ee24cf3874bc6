/* A walk must end, and give an equal store, however keys are copied and renamed under it. */
#include "node/store/keyspace/key.h"
#include "node/tests/mirror.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum {
    KEY_COUNT = 24,
    VALUE_BYTES = 100 << 10,
    STEP_BYTES = 64 << 10,
    STEPS_MAX = 20 * KEY_COUNT,
};

struct name {
    char text[16];
};

static struct key_ref find(struct store *store, uint64_t number, struct name *name)
{
    snprintf(name->text, sizeof name->text, "key%u", (unsigned)number);
    return key_find(store, 0, slice_of(name->text));
}

static void fill(struct store *store)
{
    static char value[VALUE_BYTES];
    for (uint64_t number = 0; number < KEY_COUNT; number++) {
        struct name name;
        struct key_ref ref = find(store, number, &name);
        memset(value, (int)number + 1, sizeof value);
        key_set_string(&ref, (struct slice){value, sizeof value}, NO_DEADLINE, EVENT_NONE);
    }
}

/* Copies go from the first half of the keys to the second, and renames stay within a half. */
static void transfer(struct store *store, struct random *random)
{
    struct name source_name, target_name;
    uint64_t from = random_below(random, KEY_COUNT);
    uint64_t to = random_below(random, KEY_COUNT);
    struct key_ref source = find(store, from, &source_name);
    struct key_ref target = find(store, to, &target_name);
    if (source.entry == NULL || from == to)
        return;
    if (from < KEY_COUNT / 2 && to >= KEY_COUNT / 2)
        key_copy(&source, &target);
    else if (target.entry == NULL || (from >= KEY_COUNT / 2 && to >= KEY_COUNT / 2))
        key_rename(&source, &target, EVENT_NONE);
}

static void assert_equal_stores(const struct mirror *mirror)
{
    assert_int_equal(store_key_count(mirror->replica), store_key_count(mirror->primary));
    for (uint64_t number = 0; number < KEY_COUNT; number++) {
        struct name name;
        const struct entry *original = find(mirror->primary, number, &name).entry;
        const struct entry *copy = find(mirror->replica, number, &name).entry;
        assert_true(original == NULL ||
                    (copy != NULL && slice_equal(entry_value(original), entry_value(copy))));
    }
}

static void it_ends_though_values_are_moved_faster_than_it_sends_them(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 3 * model_seed_count(); seed++) {
        struct mirror mirror;
        struct random random = {seed};
        mirror_open(&mirror, seed);
        fill(mirror.primary);
        mirror_restart(&mirror);
        for (int steps = 0; !mirror_advance(&mirror, STEP_BYTES); steps++) {
            assert_in_range(steps, 0, STEPS_MAX);
            for (int i = 0; i < 8; i++)
                transfer(mirror.primary, &random);
        }
        assert_equal_stores(&mirror);
        mirror_close(&mirror);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_ends_though_values_are_moved_faster_than_it_sends_them),
    };
    return cmocka_run_group_tests_name("walk", tests, NULL, NULL);
}
