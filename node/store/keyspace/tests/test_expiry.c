/* The promises about deadlines, through real commands. */
#include "node/store/keyspace/expiry.h"
#include "node/tests/fixture.h"

#include <stdio.h>

struct seen_changes {
    struct store_observer observer;
    struct change changes[8];
    size_t count;
};

static void record(void *context, const struct change *change)
{
    struct seen_changes *recording = context;
    assert_true(recording->count < COUNT_OF(recording->changes));
    recording->changes[recording->count++] = *change;
}

static void start_recording(struct fixture *fixture, struct seen_changes *recording)
{
    *recording = (struct seen_changes){.observer = {.on_change = record, .context = recording}};
    store_observe(fixture->store, &recording->observer);
}

static void add_keys(struct fixture *fixture, const char *prefix, int count, int ttl_ms)
{
    for (int i = 0; i < count; i++) {
        char line[64];
        snprintf(line, sizeof line, "SET %s%d v PX %d", prefix, i, ttl_ms);
        EXPECT(fixture, line, "+OK");
    }
}

static void a_key_lives_through_its_deadline_and_no_longer(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v PX 100", "+OK");
    fixture->store->now_ms += 100;
    EXPECT(fixture, "GET k", "$1 v");
    EXPECT(fixture, "PTTL k", ":0");
    fixture->store->now_ms += 1;
    EXPECT(fixture, "DBSIZE", ":1");
    EXPECT(fixture, "GET k", "$-1");
    EXPECT(fixture, "DBSIZE", ":0");
    assert_int_equal(fixture->store->stats.expired_lazily, 1);
}

static void the_delete_of_an_expired_key_comes_before_the_write_over_it(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k 5 PX 10", "+OK");
    fixture->store->now_ms += 11;
    struct seen_changes recording;
    start_recording(fixture, &recording);
    EXPECT(fixture, "INCR k", ":1");
    store_unobserve(fixture->store, &recording.observer);
    assert_int_equal(recording.count, 2);
    assert_int_equal(recording.changes[0].kind, CHANGE_DELETE);
    assert_int_equal(recording.changes[0].event, EVENT_EXPIRED);
    assert_int_equal(recording.changes[1].kind, CHANGE_SET);
    assert_int_equal(recording.changes[1].number, NO_DEADLINE);
}

static void a_relative_ttl_travels_as_a_deadline(void **state)
{
    struct fixture *fixture = *state;
    struct seen_changes recording;
    start_recording(fixture, &recording);
    EXPECT(fixture, "SETEX k 10 1", "+OK");
    fixture->store->now_ms += 500;
    EXPECT(fixture, "INCRBYFLOAT k 0.5", "$3 1.5");
    EXPECT(fixture, "EXPIRE k 20", ":1");
    store_unobserve(fixture->store, &recording.observer);
    assert_int_equal(recording.changes[0].number, FIXTURE_START_MS + 10000);
    assert_int_equal(recording.changes[1].number, FIXTURE_START_MS + 10000);
    assert_int_equal(recording.changes[2].number, FIXTURE_START_MS + 20500);
}

static void a_replica_hides_an_expired_key_and_keeps_it(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v PX 10", "+OK");
    fixture->store->expiry_rule = EXPIRY_HIDE;
    fixture->store->now_ms += 11;
    EXPECT(fixture, "MGET k", "*1 $-1");
    EXPECT(fixture, "EXISTS k", ":0");
    EXPECT(fixture, "TTL k", ":-2");
    EXPECT(fixture, "TYPE k", "+none");
    EXPECT(fixture, "OBJECT ENCODING k", "$-1");
    EXPECT(fixture, "KEYS *", "*0");
    EXPECT(fixture, "SCAN 0", "*2 $1 0 *0");
    EXPECT(fixture, "RANDOMKEY", "$-1");
    assert_false(expiry_step(fixture->store));
    EXPECT(fixture, "DBSIZE", ":1");
    assert_int_equal(fixture->store->stats.expired_reads_hidden, 5);
}

static void a_naive_replica_serves_an_expired_key_but_does_not_list_it(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v PX 10", "+OK");
    fixture->store->expiry_rule = EXPIRY_SERVE;
    fixture->store->now_ms += 500;
    EXPECT(fixture, "GET k", "$1 v");
    EXPECT(fixture, "EXISTS k", ":1");
    EXPECT(fixture, "PTTL k", ":0");
    EXPECT(fixture, "KEYS *", "*0");
    EXPECT(fixture, "SCAN 0", "*2 $1 0 *0");
    EXPECT(fixture, "RANDOMKEY", "$-1");
    assert_int_equal(fixture->store->stats.expired_reads_served, 3);
}

static void randomkey_finds_the_one_live_key_among_many_hidden(void **state)
{
    struct fixture *fixture = *state;
    add_keys(fixture, "dead", 5000, 10);
    EXPECT(fixture, "SET live v", "+OK");
    fixture->store->expiry_rule = EXPIRY_HIDE;
    fixture->store->now_ms += 11;
    EXPECT(fixture, "RANDOMKEY", "$4 live");
}

static void an_untouched_key_is_freed_one_ms_after_its_deadline(void **state)
{
    struct fixture *fixture = *state;
    add_keys(fixture, "long", 5000, 3600000);
    add_keys(fixture, "short", 50, 100);
    assert_int_equal(expiry_next_deadline(fixture->store), FIXTURE_START_MS + 100);
    fixture->store->now_ms += 100;
    assert_false(expiry_step(fixture->store));
    assert_int_equal(expiry_overdue_count(fixture->store), 0);
    fixture->store->now_ms += 1;
    assert_int_equal(expiry_overdue_count(fixture->store), 50);
    while (expiry_step(fixture->store))
        continue;
    EXPECT(fixture, "DBSIZE", ":5000");
    assert_int_equal(fixture->store->stats.expired_actively, 50);
    assert_int_equal(fixture->store->stats.lateness_max_ms, 0);
    assert_int_equal(expiry_next_deadline(fixture->store), FIXTURE_START_MS + 3600000);
}

static void a_storm_of_deadlines_is_freed_in_slices(void **state)
{
    struct fixture *fixture = *state;
    add_keys(fixture, "k", 10000, 100);
    fixture->store->now_ms += 101;
    for (bool has_more = true; has_more;) {
        size_t before = store_key_count(fixture->store);
        has_more = expiry_step(fixture->store);
        assert_in_range(before - store_key_count(fixture->store), 0, TABLE_DUE_MAX);
    }
    EXPECT(fixture, "DBSIZE", ":0");
}

static void sampling_repeats_only_while_over_a_quarter_are_expired(void **state)
{
    struct fixture *fixture = *state;
    add_keys(fixture, "long", 2000, 3600000);
    add_keys(fixture, "short", 8000, 100);
    fixture->store->now_ms += 101;
    size_t before;
    do
        before = store_key_count(fixture->store);
    while (expiry_sample(fixture->store, 0));
    assert_in_range(before - store_key_count(fixture->store), 0, 5);
    /* It has freed many and left some, which is the weakness that the timer cures. */
    assert_in_range(expiry_overdue_count(fixture->store), 100, 5000);
}

static void a_ttl_that_overflows_leaves_the_key_as_it_was(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v EX 10", "+OK");
    EXPECT(fixture, "PEXPIRE k 9223372036854775807",
           "-ERR invalid expire time in 'pexpire' command");
    EXPECT(fixture, "EXPIRE k -9223372036854775807",
           "-ERR invalid expire time in 'expire' command");
    EXPECT(fixture, "SET k w EX 10000000000000000", "-ERR invalid expire time in 'set' command");
    EXPECT(fixture, "GETEX k PX 9223372036854775807",
           "-ERR invalid expire time in 'getex' command");
    EXPECT(fixture, "GET k", "$1 v");
    EXPECT(fixture, "PTTL k", ":10000");
}

static void ttl_is_rounded_to_the_nearest_second(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v EX 10", "+OK");
    fixture->store->now_ms += 500;
    EXPECT(fixture, "TTL k", ":10");
    fixture->store->now_ms += 1;
    EXPECT(fixture, "TTL k", ":9");
}

static void a_watched_key_that_expires_unswept_fails_the_transaction(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k 1 PX 10", "+OK");
    EXPECT(fixture, "WATCH k", "+OK");
    EXPECT(fixture, "MULTI", "+OK");
    EXPECT(fixture, "INCR k", "+QUEUED");
    fixture->store->now_ms += 11;
    EXPECT(fixture, "EXEC", "*-1");
}

static void expiry_is_announced_to_subscribers(void **state)
{
    struct fixture *fixture = *state;
    fixture->config.notify_keyspace_events = NOTIFY_BIT('E') | NOTIFY_BIT('x');
    EXPECT_OTHER(fixture, "PSUBSCRIBE *", "*3 $10 psubscribe $1 * :1");
    EXPECT(fixture, "SET k v PX 10", "+OK");
    EXPECT(fixture, "SET gone v", "+OK");
    EXPECT(fixture, "EXPIREAT gone 1", ":1");
    fixture->store->now_ms += 11;
    assert_false(expiry_step(fixture->store));
    EXPECT_OTHER(fixture, "", "*4 $8 pmessage $1 * $22 __keyevent@0__:expired $1 k");
}

static void restoring_a_collection_leaves_other_keys_due(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v PX 100", "+OK");
    EXPECT(fixture, "RPUSH list a", ":1");
    EXPECT(fixture,
           "EVAL \"return redis.call('RESTORE', 'copy', 0, redis.call('DUMP', 'list'))\" 0", "+OK");
    assert_int_equal(expiry_next_deadline(fixture->store), fixture->store->now_ms + 100);
    fixture->store->now_ms += 101;
    expiry_step(fixture->store);
    EXPECT(fixture, "DBSIZE", ":2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_key_lives_through_its_deadline_and_no_longer),
        FIXTURE_TEST(the_delete_of_an_expired_key_comes_before_the_write_over_it),
        FIXTURE_TEST(a_relative_ttl_travels_as_a_deadline),
        FIXTURE_TEST(a_replica_hides_an_expired_key_and_keeps_it),
        FIXTURE_TEST(a_naive_replica_serves_an_expired_key_but_does_not_list_it),
        FIXTURE_TEST(randomkey_finds_the_one_live_key_among_many_hidden),
        FIXTURE_TEST(an_untouched_key_is_freed_one_ms_after_its_deadline),
        FIXTURE_TEST(a_storm_of_deadlines_is_freed_in_slices),
        FIXTURE_TEST(sampling_repeats_only_while_over_a_quarter_are_expired),
        FIXTURE_TEST(a_ttl_that_overflows_leaves_the_key_as_it_was),
        FIXTURE_TEST(ttl_is_rounded_to_the_nearest_second),
        FIXTURE_TEST(a_watched_key_that_expires_unswept_fails_the_transaction),
        FIXTURE_TEST(expiry_is_announced_to_subscribers),
        FIXTURE_TEST(restoring_a_collection_leaves_other_keys_due),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
