/* expired-stream, on a clock that the test moves. */
#include "node/clients/keys/blocking.h"
#include "node/clients/keys/expired_stream.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/fixture.h"

#include <stdio.h>

static void record_into_log(struct fixture *fixture, int64_t max_length)
{
    buffer_append(&fixture->config.expired_stream.key, SLICE("log"));
    fixture->config.expired_stream.max_length = max_length;
}

static void expire_actively(struct fixture *fixture, int64_t later_ms)
{
    fixture->store->now_ms += later_ms;
    for (bool has_more = true; has_more; expired_stream_write(&fixture->engine->expired_stream))
        has_more = expiry_step(fixture->store);
    dispatch_blocked(fixture->engine);
}

static void entry_has_key_database_type_deadline_and_a_strings_value(void **state)
{
    struct fixture *fixture = *state;
    record_into_log(fixture, 10);
    EXPECT(fixture, "SET s hello PX 10", "+OK");
    fixture->other.database = 3;
    EXPECT_OTHER(fixture, "RPUSH l a", ":1");
    EXPECT_OTHER(fixture, "PEXPIRE l 20", ":1");
    expire_actively(fixture, 10);
    EXPECT(fixture, "EXISTS log", ":0");
    expire_actively(fixture, 1);
    expire_actively(fixture, 10);
    EXPECT(fixture, "XRANGE log - +",
           "*2 *2 $9 1000011-0 *10 $3 key $1 s $2 db $1 0 $4 type $6 string $8 deadline $7 1000010 "
           "$5 value $5 hello "
           "*2 $9 1000021-0 *8 $3 key $1 l $2 db $1 3 $4 type $4 list $8 deadline $7 1000020");
}

static void command_that_meets_an_expired_key_adds_its_entry(void **state)
{
    static const char *const commands[] = {"GET k",     "SET k new",    "DEL k",
                                           "RPUSH k a", "RENAME k k2",  "SORT n BY k*",
                                           "WATCH k",   "BITOP NOT d k"};
    struct fixture *fixture = *state;
    record_into_log(fixture, 100);
    EXPECT(fixture, "RPUSH n ''", ":1");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        char length[16];
        snprintf(length, sizeof length, ":%zu", i + 1);
        EXPECT(fixture, "SET k v PX 1", "+OK");
        fixture->store->now_ms += 2;
        fixture_run(fixture, &fixture->client, commands[i]);
        assert_int_equal(fixture->engine->expired_stream.notes.len, 0);
        EXPECT(fixture, "XLEN log", length);
    }
}

static void other_ends_of_a_key_add_nothing(void **state)
{
    struct fixture *fixture = *state;
    record_into_log(fixture, 10);
    EXPECT(fixture, "SET deleted v PX 5", "+OK");
    EXPECT(fixture, "DEL deleted", ":1");
    EXPECT(fixture, "SET past v", "+OK");
    EXPECT(fixture, "PEXPIREAT past 1", ":1");
    EXPECT(fixture, "HSETEX fields PX 5 FIELDS 1 f v", ":1");
    expire_actively(fixture, 10);
    EXPECT(fixture, "DBSIZE", ":0");
}

static void oldest_entries_go_beyond_the_maximum_length(void **state)
{
    struct fixture *fixture = *state;
    record_into_log(fixture, 3);
    for (int i = 0; i < 5; i++) {
        EXPECT(fixture, "SET k v PX 1", "+OK");
        expire_actively(fixture, 2);
    }
    EXPECT(fixture, "XLEN log", ":3");
    EXPECT(fixture, "XRANGE log - 1000005", "*0");
}

static void waiting_consumer_is_served(void **state)
{
    struct fixture *fixture = *state;
    record_into_log(fixture, 10);
    EXPECT(fixture, "XGROUP CREATE log g $ MKSTREAM", "+OK");
    EXPECT_OTHER(fixture, "XREADGROUP GROUP g c BLOCK 0 STREAMS log >", "");
    EXPECT(fixture, "SET k v PX 1", "+OK");
    expire_actively(fixture, 2);
    assert_non_null(strstr(fixture_run(fixture, &fixture->other, ""), "$3 key $1 k "));
}

static void stream_that_expires_starts_again_with_its_own_entry(void **state)
{
    struct fixture *fixture = *state;
    record_into_log(fixture, 10);
    EXPECT(fixture, "XADD log 1-1 f v", "$3 1-1");
    EXPECT(fixture, "PEXPIRE log 1", ":1");
    EXPECT(fixture, "SET k v PX 1", "+OK");
    fixture->store->now_ms += 2;
    EXPECT(fixture, "GET k", "$-1");
    EXPECT(fixture, "XLEN log", ":2");
    EXPECT(fixture, "TTL log", ":-1");
}

static void value_of_another_type_under_the_name_is_left_alone(void **state)
{
    struct fixture *fixture = *state;
    record_into_log(fixture, 10);
    EXPECT(fixture, "SET log mine", "+OK");
    EXPECT(fixture, "SET k v PX 1", "+OK");
    expire_actively(fixture, 2);
    EXPECT(fixture, "MGET log k", "*2 $4 mine $-1");
    assert_true(fixture->engine->expired_stream.is_losing);
}

static void replica_adds_nothing_for_a_key_that_it_hides(void **state)
{
    struct fixture *fixture = *state;
    record_into_log(fixture, 10);
    EXPECT(fixture, "SET k v PX 1", "+OK");
    fixture->store->expiry_rule = EXPIRY_HIDE;
    expire_actively(fixture, 2);
    EXPECT(fixture, "EXISTS k log", ":0");
    fixture->store->expiry_rule = EXPIRY_DELETE;
    expire_actively(fixture, 0);
    EXPECT(fixture, "XLEN log", ":1");
}

static void when_off_an_expiry_copies_nothing_and_is_one_change(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v PX 1", "+OK");
    uint64_t change_count = fixture->store->change_count;
    expire_actively(fixture, 2);
    assert_int_equal(fixture->store->change_count, change_count + 1);
    assert_int_equal(fixture->engine->expired_stream.notes.capacity, 0);
    EXPECT(fixture, "DBSIZE", ":0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(entry_has_key_database_type_deadline_and_a_strings_value),
        FIXTURE_TEST(command_that_meets_an_expired_key_adds_its_entry),
        FIXTURE_TEST(other_ends_of_a_key_add_nothing),
        FIXTURE_TEST(oldest_entries_go_beyond_the_maximum_length),
        FIXTURE_TEST(waiting_consumer_is_served),
        FIXTURE_TEST(stream_that_expires_starts_again_with_its_own_entry),
        FIXTURE_TEST(value_of_another_type_under_the_name_is_left_alone),
        FIXTURE_TEST(replica_adds_nothing_for_a_key_that_it_hides),
        FIXTURE_TEST(when_off_an_expiry_copies_nothing_and_is_one_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
