#include "node/clients/memory_limit.h"
#include "node/store/keyspace/expiry.h"
#include "node/store/keyspace/key.h"
#include "node/store/keyspace/usage.h"
#include "node/tests/desk.h"

#include <stdio.h>

enum {
    LIMIT_BYTES = 256 << 10,
    VALUE_LEN = 200,
    CAPACITY = 1000, /* keys that fit, roughly */
};

#define OOM "-OOM command not allowed when used memory > 'maxmemory'."

static struct memory_limit limit;

static void configure(struct desk *desk, const char *name, const char *value)
{
    const struct slice words[] = {slice_of(name), slice_of(value)};
    struct buffer error = {0};
    assert_true(config_set(&desk->config, words, 2, true, &error));
    buffer_free(&error);
}

static int tear_down(void **state)
{
    memory_limit_free(&limit);
    return desk_tear_down(state);
}

#define LIMIT_TEST(name) cmocka_unit_test_setup_teardown(name, desk_set_up, tear_down)

static struct desk *limited(void **state, const char *policy)
{
    struct desk *desk = *state;
    memory_limit_init(&limit, desk->hub, &desk->config);
    configure(desk, "maxmemory", "256kb");
    configure(desk, "maxmemory-policy", policy);
    return desk;
}

static __attribute__((format(printf, 2, 3))) const char *run(struct desk *desk, const char *format,
                                                             ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    const char *reply = desk_run(desk, &desk->client, line.data);
    buffer_free(&line);
    return reply;
}

static const char *set(struct desk *desk, const char *prefix, int number, const char *options)
{
    return run(desk, "SET %s%d %0*d %s", prefix, number, VALUE_LEN, 0, options);
}

static void fill(struct desk *desk, const char *prefix, int count, const char *options)
{
    for (int i = 0; i < count; i++)
        assert_string_equal(set(desk, prefix, i, options), "+OK");
}

static int count_present(struct desk *desk, const char *prefix, int count)
{
    int present = 0;
    for (int i = 0; i < count; i++)
        present += strcmp(run(desk, "EXISTS %s%d", prefix, i), ":1") == 0;
    return present;
}

/* As a cache-aside client does. True for a hit. */
static bool fetch(struct desk *desk, const char *prefix, int number)
{
    if (strcmp(run(desk, "TOUCH %s%d", prefix, number), ":1") == 0)
        return true;
    assert_string_equal(set(desk, prefix, number, ""), "+OK");
    return false;
}

/* Half of the requests are for 500 popular keys, and half for keys that never come again. Returns
 * the percentage of hits among the former. */
static int mixed_traffic(struct desk *desk, const char *popular, int count)
{
    static int last_stranger;
    int hits = 0;
    for (int i = 0; i < count; i++) {
        hits += fetch(desk, popular, (int)random_below(&desk->store->random, 500));
        fetch(desk, "stranger", ++last_stranger);
    }
    return hits * 100 / count;
}

static void every_policy_keeps_the_cache_full_and_within_the_limit(void **state)
{
    static const char *const policies[] = {"allkeys-lru",  "allkeys-lfu",  "allkeys-random",
                                           "volatile-lru", "volatile-lfu", "volatile-random",
                                           "volatile-ttl"};
    struct desk *desk = limited(state, "noeviction");
    for (size_t policy = 0; policy < COUNT_OF(policies); policy++) {
        configure(desk, "maxmemory-policy", policies[policy]);
        for (int i = 0; i < 2 * CAPACITY; i++) {
            run(desk, "SELECT %d", i % 3 * 5);
            assert_string_equal(set(desk, policies[policy], i, "EX 100"), "+OK");
            assert_true(memory_limit_excess_bytes(&limit) < 2048);
        }
        assert_true(eviction_counted_bytes(desk->store) > (size_t)LIMIT_BYTES / 100 * 98);
    }
    assert_int_equal(desk->store->stats.evicted + store_key_count(desk->store),
                     COUNT_OF(policies) * 2 * CAPACITY);
}

static void a_full_node_refuses_writes_and_serves_reads_and_deletes(void **state)
{
    struct desk *desk = limited(state, "noeviction");
    int count = 0;
    while (strcmp(set(desk, "k", count, "EX 100"), OOM) != 0)
        assert_in_range(++count, 1, 2 * CAPACITY);
    uint64_t change_count = desk->store->change_count;
    assert_string_equal(run(desk, "RPUSH list %0300d", 0), OOM);
    EXPECT(desk, "MULTI", "+OK");
    assert_string_equal(set(desk, "k", count, ""), OOM);
    assert_memory_equal(run(desk, "EXEC"), "-EXECABORT", 10);
    assert_int_equal(desk->store->change_count, change_count);
    EXPECT(desk, "STRLEN k0", ":200");
    EXPECT(desk, "DEL k0 k1 k2 k3 k4 k5", ":6");
    assert_string_equal(set(desk, "k", count, ""), "+OK");
}

static void a_transaction_needs_room_for_all_its_commands(void **state)
{
    struct desk *desk = limited(state, "noeviction");
    fill(desk, "k", CAPACITY / 2, "");
    EXPECT(desk, "MULTI", "+OK");
    for (int i = 0; i < 3; i++)
        assert_string_equal(run(desk, "SET large%d %060000d", i, 0), "+QUEUED");
    assert_non_null(strstr(run(desk, "EXEC"), "because of: OOM"));
    assert_int_equal(count_present(desk, "large", 3), 0);
}

static void volatile_policies_spare_keys_without_a_ttl(void **state)
{
    struct desk *desk = limited(state, "volatile-lfu");
    fill(desk, "kept", 900, "");
    fill(desk, "timed", CAPACITY, "EX 100");
    int count = 0;
    while (strcmp(set(desk, "more", count, ""), OOM) != 0)
        assert_in_range(++count, 1, CAPACITY);
    assert_int_equal(count_present(desk, "kept", 900), 900);
    assert_int_equal(count_present(desk, "timed", CAPACITY), 0);
}

static void volatile_ttl_takes_the_soonest_and_leaves_expiry_exact(void **state)
{
    struct desk *desk = limited(state, "volatile-ttl");
    fill(desk, "late", 400, "EX 1000");
    fill(desk, "soon", 400, "EX 10");
    fill(desk, "kept", 600, "");
    assert_in_range(count_present(desk, "late", 400), 395, 400);
    assert_in_range(count_present(desk, "soon", 400), 1, 250);
    desk->store->now_ms += 1000001;
    while (expiry_step(desk->store))
        continue;
    EXPECT(desk, "DBSIZE", ":600");
}

static void overdue_keys_go_before_any_live_one(void **state)
{
    struct desk *desk = limited(state, "allkeys-random");
    fill(desk, "live", 400, "");
    fill(desk, "due", 500, "PX 10");
    desk->store->now_ms += 11;
    fill(desk, "new", 500, "");
    assert_int_equal(desk->store->stats.evicted, 0);
    assert_true(desk->store->stats.expired_actively > 0);
}

static void lru_tells_keys_apart_within_one_second(void **state)
{
    struct desk *desk = limited(state, "allkeys-lru");
    for (int i = 0; i < 5 * CAPACITY; i++) {
        fetch(desk, "cold", i);
        assert_true(fetch(desk, "hot", i % 50) || i < 2 * CAPACITY);
    }
    assert_int_equal(count_present(desk, "cold", 2 * CAPACITY), 0);
    desk->store->now_ms += 7000;
    EXPECT(desk, "OBJECT IDLETIME hot1", ":7");
    EXPECT(desk, "TOUCH hot1", ":1");
    EXPECT(desk, "OBJECT IDLETIME hot1", ":0");
}

static void lfu_outlasts_a_scan_and_follows_a_shift(void **state)
{
    struct desk *desk = limited(state, "allkeys-lfu");
    mixed_traffic(desk, "first", 4000);
    assert_in_range(mixed_traffic(desk, "first", 1000), 97, 100);
    fill(desk, "scanned", 5 * CAPACITY, "");
    assert_in_range(count_present(desk, "first", 500), 475, 500);
    mixed_traffic(desk, "second", 3000);
    assert_in_range(mixed_traffic(desk, "second", 1000), 95, 100);
}

static void object_shows_what_the_policy_keeps(void **state)
{
    struct desk *desk = limited(state, "allkeys-lru");
    EXPECT(desk, "MSET hot v cold v", "+OK");
    assert_non_null(strstr(run(desk, "OBJECT FREQ hot"), "is not selected"));
    configure(desk, "maxmemory-policy", "allkeys-lfu");
    assert_non_null(strstr(run(desk, "OBJECT IDLETIME hot"), "is selected"));
    for (int i = 0; i < 1000; i++)
        EXPECT(desk, "TOUCH hot", ":1");
    EXPECT(desk, "OBJECT FREQ cold", ":5");
    EXPECT(desk, "OBJECT FREQ absent", "$-1");
    const struct entry *hot = key_find(desk->store, 0, SLICE("hot")).entry;
    assert_in_range(usage_frequency(desk->store, hot), 10, 20);
    for (int minute = 0; minute < 600; minute++)
        usage_age(desk->store->usage);
    EXPECT(desk, "OBJECT FREQ hot", ":6");
}

static void a_value_beyond_the_limit_is_refused_and_evicts_nothing(void **state)
{
    struct desk *desk = limited(state, "allkeys-lru");
    fill(desk, "k", 500, "");
    assert_non_null(strstr(run(desk, "SET huge %0*d", LIMIT_BYTES, 0), "-OOM a value of"));
    assert_non_null(strstr(run(desk, "SET huge %0*d", LIMIT_BYTES - 100, 0), "-OOM a value of"));
    assert_non_null(strstr(run(desk, "SETRANGE huge 100000000 x"), "-OOM a value of"));
    assert_non_null(strstr(run(desk, "SETBIT huge 100000000 1"), "-OOM a value of"));
    assert_false(memory_limit_step(&limit));
    EXPECT(desk, "DBSIZE", ":500");
}

static void a_write_that_timed_keys_cannot_make_room_for_evicts_none(void **state)
{
    struct desk *desk = limited(state, "volatile-lfu");
    fill(desk, "kept", 600, "");
    fill(desk, "timed", 300, "EX 100");
    for (int i = 0; i < 2000; i++)
        run(desk, "RPUSH deleted %d", i);
    EXPECT(desk, "DEL deleted", ":1");
    assert_string_equal(run(desk, "SET large %0150000d", 0), OOM);
    EXPECT(desk, "SETRANGE large 150000 x", OOM);
    EXPECT(desk, "SETBIT large 1200000 1", OOM);
    EXPECT(desk, "BITFIELD large SET u8 #150000 1", OOM);
    assert_false(memory_limit_step(&limit));
    EXPECT(desk, "DBSIZE", ":900");
    assert_string_equal(run(desk, "SET large %080000d", 0), "+OK");
    assert_in_range(count_present(desk, "timed", 300), 1, 299);
}

static void one_large_member_of_a_timed_key_counts_as_room(void **state)
{
    struct desk *desk = limited(state, "volatile-lru");
    for (int i = 0; i < 1000; i++)
        run(desk, "HSET timed %d v", i);
    assert_string_equal(run(desk, "HSET timed large %0150000d", 0), ":1");
    EXPECT(desk, "EXPIRE timed 100", ":1");
    assert_string_equal(run(desk, "SET large %0150000d", 0), "+OK");
}

static void a_large_write_that_stores_nothing_evicts_nothing(void **state)
{
    /* What stands before and after the large argument, and how the reply starts. */
    static const char *const writes[][3] = {
        {"SET absent", "XX", "$-1"},
        {"SET k0", "NX", "$-1"},
        {"SET k0", "EX 0", "-ERR invalid expire"},
        {"SET hash", "GET", "-WRONGTYPE"},
        {"MSETNX absent", "k0 v", ":0"},
        {"APPEND hash", "", "-WRONGTYPE"},
        {"RESTORE absent 0", "", "-ERR DUMP"},
        {"RESTORE k0 0", "", "-BUSYKEY"},
        {"RPUSHX absent", "", ":0"},
        {"LSET absent 0", "", "-ERR no such"},
        {"HSETNX hash f", "", ":0"},
        {"HSETNX k0 f", "", "-WRONGTYPE"},
        {"SADD hash", "", "-WRONGTYPE"},
        {"SETEX absent 0", "", "-ERR invalid expire"},
        {"SADD set", "", ":0"},
        {"ZADD absent XX 1", "", ":0"},
        {"ZADD absent nan", "", "-ERR value is not"},
        {"XADD absent NOMKSTREAM * f", "", "$-1"},
        {"XADD absent 0-0 f", "", "-ERR The ID"},
        {"HSET hash f v", "", "-ERR wrong number"},
        {"LINSERT absent BEFORE pivot", "", ":0"},
    };
    struct desk *desk = limited(state, "allkeys-lru");
    fill(desk, "k", 500, "");
    EXPECT(desk, "HSET hash f v", ":1");
    assert_string_equal(run(desk, "SADD set %0100000d", 0), ":1");
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        const char *reply = run(desk, "%s %0100000d %s", writes[i][0], 0, writes[i][1]);
        assert_memory_equal(reply, writes[i][2], strlen(writes[i][2]));
        assert_int_equal(desk->store->stats.evicted, 0);
    }
    assert_string_equal(run(desk, "HSETNX hash g %0100000d", 0), ":1");
    assert_true(desk->store->stats.evicted > 0);
}

static void a_transaction_that_stores_nothing_evicts_nothing(void **state)
{
    /* What another client does meanwhile, how it ends, and the reply. */
    static const char *const endings[][3] = {
        {"EXISTS k0", "DISCARD", "+OK"},
        {"DEL k0", "EXEC", "*-1"},
        {"EXISTS k0", "EXEC", "*2 $-1 $-1"},
    };
    struct desk *desk = limited(state, "allkeys-lru");
    fill(desk, "k", 900, "");
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        EXPECT(desk, "WATCH k0", "+OK");
        EXPECT(desk, "MULTI", "+OK");
        for (int n = 0; n < 2; n++)
            assert_string_equal(run(desk, "SET absent %0100000d XX", 0), "+QUEUED");
        desk_run(desk, &desk->other, endings[i][0]);
        EXPECT(desk, endings[i][1], endings[i][2]);
        assert_false(memory_limit_step(&limit));
        assert_int_equal(desk->store->stats.evicted, 0);
    }
}

static void a_small_write_that_stores_nothing_evicts_nothing(void **state)
{
    struct desk *desk = limited(state, "allkeys-lru");
    fill(desk, "k", 2 * CAPACITY, "");
    assert_false(memory_limit_step(&limit));
    uint64_t evicted = desk->store->stats.evicted;
    assert_string_equal(run(desk, "SET absent %08000d XX", 0), "$-1");
    assert_int_equal(desk->store->stats.evicted, evicted);
}

static void a_write_is_not_evicted_to_make_its_own_room(void **state)
{
    struct desk *desk = limited(state, "allkeys-random");
    fill(desk, "k", CAPACITY, "");
    EXPECT(desk, "MULTI", "+OK");
    for (int i = 0; i < 100; i++)
        assert_string_equal(run(desk, "SET new%d %02000d", i, 0), "+QUEUED");
    assert_memory_equal(run(desk, "EXEC"), "*100 +OK", 8);
    while (memory_limit_step(&limit))
        continue;
    assert_int_equal(memory_limit_excess_bytes(&limit), 0);
    assert_int_equal(count_present(desk, "new", 100), 100);
}

static void small_writes_go_on_while_room_is_made_for_a_large_one(void **state)
{
    struct desk *desk = limited(state, "allkeys-random");
    for (int i = 0; i < 12000; i++)
        run(desk, "SET %d v", i);
    assert_string_equal(run(desk, "SET large %0200000d", 0), "+OK");
    size_t excess_bytes = memory_limit_excess_bytes(&limit);
    assert_true(excess_bytes > 64 << 10);
    assert_int_equal(desk->client.state, CLIENT_PARKED);
    for (int i = 0; i < 100; i++)
        assert_int_equal(desk_run(desk, &desk->other, "APPEND small 0123456789")[0], ':');
    assert_in_range(memory_limit_excess_bytes(&limit), excess_bytes - 4096, excess_bytes);
    while (memory_limit_step(&limit))
        continue;
    assert_int_equal(memory_limit_excess_bytes(&limit), 0);
    EXPECT(desk, "STRLEN large", ":200000");
}

static void the_expired_stream_is_evicted_last(void **state)
{
    struct desk *desk = limited(state, "allkeys-random");
    configure(desk, "expired-stream", "expired 1000");
    fill(desk, "due", 10, "PX 10");
    desk->store->now_ms += 11;
    fill(desk, "k", 20 * CAPACITY, "");
    EXPECT(desk, "XLEN expired", ":10");
    configure(desk, "maxmemory", "1");
    while (memory_limit_step(&limit))
        continue;
    EXPECT(desk, "DBSIZE", ":0");
}

static void a_lowered_limit_is_reached_in_slices_while_writes_go_on(void **state)
{
    struct desk *desk = limited(state, "allkeys-lfu");
    fill(desk, "k", 900, "");
    configure(desk, "maxmemory", "32kb");
    size_t bytes = eviction_counted_bytes(desk->store);
    fill(desk, "new", 20, "");
    assert_in_range(eviction_counted_bytes(desk->store), bytes - 4096, bytes + 1024);
    size_t steps = 0;
    while (memory_limit_step(&limit))
        steps++;
    assert_in_range(steps, 30, 900);
    assert_in_range(eviction_counted_bytes(desk->store), 28 << 10, 32 << 10);
}

static void a_deleted_collection_is_freed_before_any_key_is_evicted(void **state)
{
    struct desk *desk = limited(state, "allkeys-random");
    for (int i = 0; i < 2000; i++)
        run(desk, "HSET large field%d %060d", i, 0);
    EXPECT(desk, "DEL large", ":1");
    assert_true(reclaimer_pending(desk->store->reclaimer) > 0);
    fill(desk, "k", 900, "");
    assert_int_equal(desk->store->stats.evicted, 0);
}

static void a_sweep_meets_each_entry_once(void **state)
{
    struct desk *desk = *state;
    struct table *keys = &desk->store->databases[0].keys;
    for (int count = 1; count < 5000; count = count * 3 + 1) {
        for (int i = 0; i < count; i++)
            run(desk, "SET k%d v %s", i, i % 100 == 0 ? "EX 100" : "");
        for (int only_timed = 0; only_timed <= 1; only_timed++) {
            struct entry *entries[TABLE_SWEEP_MAX];
            uint64_t cursor = 0;
            size_t seen = 0;
            do
                seen += table_sweep(keys, &cursor, only_timed, entries);
            while (cursor != 0);
            assert_int_equal(seen, only_timed ? (count + 99) / 100 : count);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIMIT_TEST(every_policy_keeps_the_cache_full_and_within_the_limit),
        LIMIT_TEST(a_full_node_refuses_writes_and_serves_reads_and_deletes),
        LIMIT_TEST(a_transaction_needs_room_for_all_its_commands),
        LIMIT_TEST(volatile_policies_spare_keys_without_a_ttl),
        LIMIT_TEST(volatile_ttl_takes_the_soonest_and_leaves_expiry_exact),
        LIMIT_TEST(overdue_keys_go_before_any_live_one),
        LIMIT_TEST(lru_tells_keys_apart_within_one_second),
        LIMIT_TEST(lfu_outlasts_a_scan_and_follows_a_shift),
        LIMIT_TEST(object_shows_what_the_policy_keeps),
        LIMIT_TEST(a_value_beyond_the_limit_is_refused_and_evicts_nothing),
        LIMIT_TEST(a_write_that_timed_keys_cannot_make_room_for_evicts_none),
        LIMIT_TEST(one_large_member_of_a_timed_key_counts_as_room),
        LIMIT_TEST(a_large_write_that_stores_nothing_evicts_nothing),
        LIMIT_TEST(a_transaction_that_stores_nothing_evicts_nothing),
        LIMIT_TEST(a_small_write_that_stores_nothing_evicts_nothing),
        LIMIT_TEST(a_write_is_not_evicted_to_make_its_own_room),
        LIMIT_TEST(small_writes_go_on_while_room_is_made_for_a_large_one),
        LIMIT_TEST(the_expired_stream_is_evicted_last),
        LIMIT_TEST(a_lowered_limit_is_reached_in_slices_while_writes_go_on),
        LIMIT_TEST(a_deleted_collection_is_freed_before_any_key_is_evicted),
        LIMIT_TEST(a_sweep_meets_each_entry_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
