/* Lookups that rely on a prefetch, while the keys change between the two. */
#include "node/store/keyspace/key.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    NAME_COUNT = 12,
    HINT_COUNT = 50,
    DATABASE_COUNT = 2
};

static const char TEXT[400] = "names of all lengths share these bytes, but for the first";

static struct key_hint any_hint(struct random *random)
{
    size_t name = random_below(random, NAME_COUNT);
    return (struct key_hint){.database = (unsigned)random_below(random, DATABASE_COUNT),
                             .key = {TEXT + name % 2, name / 2 * 7}};
}

static void change_something(struct store *store, struct random *random)
{
    struct key_hint hint = any_hint(random);
    struct key_hint other = any_hint(random);
    struct key_ref ref = key_find_stored(store, hint.database, hint.key);
    struct key_ref target = key_find_stored(store, other.database, other.key);
    uint64_t choice = random_below(random, 20);
    if (ref.entry == NULL || choice < 8)
        key_set_string(&ref, (struct slice){TEXT, random_below(random, 300)}, NO_DEADLINE,
                       EVENT_SET);
    else if (choice < 10)
        key_delete(&ref, EVENT_DEL);
    else if (choice < 12)
        key_set_deadline(&ref, 1000, EVENT_EXPIRE);
    else if (choice < 14)
        key_resize_value(&ref, random_below(random, 300));
    else if (choice < 18 && target.entry != ref.entry && choice % 2 == 0)
        key_rename(&ref, &target, EVENT_NONE);
    else if (choice < 18 && target.entry != ref.entry)
        key_copy(&ref, &target);
    else if (choice == 18)
        store_swap(store, 0, 1);
    else
        store_flush(store, hint.database, false);
}

static void a_guess_never_changes_what_is_found(void **state)
{
    (void)state;
    struct store *store = store_create(DATABASE_COUNT, 1);
    struct random random = {1};
    for (int round = 0; round < 4000; round++) {
        struct key_hint hints[HINT_COUNT];
        struct table_guess guesses[HINT_COUNT + 1];
        for (size_t i = 0; i < HINT_COUNT; i++)
            hints[i] = any_hint(&random);
        store_guess(store, hints, HINT_COUNT, guesses);
        store->guessed_moves = store->entry_moves;
        for (size_t i = 0; i < HINT_COUNT; i++) {
            if (random_below(&random, 15) == 0)
                change_something(store, &random);
            store->guess = &guesses[i];
            unsigned database = hints[i].database ^ (random_below(&random, 10) == 0);
            struct key_ref found = key_find(store, database, hints[i].key);
            struct key_ref stored = key_find_stored(store, database, hints[i].key);
            assert_ptr_equal(found.entry, stored.entry);
            assert_int_equal(found.hash, stored.hash);
        }
        store_forget_guesses(store);
        assert_int_equal(store_key_count(store),
                         store->databases[0].keys.count + store->databases[1].keys.count);
    }
    store_destroy(store);
}

static void a_key_differs_from_one_with_any_byte_changed(void **state)
{
    (void)state;
    struct heap *heap = heap_create();
    for (size_t len = 0; len < 40; len++) {
        char name[40];
        memcpy(name, TEXT, sizeof name);
        struct entry *entry = entry_create(heap, (struct slice){name, len}, 0, NO_DEADLINE);
        for (size_t changed = 0; changed < sizeof name; changed++) {
            name[changed]++;
            assert_int_equal(entry_has_key(entry, (struct slice){name, len}), changed >= len);
            name[changed]--;
        }
        assert_false(entry_has_key(entry, (struct slice){name, len + 1}));
        entry_free(heap, entry);
    }
    heap_destroy(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_guess_never_changes_what_is_found),
        cmocka_unit_test(a_key_differs_from_one_with_any_byte_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
