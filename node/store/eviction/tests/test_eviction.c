#include "node/store/keyspace/expiry.h"
#include "node/store/keyspace/key.h"
#include "node/store/keyspace/usage.h"
#include "node/tests/fixture.h"

#include <stdio.h>

enum {
    LIMIT_BYTES = 256 << 10,
    VALUE_LEN = 200,
    CAPACITY = 1000, /* keys that fit, roughly */
};

#define OOM "-OOM command not allowed when used memory > 'maxmemory'."

static void configure(struct fixture *fixture, const char *name, const char *value)
{
    const struct slice words[] = {slice_of(name), slice_of(value)};
    struct buffer error = {0};
    assert_true(config_set(&fixture->config, words, 2, true, &error));
    buffer_free(&error);
}

static struct fixture *limited(void **state, const char *policy)
{
    struct fixture *fixture = *state;
    configure(fixture, "maxmemory", "256kb");
    configure(fixture, "maxmemory-policy", policy);
    return fixture;
}

static __attribute__((format(printf, 2, 3))) const char *run(struct fixture *fixture,
                                                             const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    const char *reply = fixture_run(fixture, &fixture->client, line.data);
    buffer_free(&line);
    return reply;
}

static const char *set(struct fixture *fixture, const char *prefix, int number, const char *options)
{
    return run(fixture, "SET %s%d %0*d %s", prefix, number, VALUE_LEN, 0, options);
}

static void fill(struct fixture *fixture, const char *prefix, int count, const char *options)
{
    for (int i = 0; i < count; i++)
        assert_string_equal(set(fixture, prefix, i, options), "+OK");
}

static int count_present(struct fixture *fixture, const char *prefix, int count)
{
    int present = 0;
    for (int i = 0; i < count; i++)
        present += strcmp(run(fixture, "EXISTS %s%d", prefix, i), ":1") == 0;
    return present;
}

/* As a cache-aside client does. True for a hit. */
static bool fetch(struct fixture *fixture, const char *prefix, int number)
{
    if (strcmp(run(fixture, "TOUCH %s%d", prefix, number), ":1") == 0)
        return true;
    assert_string_equal(set(fixture, prefix, number, ""), "+OK");
    return false;
}

/* Half of the requests are for 500 popular keys, and half for keys that never come again. Returns
 * the percentage of hits among the former. */
static int mixed_traffic(struct fixture *fixture, const char *popular, int count)
{
    static int last_stranger;
    int hits = 0;
    for (int i = 0; i < count; i++) {
        hits += fetch(fixture, popular, (int)random_below(&fixture->store->random, 500));
        fetch(fixture, "stranger", ++last_stranger);
    }
    return hits * 100 / count;
}

static void every_policy_keeps_the_cache_full_and_within_the_limit(void **state)
{
    static const char *const policies[] = {"allkeys-lru",  "allkeys-lfu",  "allkeys-random",
                                           "volatile-lru", "volatile-lfu", "volatile-random",
                                           "volatile-ttl"};
    struct fixture *fixture = limited(state, "noeviction");
    for (size_t policy = 0; policy < COUNT_OF(policies); policy++) {
        configure(fixture, "maxmemory-policy", policies[policy]);
        for (int i = 0; i < 2 * CAPACITY; i++) {
            run(fixture, "SELECT %d", i % 3 * 5);
            assert_string_equal(set(fixture, policies[policy], i, "EX 100"), "+OK");
            assert_true(memory_limit_excess_bytes(&fixture->engine->memory_limit) < 2048);
        }
        assert_true(eviction_counted_bytes(fixture->store) > (size_t)LIMIT_BYTES / 100 * 98);
    }
    assert_int_equal(fixture->store->stats.evicted + store_key_count(fixture->store),
                     COUNT_OF(policies) * 2 * CAPACITY);
}

static void a_full_node_refuses_writes_and_serves_reads_and_deletes(void **state)
{
    struct fixture *fixture = limited(state, "noeviction");
    int count = 0;
    while (strcmp(set(fixture, "k", count, "EX 100"), OOM) != 0)
        assert_in_range(++count, 1, 2 * CAPACITY);
    uint64_t change_count = fixture->store->change_count;
    assert_string_equal(run(fixture, "RPUSH list %0300d", 0), OOM);
    EXPECT(fixture, "MULTI", "+OK");
    assert_string_equal(set(fixture, "k", count, ""), OOM);
    assert_memory_equal(run(fixture, "EXEC"), "-EXECABORT", 10);
    assert_int_equal(fixture->store->change_count, change_count);
    EXPECT(fixture, "STRLEN k0", ":200");
    EXPECT(fixture, "DEL k0 k1 k2 k3 k4 k5", ":6");
    assert_string_equal(set(fixture, "k", count, ""), "+OK");
}

static void a_transaction_needs_room_for_all_its_commands(void **state)
{
    struct fixture *fixture = limited(state, "noeviction");
    fill(fixture, "k", CAPACITY / 2, "");
    EXPECT(fixture, "MULTI", "+OK");
    for (int i = 0; i < 3; i++)
        assert_string_equal(run(fixture, "SET large%d %060000d", i, 0), "+QUEUED");
    assert_non_null(strstr(run(fixture, "EXEC"), "because of: OOM"));
    assert_int_equal(count_present(fixture, "large", 3), 0);
}

static void volatile_policies_spare_keys_without_a_ttl(void **state)
{
    struct fixture *fixture = limited(state, "volatile-lfu");
    fill(fixture, "kept", 900, "");
    fill(fixture, "timed", CAPACITY, "EX 100");
    int count = 0;
    while (strcmp(set(fixture, "more", count, ""), OOM) != 0)
        assert_in_range(++count, 1, CAPACITY);
    assert_int_equal(count_present(fixture, "kept", 900), 900);
    assert_int_equal(count_present(fixture, "timed", CAPACITY), 0);
}

static void volatile_ttl_takes_the_soonest_and_leaves_expiry_exact(void **state)
{
    struct fixture *fixture = limited(state, "volatile-ttl");
    fill(fixture, "late", 400, "EX 1000");
    fill(fixture, "soon", 400, "EX 10");
    fill(fixture, "kept", 600, "");
    assert_in_range(count_present(fixture, "late", 400), 395, 400);
    assert_in_range(count_present(fixture, "soon", 400), 1, 250);
    fixture->store->now_ms += 1000001;
    while (expiry_step(fixture->store))
        continue;
    EXPECT(fixture, "DBSIZE", ":600");
}

static void overdue_keys_go_before_any_live_one(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-random");
    fill(fixture, "live", 400, "");
    fill(fixture, "due", 500, "PX 10");
    fixture->store->now_ms += 11;
    fill(fixture, "new", 500, "");
    assert_int_equal(fixture->store->stats.evicted, 0);
    assert_true(fixture->store->stats.expired_actively > 0);
}

static void lru_tells_keys_apart_within_one_second(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-lru");
    for (int i = 0; i < 5 * CAPACITY; i++) {
        fetch(fixture, "cold", i);
        assert_true(fetch(fixture, "hot", i % 50) || i < 2 * CAPACITY);
    }
    assert_int_equal(count_present(fixture, "cold", 2 * CAPACITY), 0);
    fixture->store->now_ms += 7000;
    EXPECT(fixture, "OBJECT IDLETIME hot1", ":7");
    EXPECT(fixture, "TOUCH hot1", ":1");
    EXPECT(fixture, "OBJECT IDLETIME hot1", ":0");
}

static void lfu_outlasts_a_scan_and_follows_a_shift(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-lfu");
    mixed_traffic(fixture, "first", 4000);
    assert_in_range(mixed_traffic(fixture, "first", 1000), 97, 100);
    fill(fixture, "scanned", 5 * CAPACITY, "");
    assert_in_range(count_present(fixture, "first", 500), 475, 500);
    mixed_traffic(fixture, "second", 3000);
    assert_in_range(mixed_traffic(fixture, "second", 1000), 95, 100);
}

static void object_shows_what_the_policy_keeps(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-lru");
    EXPECT(fixture, "MSET hot v cold v", "+OK");
    assert_non_null(strstr(run(fixture, "OBJECT FREQ hot"), "is not selected"));
    configure(fixture, "maxmemory-policy", "allkeys-lfu");
    assert_non_null(strstr(run(fixture, "OBJECT IDLETIME hot"), "is selected"));
    for (int i = 0; i < 1000; i++)
        EXPECT(fixture, "TOUCH hot", ":1");
    EXPECT(fixture, "OBJECT FREQ cold", ":5");
    EXPECT(fixture, "OBJECT FREQ absent", "$-1");
    const struct entry *hot = key_find(fixture->store, 0, SLICE("hot")).entry;
    assert_in_range(usage_frequency(fixture->store, hot), 10, 20);
    for (int minute = 0; minute < 600; minute++)
        usage_age(fixture->store->usage);
    EXPECT(fixture, "OBJECT FREQ hot", ":6");
}

static void a_value_beyond_the_limit_is_refused_and_evicts_nothing(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-lru");
    fill(fixture, "k", 500, "");
    assert_non_null(strstr(run(fixture, "SET huge %0*d", LIMIT_BYTES, 0), "-OOM a value of"));
    assert_non_null(strstr(run(fixture, "SET huge %0*d", LIMIT_BYTES - 100, 0), "-OOM a value of"));
    assert_non_null(strstr(run(fixture, "SETRANGE huge 100000000 x"), "-OOM a value of"));
    assert_non_null(strstr(run(fixture, "SETBIT huge 100000000 1"), "-OOM a value of"));
    assert_false(memory_limit_step(&fixture->engine->memory_limit));
    EXPECT(fixture, "DBSIZE", ":500");
}

static void a_write_that_timed_keys_cannot_make_room_for_evicts_none(void **state)
{
    struct fixture *fixture = limited(state, "volatile-lfu");
    fill(fixture, "kept", 600, "");
    fill(fixture, "timed", 300, "EX 100");
    for (int i = 0; i < 2000; i++)
        run(fixture, "RPUSH deleted %d", i);
    EXPECT(fixture, "DEL deleted", ":1");
    assert_string_equal(run(fixture, "SET large %0150000d", 0), OOM);
    EXPECT(fixture, "SETRANGE large 150000 x", OOM);
    EXPECT(fixture, "SETBIT large 1200000 1", OOM);
    EXPECT(fixture, "BITFIELD large SET u8 #150000 1", OOM);
    assert_false(memory_limit_step(&fixture->engine->memory_limit));
    EXPECT(fixture, "DBSIZE", ":900");
    assert_string_equal(run(fixture, "SET large %080000d", 0), "+OK");
    assert_in_range(count_present(fixture, "timed", 300), 1, 299);
}

static void one_large_member_of_a_timed_key_counts_as_room(void **state)
{
    struct fixture *fixture = limited(state, "volatile-lru");
    for (int i = 0; i < 1000; i++)
        run(fixture, "HSET timed %d v", i);
    assert_string_equal(run(fixture, "HSET timed large %0150000d", 0), ":1");
    EXPECT(fixture, "EXPIRE timed 100", ":1");
    assert_string_equal(run(fixture, "SET large %0150000d", 0), "+OK");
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
    struct fixture *fixture = limited(state, "allkeys-lru");
    fill(fixture, "k", 500, "");
    EXPECT(fixture, "HSET hash f v", ":1");
    assert_string_equal(run(fixture, "SADD set %0100000d", 0), ":1");
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        const char *reply = run(fixture, "%s %0100000d %s", writes[i][0], 0, writes[i][1]);
        assert_memory_equal(reply, writes[i][2], strlen(writes[i][2]));
        assert_int_equal(fixture->store->stats.evicted, 0);
    }
    assert_string_equal(run(fixture, "HSETNX hash g %0100000d", 0), ":1");
    assert_true(fixture->store->stats.evicted > 0);
}

static void a_transaction_that_stores_nothing_evicts_nothing(void **state)
{
    /* What another client does meanwhile, how it ends, and the reply. */
    static const char *const endings[][3] = {
        {"EXISTS k0", "DISCARD", "+OK"},
        {"DEL k0", "EXEC", "*-1"},
        {"EXISTS k0", "EXEC", "*2 $-1 $-1"},
    };
    struct fixture *fixture = limited(state, "allkeys-lru");
    fill(fixture, "k", 900, "");
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        EXPECT(fixture, "WATCH k0", "+OK");
        EXPECT(fixture, "MULTI", "+OK");
        for (int n = 0; n < 2; n++)
            assert_string_equal(run(fixture, "SET absent %0100000d XX", 0), "+QUEUED");
        fixture_run(fixture, &fixture->other, endings[i][0]);
        EXPECT(fixture, endings[i][1], endings[i][2]);
        assert_false(memory_limit_step(&fixture->engine->memory_limit));
        assert_int_equal(fixture->store->stats.evicted, 0);
    }
}

static void a_small_write_that_stores_nothing_evicts_nothing(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-lru");
    fill(fixture, "k", 2 * CAPACITY, "");
    assert_false(memory_limit_step(&fixture->engine->memory_limit));
    uint64_t evicted = fixture->store->stats.evicted;
    assert_string_equal(run(fixture, "SET absent %08000d XX", 0), "$-1");
    assert_int_equal(fixture->store->stats.evicted, evicted);
}

static void a_write_is_not_evicted_to_make_its_own_room(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-random");
    fill(fixture, "k", CAPACITY, "");
    EXPECT(fixture, "MULTI", "+OK");
    for (int i = 0; i < 100; i++)
        assert_string_equal(run(fixture, "SET new%d %02000d", i, 0), "+QUEUED");
    assert_memory_equal(run(fixture, "EXEC"), "*100 +OK", 8);
    while (memory_limit_step(&fixture->engine->memory_limit))
        continue;
    assert_int_equal(memory_limit_excess_bytes(&fixture->engine->memory_limit), 0);
    assert_int_equal(count_present(fixture, "new", 100), 100);
}

static void small_writes_go_on_while_room_is_made_for_a_large_one(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-random");
    for (int i = 0; i < 12000; i++)
        run(fixture, "SET %d v", i);
    assert_string_equal(run(fixture, "SET large %0200000d", 0), "+OK");
    size_t excess_bytes = memory_limit_excess_bytes(&fixture->engine->memory_limit);
    assert_true(excess_bytes > 64 << 10);
    assert_int_equal(fixture->client.state, CLIENT_PARKED);
    for (int i = 0; i < 100; i++)
        assert_int_equal(fixture_run(fixture, &fixture->other, "APPEND small 0123456789")[0], ':');
    assert_in_range(memory_limit_excess_bytes(&fixture->engine->memory_limit), excess_bytes - 4096,
                    excess_bytes);
    while (memory_limit_step(&fixture->engine->memory_limit))
        continue;
    assert_int_equal(memory_limit_excess_bytes(&fixture->engine->memory_limit), 0);
    EXPECT(fixture, "STRLEN large", ":200000");
}

static void the_expired_stream_is_evicted_last(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-random");
    configure(fixture, "expired-stream", "expired 1000");
    fill(fixture, "due", 10, "PX 10");
    fixture->store->now_ms += 11;
    fill(fixture, "k", 20 * CAPACITY, "");
    EXPECT(fixture, "XLEN expired", ":10");
    configure(fixture, "maxmemory", "1");
    while (memory_limit_step(&fixture->engine->memory_limit))
        continue;
    EXPECT(fixture, "DBSIZE", ":0");
}

static void a_lowered_limit_is_reached_in_slices_while_writes_go_on(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-lfu");
    fill(fixture, "k", 900, "");
    configure(fixture, "maxmemory", "32kb");
    size_t bytes = eviction_counted_bytes(fixture->store);
    fill(fixture, "new", 20, "");
    assert_in_range(eviction_counted_bytes(fixture->store), bytes - 4096, bytes + 1024);
    size_t steps = 0;
    while (memory_limit_step(&fixture->engine->memory_limit))
        steps++;
    assert_in_range(steps, 30, 900);
    assert_in_range(eviction_counted_bytes(fixture->store), 28 << 10, 32 << 10);
}

static void a_deleted_collection_is_freed_before_any_key_is_evicted(void **state)
{
    struct fixture *fixture = limited(state, "allkeys-random");
    for (int i = 0; i < 2000; i++)
        run(fixture, "HSET large field%d %060d", i, 0);
    EXPECT(fixture, "DEL large", ":1");
    assert_true(reclaimer_pending(fixture->store->reclaimer) > 0);
    fill(fixture, "k", 900, "");
    assert_int_equal(fixture->store->stats.evicted, 0);
}

static void a_sweep_meets_each_entry_once(void **state)
{
    struct fixture *fixture = *state;
    struct table *keys = &fixture->store->databases[0].keys;
    for (int count = 1; count < 5000; count = count * 3 + 1) {
        for (int i = 0; i < count; i++)
            run(fixture, "SET k%d v %s", i, i % 100 == 0 ? "EX 100" : "");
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

static void eviction_finds_the_few_keys_among_many_databases(void **state)
{
    (void)state;
    enum {
        DATABASES = 200
    };
    struct store *store = store_create(DATABASES, 1);
    struct evictor evictor = {.store = store};
    eviction_set_policy(&evictor, POLICY_VOLATILE_LRU);
    for (int round = 0; round < 2000; round++) {
        unsigned database = (unsigned)random_below(&store->random, DATABASES);
        struct key_ref ref = key_find(store, database, SLICE("k"));
        key_set_string(&ref, SLICE("v"), round % 50 == 0 ? NO_DEADLINE : 1000, EVENT_SET);
        if (round % 5 == 0)
            store_swap(store, database, (unsigned)random_below(&store->random, DATABASES));
        if (round % 7 == 0)
            store_flush(store, database, false);
        size_t timed_count = 0;
        for (unsigned i = 0; i < DATABASES; i++) {
            timed_count += store->databases[i].deadline_count;
            assert_int_equal(store_next_used(store, i) == i, store->databases[i].keys.count > 0);
        }
        assert_int_equal(eviction_candidate_count(&evictor), timed_count);
        assert_int_equal(eviction_step(&evictor, 0) == EVICTION_FREED, timed_count > 0);
    }
    eviction_free(&evictor);
    store_destroy(store);
}

static void no_key_is_evicted_twice_when_few_have_a_ttl(void **state)
{
    struct fixture *fixture = *state;
    struct evictor evictor = {.store = fixture->store};
    eviction_set_policy(&evictor, POLICY_VOLATILE_TTL);
    for (int round = 0; round < 5; round++) {
        fill(fixture, "kept", 600, "EX 100");
        fill(fixture, "kept", 600, "");
        fill(fixture, "timed", 6, "EX 100");
        evictor.usual_score = INT32_MAX; /* so that a step takes several */
        while (eviction_step(&evictor, 0) == EVICTION_FREED)
            continue;
        EXPECT(fixture, "DBSIZE", ":600");
    }
    assert_int_equal(fixture->store->stats.evicted, 5 * 6);
    eviction_free(&evictor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_policy_keeps_the_cache_full_and_within_the_limit),
        FIXTURE_TEST(a_full_node_refuses_writes_and_serves_reads_and_deletes),
        FIXTURE_TEST(a_transaction_needs_room_for_all_its_commands),
        FIXTURE_TEST(volatile_policies_spare_keys_without_a_ttl),
        FIXTURE_TEST(volatile_ttl_takes_the_soonest_and_leaves_expiry_exact),
        FIXTURE_TEST(overdue_keys_go_before_any_live_one),
        FIXTURE_TEST(lru_tells_keys_apart_within_one_second),
        FIXTURE_TEST(lfu_outlasts_a_scan_and_follows_a_shift),
        FIXTURE_TEST(object_shows_what_the_policy_keeps),
        FIXTURE_TEST(a_value_beyond_the_limit_is_refused_and_evicts_nothing),
        FIXTURE_TEST(a_write_that_timed_keys_cannot_make_room_for_evicts_none),
        FIXTURE_TEST(one_large_member_of_a_timed_key_counts_as_room),
        FIXTURE_TEST(a_large_write_that_stores_nothing_evicts_nothing),
        FIXTURE_TEST(a_transaction_that_stores_nothing_evicts_nothing),
        FIXTURE_TEST(a_small_write_that_stores_nothing_evicts_nothing),
        FIXTURE_TEST(a_write_is_not_evicted_to_make_its_own_room),
        FIXTURE_TEST(small_writes_go_on_while_room_is_made_for_a_large_one),
        FIXTURE_TEST(the_expired_stream_is_evicted_last),
        FIXTURE_TEST(a_lowered_limit_is_reached_in_slices_while_writes_go_on),
        FIXTURE_TEST(a_deleted_collection_is_freed_before_any_key_is_evicted),
        FIXTURE_TEST(a_sweep_meets_each_entry_once),
        FIXTURE_TEST(no_key_is_evicted_twice_when_few_have_a_ttl),
        cmocka_unit_test(eviction_finds_the_few_keys_among_many_databases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
