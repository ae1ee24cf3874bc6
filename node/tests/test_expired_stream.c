/* expired-stream, on a clock that the test moves. */
#include "node/clients/blocking.h"
#include "node/clients/expired_stream.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/desk.h"

#include <stdio.h>

static void record_into_log(struct desk *desk, int64_t max_length)
{
    buffer_append(&desk->config.expired_stream.key, SLICE("log"));
    desk->config.expired_stream.max_length = max_length;
}

static void expire_actively(struct desk *desk, int64_t later_ms)
{
    desk->store->now_ms += later_ms;
    for (bool has_more = true; has_more; expired_stream_write(desk->hub))
        has_more = expiry_step(desk->store);
    blocking_serve(desk->hub);
}

static void entry_has_key_database_type_deadline_and_a_strings_value(void **state)
{
    struct desk *desk = *state;
    record_into_log(desk, 10);
    EXPECT(desk, "SET s hello PX 10", "+OK");
    desk->other.database = 3;
    EXPECT_OTHER(desk, "RPUSH l a", ":1");
    EXPECT_OTHER(desk, "PEXPIRE l 20", ":1");
    expire_actively(desk, 10);
    EXPECT(desk, "EXISTS log", ":0");
    expire_actively(desk, 1);
    expire_actively(desk, 10);
    EXPECT(desk, "XRANGE log - +",
           "*2 *2 $9 1000011-0 *10 $3 key $1 s $2 db $1 0 $4 type $6 string $8 deadline $7 1000010 "
           "$5 value $5 hello "
           "*2 $9 1000021-0 *8 $3 key $1 l $2 db $1 3 $4 type $4 list $8 deadline $7 1000020");
}

static void command_that_meets_an_expired_key_adds_its_entry(void **state)
{
    static const char *const commands[] = {"GET k",     "SET k new",    "DEL k",
                                           "RPUSH k a", "RENAME k k2",  "SORT n BY k*",
                                           "WATCH k",   "BITOP NOT d k"};
    struct desk *desk = *state;
    record_into_log(desk, 100);
    EXPECT(desk, "RPUSH n ''", ":1");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        char length[16];
        snprintf(length, sizeof length, ":%zu", i + 1);
        EXPECT(desk, "SET k v PX 1", "+OK");
        desk->store->now_ms += 2;
        desk_run(desk, &desk->client, commands[i]);
        assert_int_equal(desk->hub->noted_expiries.len, 0);
        EXPECT(desk, "XLEN log", length);
    }
}

static void other_ends_of_a_key_add_nothing(void **state)
{
    struct desk *desk = *state;
    record_into_log(desk, 10);
    EXPECT(desk, "SET deleted v PX 5", "+OK");
    EXPECT(desk, "DEL deleted", ":1");
    EXPECT(desk, "SET past v", "+OK");
    EXPECT(desk, "PEXPIREAT past 1", ":1");
    EXPECT(desk, "HSETEX fields PX 5 FIELDS 1 f v", ":1");
    expire_actively(desk, 10);
    EXPECT(desk, "DBSIZE", ":0");
}

static void oldest_entries_go_beyond_the_maximum_length(void **state)
{
    struct desk *desk = *state;
    record_into_log(desk, 3);
    for (int i = 0; i < 5; i++) {
        EXPECT(desk, "SET k v PX 1", "+OK");
        expire_actively(desk, 2);
    }
    EXPECT(desk, "XLEN log", ":3");
    EXPECT(desk, "XRANGE log - 1000005", "*0");
}

static void waiting_consumer_is_served(void **state)
{
    struct desk *desk = *state;
    record_into_log(desk, 10);
    EXPECT(desk, "XGROUP CREATE log g $ MKSTREAM", "+OK");
    EXPECT_OTHER(desk, "XREADGROUP GROUP g c BLOCK 0 STREAMS log >", "");
    EXPECT(desk, "SET k v PX 1", "+OK");
    expire_actively(desk, 2);
    assert_non_null(strstr(desk_run(desk, &desk->other, ""), "$3 key $1 k "));
}

static void stream_that_expires_starts_again_with_its_own_entry(void **state)
{
    struct desk *desk = *state;
    record_into_log(desk, 10);
    EXPECT(desk, "XADD log 1-1 f v", "$3 1-1");
    EXPECT(desk, "PEXPIRE log 1", ":1");
    EXPECT(desk, "SET k v PX 1", "+OK");
    desk->store->now_ms += 2;
    EXPECT(desk, "GET k", "$-1");
    EXPECT(desk, "XLEN log", ":2");
    EXPECT(desk, "TTL log", ":-1");
}

static void value_of_another_type_under_the_name_is_left_alone(void **state)
{
    struct desk *desk = *state;
    record_into_log(desk, 10);
    EXPECT(desk, "SET log mine", "+OK");
    EXPECT(desk, "SET k v PX 1", "+OK");
    expire_actively(desk, 2);
    EXPECT(desk, "MGET log k", "*2 $4 mine $-1");
    assert_true(desk->hub->is_losing_expiries);
}

static void replica_adds_nothing_for_a_key_that_it_hides(void **state)
{
    struct desk *desk = *state;
    record_into_log(desk, 10);
    EXPECT(desk, "SET k v PX 1", "+OK");
    desk->store->expiry_rule = EXPIRY_HIDE;
    expire_actively(desk, 2);
    EXPECT(desk, "EXISTS k log", ":0");
    desk->store->expiry_rule = EXPIRY_DELETE;
    expire_actively(desk, 0);
    EXPECT(desk, "XLEN log", ":1");
}

static void when_off_an_expiry_copies_nothing_and_is_one_change(void **state)
{
    struct desk *desk = *state;
    EXPECT(desk, "SET k v PX 1", "+OK");
    uint64_t change_count = desk->store->change_count;
    expire_actively(desk, 2);
    assert_int_equal(desk->store->change_count, change_count + 1);
    assert_int_equal(desk->hub->noted_expiries.capacity, 0);
    EXPECT(desk, "DBSIZE", ":0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DESK_TEST(entry_has_key_database_type_deadline_and_a_strings_value),
        DESK_TEST(command_that_meets_an_expired_key_adds_its_entry),
        DESK_TEST(other_ends_of_a_key_add_nothing),
        DESK_TEST(oldest_entries_go_beyond_the_maximum_length),
        DESK_TEST(waiting_consumer_is_served),
        DESK_TEST(stream_that_expires_starts_again_with_its_own_entry),
        DESK_TEST(value_of_another_type_under_the_name_is_left_alone),
        DESK_TEST(replica_adds_nothing_for_a_key_that_it_hides),
        DESK_TEST(when_off_an_expiry_copies_nothing_and_is_one_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
