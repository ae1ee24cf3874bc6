/* The table and its deadline index, against an array. */
#include "node/store/table/table.h"
#include "proto/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

enum {
    KEY_COUNT = 20000
};

struct model {
    struct heap *heap;
    struct table table;
    struct random random;
    struct entry *entries[KEY_COUNT];
    unsigned visits[KEY_COUNT];
};

static int set_up(void **state)
{
    struct model *model = memory_zeroed(1, sizeof *model);
    model->heap = heap_create();
    table_init(&model->table, model->heap, 7);
    *state = model;
    return 0;
}

static struct slice name_of(const uint32_t *id)
{
    return (struct slice){(const char *)id, sizeof *id};
}

static uint32_t id_of(const struct entry *entry)
{
    uint32_t id;
    memcpy(&id, entry_key(entry).data, sizeof id);
    return id;
}

static uint64_t hash_of(const struct model *model, uint32_t id)
{
    return table_hash(&model->table, name_of(&id));
}

static void put(struct model *model, uint32_t id, size_t value_len, int64_t deadline_ms)
{
    struct entry **entry = &model->entries[id];
    if (*entry != NULL) {
        *entry =
            table_reshape(&model->table, hash_of(model, id), *entry, value_len, deadline_ms, 0);
        return;
    }
    *entry = entry_create(model->heap, name_of(&id), value_len, deadline_ms);
    table_insert(&model->table, hash_of(model, id), *entry);
}

static void drop(struct model *model, uint32_t id)
{
    if (model->entries[id] == NULL)
        return;
    table_remove(&model->table, hash_of(model, id), model->entries[id]);
    entry_free(model->heap, model->entries[id]);
    model->entries[id] = NULL;
}

static int tear_down(void **state)
{
    struct model *model = *state;
    for (uint32_t id = 0; id < KEY_COUNT; id++)
        drop(model, id);
    assert_int_equal(heap_used_bytes(model->heap), 0);
    heap_destroy(model->heap);
    free(model);
    return 0;
}

static uint32_t below(struct model *model, uint32_t limit)
{
    return (uint32_t)random_below(&model->random, limit);
}

static void assert_equals_model(struct model *model)
{
    size_t count = 0;
    for (uint32_t id = 0; id < KEY_COUNT; id++) {
        assert_ptr_equal(table_find(&model->table, name_of(&id), hash_of(model, id)),
                         model->entries[id]);
        count += model->entries[id] != NULL;
    }
    assert_int_equal(model->table.count, count);
}

static void count_visit(void *context, struct entry *entry)
{
    struct model *model = context;
    model->visits[id_of(entry)]++;
}

static void finds_what_it_holds_while_it_grows_and_shrinks(void **state)
{
    struct model *model = *state;
    static const uint32_t PUT_PERCENTS[] = {95, 50, 2, 80, 0};
    for (size_t phase = 0; phase < COUNT_OF(PUT_PERCENTS); phase++) {
        for (int step = 0; step < 3 * KEY_COUNT; step++) {
            if (below(model, 100) < PUT_PERCENTS[phase])
                put(model, below(model, KEY_COUNT), below(model, 300), NO_DEADLINE);
            else
                drop(model, below(model, KEY_COUNT));
        }
        assert_equals_model(model);
    }
}

static void takes_exactly_the_due_entries(void **state)
{
    struct model *model = *state;
    for (int64_t now_ms = 1; now_ms < 400; now_ms += 3) {
        for (int step = 0; step < (now_ms < 200 ? 600 : 10); step++) {
            if (below(model, 10) == 0)
                drop(model, below(model, KEY_COUNT));
            else
                put(model, below(model, KEY_COUNT), below(model, 9),
                    below(model, 50) == 0 ? NO_DEADLINE : now_ms + below(model, 150));
        }
        while (table_next_alarm(&model->table) < now_ms) {
            struct entry *due[TABLE_DUE_MAX];
            for (size_t count = table_take_due(&model->table, now_ms, due); count > 0; count--) {
                assert_true(entry_deadline(due[count - 1]) < now_ms);
                drop(model, id_of(due[count - 1]));
            }
        }
        for (uint32_t id = 0; id < KEY_COUNT; id++) {
            if (model->entries[id] != NULL)
                assert_true(entry_deadline(model->entries[id]) >= table_next_alarm(&model->table));
        }
    }
}

/* Keys below steady_count stay throughout; the others come, or go, between the calls. */
static void scan_while_resizing(struct model *model, uint32_t steady_count, bool grows)
{
    for (uint32_t id = 0; id < (grows ? steady_count : KEY_COUNT); id++)
        put(model, id, 0, NO_DEADLINE);
    uint32_t next_id = steady_count;
    uint64_t cursor = 0;
    do {
        cursor = table_scan(&model->table, cursor, count_visit, model);
        for (int step = 0; step < 25 && next_id < KEY_COUNT; step++, next_id++) {
            if (grows)
                put(model, next_id, 0, NO_DEADLINE);
            else
                drop(model, next_id);
        }
    } while (cursor != 0);
    assert_int_equal(next_id, KEY_COUNT);
}

static void a_scan_visits_each_steady_entry_once_while_the_table_grows(void **state)
{
    struct model *model = *state;
    scan_while_resizing(model, 1000, true);
    for (uint32_t id = 0; id < 1000; id++)
        assert_int_equal(model->visits[id], 1);
}

static void a_scan_visits_each_steady_entry_while_the_table_shrinks(void **state)
{
    struct model *model = *state;
    scan_while_resizing(model, 1000, false);
    for (uint32_t id = 0; id < 1000; id++)
        assert_true(model->visits[id] >= 1);
}

/* As SCAN does it. */
static uint64_t scan_page(struct model *model, uint64_t client_cursor)
{
    uint64_t cursor = table_cursor_mirrored(client_cursor);
    for (uint32_t left = 1 + below(model, 4); left > 0; left = cursor != 0 ? left - 1 : 0)
        cursor = table_scan(&model->table, cursor, count_visit, model);
    return table_cursor_mirrored(
        table_scan_to_round_cursor(&model->table, cursor, count_visit, model));
}

static void scan_in_small_cursors(struct model *model, uint32_t steady_count, uint32_t count_max)
{
    memset(model->visits, 0, sizeof model->visits);
    uint32_t count = steady_count + below(model, count_max - steady_count + 1);
    for (uint32_t id = 0; id < KEY_COUNT; id++) {
        if (id < count)
            put(model, id, 0, NO_DEADLINE);
        else
            drop(model, id);
    }
    uint64_t cursor = 0;
    do {
        cursor = scan_page(model, cursor);
        assert_in_range(cursor, 0, 8 * model->table.count + 8);
        uint32_t wanted = below(model, 2 + count_max / 100) > 0 ? count
                          : below(model, 3) == 0
                              ? steady_count
                              : steady_count + below(model, count_max - steady_count + 1);
        while (count < wanted)
            put(model, count++, 0, NO_DEADLINE);
        while (count > wanted)
            drop(model, --count);
    } while (cursor != 0);
    for (uint32_t id = 0; id < steady_count; id++)
        assert_true(model->visits[id] >= 1);
}

static void small_cursors_miss_nothing_while_the_table_grows_and_shrinks(void **state)
{
    struct model *model = *state;
    for (int round = 0; round < 120; round++) {
        uint32_t count_max = round % 20 == 0 ? KEY_COUNT : 2 + below(model, round % 2 ? 3000 : 60);
        scan_in_small_cursors(model, 1 + below(model, count_max / 2), count_max);
    }
}

static void small_cursors_repeat_nothing_in_a_table_at_rest(void **state)
{
    struct model *model = *state;
    for (uint32_t count = 1; count <= KEY_COUNT; count += 1 + count / 2) {
        scan_in_small_cursors(model, count, count);
        for (uint32_t id = 0; id < count; id++)
            assert_int_equal(model->visits[id], 1);
    }
}

static void random_draws_reach_every_entry(void **state)
{
    struct model *model = *state;
    assert_null(table_random(&model->table, &model->random));
    for (uint32_t id = 0; id < 2000; id++)
        put(model, id, 0, NO_DEADLINE);
    for (int draw = 0; draw < 100000; draw++)
        count_visit(model, table_random(&model->table, &model->random));
    for (uint32_t id = 0; id < 2000; id++)
        assert_in_range(model->visits[id], 10, 150);
}

static void stays_compact_and_exact_while_entries_come_and_go(void **state)
{
    struct model *model = *state;
    for (uint32_t id = 0; id < KEY_COUNT / 2; id++) {
        put(model, id, 0, NO_DEADLINE);
        if (id >= 2000)
            assert_in_range(table_overhead_bytes(&model->table), 0, id * 21 / 2);
    }
    for (uint32_t id = KEY_COUNT / 2; id < 10 * KEY_COUNT; id++) {
        drop(model, (id - KEY_COUNT / 2) % KEY_COUNT);
        put(model, id % KEY_COUNT, 0, NO_DEADLINE);
    }
    assert_equals_model(model);
    assert_in_range(table_overhead_bytes(&model->table), 0, KEY_COUNT / 2 * 11);
}

static void a_sweep_finds_the_few_timed_entries_wherever_they_have_moved(void **state)
{
    struct model *model = *state;
    for (int round = 0; round < 40; round++) {
        for (int step = 0; step < 2000; step++) {
            if (below(model, 40) < (uint32_t)round)
                drop(model, below(model, 4000));
            else
                put(model, below(model, 4000), 0,
                    below(model, 80) == 0 ? INT64_MAX - 1 : NO_DEADLINE);
        }
        size_t missing = 0;
        for (uint32_t id = 0; id < 4000; id++)
            missing += model->entries[id] != NULL && model->entries[id]->has_deadline;
        uint64_t cursor = 0;
        do
            missing -=
                table_sweep(&model->table, &cursor, true, (struct entry *[TABLE_SWEEP_MAX]){0});
        while (cursor != 0);
        assert_int_equal(missing, 0);
    }
}

static void assert_filled(const struct entry *entry, size_t len, char filler)
{
    const char *bytes = entry_value(entry).data;
    assert_true(len == 0 || (bytes[0] == filler && memcmp(bytes, bytes + 1, len - 1) == 0));
}

/* On both sides of each length at which an entry changes its layout or its kind of block. */
static void an_entry_keeps_its_parts_through_every_shape(void **state)
{
    static const size_t LENGTHS[] = {0,
                                     254,
                                     LEADING_VALUE_BYTES - 24,
                                     LEADING_VALUE_BYTES - 2,
                                     LEADING_VALUE_BYTES + 5000,
                                     (4 << 20) - 24,
                                     5 << 20};
    static const int64_t DEADLINES[] = {NO_DEADLINE, 0, UINT48_MAX, UINT48_MAX + 1, INT64_MAX - 1};
    static const char NAMES[20000] = "a name, and then zeroes";
    struct model *model = *state;
    struct table *table = &model->table;
    for (int is_member = 0; is_member <= 1; is_member++) {
        struct slice name = {NAMES, 1};
        struct entry *entry =
            (is_member ? entry_create_member : entry_create)(model->heap, name, 0, NO_DEADLINE);
        for (int step = 0; step < 120; step++) {
            uint64_t hash = table_hash(table, name);
            size_t len = LENGTHS[below(model, COUNT_OF(LENGTHS))] + below(model, 4);
            size_t kept_len = len < entry_value(entry).len ? len : entry_value(entry).len;
            int64_t deadline_ms = DEADLINES[below(model, COUNT_OF(DEADLINES))];
            table_insert(table, hash, entry);
            entry = table_reshape(table, hash, entry, len, deadline_ms, kept_len);
            assert_ptr_equal(table_find(table, name, hash), entry);
            assert_filled(entry, kept_len, (char)step);
            memset(entry_value_bytes(entry), step + 1, len);
            table_remove(table, hash, entry);

            name.len = below(model, below(model, 4) == 0 ? sizeof NAMES : 300);
            entry = entry_rename(model->heap, entry, name);
            assert_true(slice_equal(entry_key(entry), name));
            assert_int_equal(entry_value(entry).len, len);
            assert_filled(entry, len, (char)(step + 1));
            assert_int_equal(entry_deadline(entry), deadline_ms);
        }
        entry_free(model->heap, entry);
    }
}

static void freed_large_values_go_back_in_pieces_and_never_pile_up(void **state)
{
    struct model *model = *state;
    for (uint32_t id = 0; id < 40; id++) {
        put(model, id % 2, 300000 + below(model, 9 << 20), NO_DEADLINE);
        assert_in_range(heap_held_bytes(model->heap), 0, 32 << 20);
    }
    drop(model, 0);
    drop(model, 1);
    size_t mapped_bytes = (5 << 20) + 48;
    heap_unmap(model->heap,
               mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
               mapped_bytes);
    for (int trims = 0; trims < 100; trims++) {
        size_t held_bytes = heap_held_bytes(model->heap);
        heap_trim(model->heap);
        assert_in_range(held_bytes - heap_held_bytes(model->heap), 0, 2 << 20);
    }
    assert_in_range(heap_held_bytes(model->heap), 0, 128 << 10);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(finds_what_it_holds_while_it_grows_and_shrinks),
        TEST(takes_exactly_the_due_entries),
        TEST(a_scan_visits_each_steady_entry_once_while_the_table_grows),
        TEST(a_scan_visits_each_steady_entry_while_the_table_shrinks),
        TEST(small_cursors_miss_nothing_while_the_table_grows_and_shrinks),
        TEST(small_cursors_repeat_nothing_in_a_table_at_rest),
        TEST(random_draws_reach_every_entry),
        TEST(stays_compact_and_exact_while_entries_come_and_go),
        TEST(a_sweep_finds_the_few_timed_entries_wherever_they_have_moved),
        TEST(an_entry_keeps_its_parts_through_every_shape),
        TEST(freed_large_values_go_back_in_pieces_and_never_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
