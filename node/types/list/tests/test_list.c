/* A list against a plain array, on a primary and on replicas that copy it while it changes. */
#include "node/tests/mirror.h"
#include "node/types/list/list.h"
#include "proto/memory.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/param.h>

#include <cmocka.h>

#define KEY SLICE("list")

enum {
    TEXT_MAX = 20000,
    STEPS = 12000
};

struct model {
    struct random random;
    struct mirror mirror;
    uint64_t long_text_odds; /* one in so many */
    uint64_t *numbers;       /* each element is spelled from one */
    size_t length;
    size_t last_index;
};

static uint64_t roll(struct model *model, uint64_t sides)
{
    return random_below(&model->random, sides);
}

/* Integers of every width, and texts on both sides of each length that matters. */
static struct slice spell(const struct model *model, uint64_t number, char room[TEXT_MAX])
{
    static const size_t long_lens[] = {95, 96, 2042, 2046, 4095, 4096, 8182, 8183, TEXT_MAX};
    if (number % 3 == 0)
        return number_format_integer(room, (int64_t)(number * 0x9e3779b97f4a7c15) >> number % 64);
    size_t len = number / 3 % model->long_text_odds == 0
                     ? long_lens[number / 7 % COUNT_OF(long_lens)]
                     : number % 41;
    memset(room, '-', len);
    sprintf(room, "0%" PRIu64, number);
    return (struct slice){room, len};
}

static void expect_element(const struct model *model, struct slice text, size_t index)
{
    char room[TEXT_MAX];
    assert_true(slice_equal(text, spell(model, model->numbers[index], room)));
}

/* An end, a neighbour of the last place, or anywhere: each has its own way of being found. */
static size_t draw_index(struct model *model, size_t count)
{
    size_t choices[] = {0, count - 1, (model->last_index + roll(model, 3)) % count,
                        roll(model, count)};
    return model->last_index = choices[roll(model, COUNT_OF(choices))];
}

static void insert(struct model *model, struct key_ref *ref)
{
    char room[TEXT_MAX];
    size_t index = draw_index(model, model->length + 1);
    uint64_t *at = model->numbers + index;
    memmove(at + 1, at, (model->length++ - index) * sizeof *at);
    *at = roll(model, 100000);
    if (ref->entry == NULL)
        key_create(ref, TYPE_LIST, NO_DEADLINE);
    list_insert(ref, index, spell(model, *at, room), EVENT_NONE);
}

static void replace(struct model *model, struct key_ref *ref)
{
    char room[TEXT_MAX];
    size_t index = draw_index(model, model->length);
    model->numbers[index] = roll(model, 100000);
    list_replace(ref, index, spell(model, model->numbers[index], room), EVENT_NONE);
}

static void remove_some(struct model *model, struct key_ref *ref, size_t count_max)
{
    size_t count = 1 + roll(model, MIN(count_max, model->length));
    size_t index = draw_index(model, model->length - count + 1);
    model->length -= count;
    uint64_t *at = model->numbers + index;
    memmove(at, at + count, (model->length - index) * sizeof *at);
    list_remove(ref, index, count, EVENT_NONE);
    key_changed(ref, EVENT_NONE);
}

static void read_one(struct model *model, const struct entry *entry)
{
    struct list_iterator iterator;
    size_t index = draw_index(model, model->length);
    list_seek(&iterator, entry, index);
    expect_element(model, list_next(&iterator), index);
}

static void change(struct model *model, size_t wanted_length)
{
    struct key_ref ref = key_find(model->mirror.primary, 0, KEY);
    uint64_t choice = roll(model, 10);
    if (model->length == 0 || choice < (model->length < wanted_length ? 7 : 2))
        insert(model, &ref);
    else if (choice == 8)
        replace(model, &ref);
    else if (choice == 9)
        read_one(model, ref.entry);
    else
        remove_some(model, &ref, roll(model, 300) == 0 ? SIZE_MAX : 2);
}

static void check_search(struct model *model, const struct entry *entry)
{
    char wanted_room[TEXT_MAX];
    char room[TEXT_MAX];
    struct element wanted =
        element_of(spell(model, model->numbers[roll(model, model->length)], wanted_room));
    size_t first = 0;
    while (!slice_equal(spell(model, model->numbers[first], room), wanted.text))
        first++;
    struct list_iterator iterator;
    list_seek(&iterator, entry, 0);
    assert_int_equal(list_search(&iterator, false, model->length, &wanted, true), first);
    list_seek(&iterator, entry, first);
    assert_int_equal(list_search(&iterator, true, first, &wanted, true), first);
}

static void check(struct model *model, struct store *store, struct slice key)
{
    const struct entry *entry = key_find(store, 0, key).entry;
    assert_int_equal(entry != NULL ? list_length(entry) : 0, model->length);
    if (entry == NULL)
        return;
    struct list_iterator iterator;
    list_seek(&iterator, entry, 0);
    for (size_t i = 0; i < model->length; i++)
        expect_element(model, list_next(&iterator), i);
    for (size_t i = model->length; i > 0; i--)
        expect_element(model, list_previous(&iterator), i - 1);
    check_search(model, entry);
}

static void check_all(struct model *model)
{
    struct store *primary = model->mirror.primary;
    struct key_ref source = key_find(primary, 0, KEY);
    struct key_ref copy = key_find(primary, 0, SLICE("copy"));
    check(model, primary, KEY);
    check(model, model->mirror.replica, KEY);
    if (source.entry == NULL)
        return;
    key_copy(&source, &copy);
    check(model, primary, copy.key);
    key_delete(&copy, EVENT_DEL);
}

static void run_model(uint64_t seed, size_t length_max, uint64_t long_text_odds)
{
    struct model model = {.random = {seed}, .long_text_odds = long_text_odds};
    model.numbers = memory_zeroed(STEPS, sizeof *model.numbers);
    mirror_open(&model.mirror, seed);
    mirror_restart(&model.mirror);
    size_t checks = 0;
    for (size_t step = 0; step < STEPS; step++) {
        change(&model, step < STEPS * 3 / 4 ? length_max : 0);
        if (mirror_advance(&model.mirror, roll(&model, 8) == 0 ? 4000 : 1) &&
            roll(&model, 200) == 0) {
            check_all(&model);
            checks++;
            mirror_restart(&model.mirror);
        }
    }
    assert_true(checks > 3);
    mirror_close(&model.mirror);
    free(model.numbers);
}

static void list_follows_the_model(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= model_seed_count(); seed++) {
        run_model(seed, 3, 3);
        run_model(seed, 120, 1000);
        run_model(seed, 400, 5);
        run_model(seed, 5000, 200);
    }
}

static void appended_runs_make_the_same_list(void **state)
{
    (void)state;
    struct model model = {.random = {1}, .long_text_odds = 50};
    model.numbers = memory_zeroed(STEPS, sizeof *model.numbers);
    mirror_open(&model.mirror, 1);
    for (size_t round = 0; round < 200; round++) {
        struct key_ref ref = key_find(model.mirror.primary, 0, KEY);
        if (round % 5 == 0) {
            key_create(&ref, TYPE_LIST, NO_DEADLINE);
            model.length = 0;
        }
        char bytes[TEXT_MAX + ELEMENT_OVERHEAD_MAX];
        char room[TEXT_MAX];
        struct element_run run = {.start = bytes};
        for (size_t count = 1 + roll(&model, round % 2 == 0 ? 3 : 400); run.count < count;) {
            uint64_t number = model.numbers[model.length] = roll(&model, 100000);
            struct element element = element_of(spell(&model, number, room));
            if (run.count > 0 && run.size + element.size > ELEMENT_RUN_BYTES_MAX)
                break;
            run.size = (size_t)(element_write(bytes + run.size, &element) - bytes);
            run.count++;
            model.length++;
        }
        list_append_run(&ref, run);
        insert(&model, &ref);
        check(&model, model.mirror.primary, KEY);
    }
    mirror_close(&model.mirror);
    free(model.numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(list_follows_the_model),
        cmocka_unit_test(appended_runs_make_the_same_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
