#include "replication/membership/directory.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define RECORD(epoch)                                                                      \
    SLICE("{\"format\":1,\"cluster\":\"0000000000000001\",\"epoch\":" #epoch               \
          ",\"primary\":\"a:1\","                                                          \
          "\"members\":[{\"name\":\"a:1\",\"id\":\"0000000000000002\",\"in_sync\":true}]," \
          "\"slots\":[]}")

static void change(struct directory *directory, const char *key, struct slice value,
                   int64_t revision)
{
    directory_take_changes(
        directory, &(struct coordinator_entry){slice_of(key), value, revision, value.len == 0}, 1);
}

static void shards_are_kept_in_order_and_other_keys_are_passed_by(void **state)
{
    (void)state;
    static const char *const KEYS[] = {"shards/m", "cluster", "shards/z", "shards/", "shards/a"};
    struct directory directory = {0};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        change(&directory, KEYS[i], RECORD(1), 1);
    assert_int_equal(directory_count(&directory), 3);
    assert_int_equal(directory.change_count, 3);
    assert_string_equal(directory_at(&directory, 0)->name, "a");
    assert_ptr_equal(directory_find(&directory, SLICE("z")), directory_at(&directory, 2));
    assert_null(directory_find(&directory, SLICE("b")));
    directory_free(&directory);
}

static void late_news_changes_nothing(void **state)
{
    (void)state;
    struct directory directory = {0};
    change(&directory, "shards/a", RECORD(2), 9);
    change(&directory, "shards/a", RECORD(1), 8);
    change(&directory, "shards/a", SLICE(""), 9);
    assert_true(directory_entry_has_record(directory_at(&directory, 0)));
    assert_int_equal(directory_at(&directory, 0)->record.epoch, 2);
    assert_int_equal(directory.change_count, 1);
    directory_free(&directory);
}

static void the_last_sound_record_outlasts_a_malformed_one(void **state)
{
    (void)state;
    struct directory directory = {0};
    change(&directory, "shards/a", RECORD(2), 1);
    const struct directory_entry *entry = directory_at(&directory, 0);
    change(&directory, "shards/a", SLICE("{"), 2);
    assert_true(entry->fault.len > 0 && entry->revision == 2 && entry->record.epoch == 2);
    change(&directory, "shards/a", RECORD(3), 3);
    assert_true(entry->fault.len == 0 && entry->record.epoch == 3);
    change(&directory, "shards/a", SLICE(""), 4);
    assert_false(directory_entry_has_record(entry));
    directory_free(&directory);
}

static void a_snapshot_stands_even_where_it_goes_back(void **state)
{
    (void)state;
    struct directory directory = {0};
    change(&directory, "shards/a", RECORD(5), 50);
    change(&directory, "shards/b", RECORD(5), 51);
    directory_take_snapshot(
        &directory, &(struct coordinator_entry){SLICE("shards/a"), RECORD(1), .revision = 3}, 1);
    assert_int_equal(directory_at(&directory, 0)->record.epoch, 1);
    assert_false(directory_entry_has_record(directory_at(&directory, 1)));
    change(&directory, "shards/b", RECORD(1), 4);
    assert_true(directory_entry_has_record(directory_at(&directory, 1)));
    directory_free(&directory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_are_kept_in_order_and_other_keys_are_passed_by),
        cmocka_unit_test(late_news_changes_nothing),
        cmocka_unit_test(the_last_sound_record_outlasts_a_malformed_one),
        cmocka_unit_test(a_snapshot_stands_even_where_it_goes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
