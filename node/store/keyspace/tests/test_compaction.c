#include "node/store/keyspace/compaction.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/fixture.h"

#include <stdio.h>

enum {
    ITEM_COUNT = 12000,
    KEPT_EVERY = 8,
};

/* Each is given the item's number twice. */
struct kind {
    const char *add;
    const char *remove;
    const char *read;
};

static const struct kind KINDS[] = {
    {"SET k%d %080d EX 100", "DEL k%d k%d", "GET k%d"},
    {"HSET hash f%d %080d", "HDEL hash f%d f%d", "HGET hash f%d"},
    {"SADD set m%d-%080d", "SREM set m%d-%080d", "SISMEMBER set m%d-%080d"},
    {"ZADD zset %d %080d", "ZREMRANGEBYSCORE zset %d %d", "ZRANGEBYSCORE zset %d %d"},
    {"RPUSH list%d %080d", "DEL list%d list%d", "LINDEX list%d 0"},
    {"XADD stream%d 1-1 f %080d", "DEL stream%d stream%d", "XRANGE stream%d - +"},
};

static const char *run(struct fixture *fixture, const char *format, int item)
{
    char line[256];
    snprintf(line, sizeof line, format, item, item);
    const char *reply = fixture_run(fixture, &fixture->client, line);
    assert_int_not_equal(reply[0], '-');
    return reply;
}

static void leave_gaps(struct fixture *fixture, const struct kind *kind)
{
#ifdef __SANITIZE_ADDRESS__
    skip(); /* every block comes from malloc */
#endif
    for (int i = 0; i < ITEM_COUNT; i++)
        run(fixture, kind->add, i);
    for (int i = 0; i < ITEM_COUNT; i++) {
        if (i % KEPT_EVERY != 0)
            run(fixture, kind->remove, i);
    }
}

static void read_kept(struct fixture *fixture, const struct kind *kind, struct buffer *replies)
{
    for (int i = 0; i < ITEM_COUNT; i += KEPT_EVERY)
        buffer_append(replies, slice_of(run(fixture, kind->read, i)));
}

static void a_pass_closes_the_gaps_and_changes_no_data(void **state)
{
    struct fixture *fixture = *state;
    struct heap *heap = fixture->store->heap;
    for (const struct kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        leave_gaps(fixture, kind);
        struct buffer before = {0};
        read_kept(fixture, kind, &before);
        size_t active_bytes = heap_active_bytes(heap);
        size_t gap_bytes = heap_compactable_bytes(heap);
        uint64_t change_count = fixture->store->change_count;
        assert_true(gap_bytes > (size_t)ITEM_COUNT * 60);

        struct compactor compactor = {.store = fixture->store};
        compaction_start_if_worth(&compactor, 0);
        while (compaction_step(&compactor))
            continue;
        assert_int_equal(compactor.stuck_bytes, 0);
        assert_true(heap_active_bytes(heap) <= active_bytes - gap_bytes);
        assert_int_equal(fixture->store->change_count, change_count);

        struct buffer after = {0};
        read_kept(fixture, kind, &after);
        assert_true(slice_equal(buffer_slice(&before), buffer_slice(&after)));
        buffer_free(&before);
        buffer_free(&after);
    }
}

static void commands_may_run_between_the_steps(void **state)
{
    struct fixture *fixture = *state;
    leave_gaps(fixture, &KINDS[0]);
    leave_gaps(fixture, &KINDS[1]);
    struct compactor compactor = {.store = fixture->store};
    compaction_start_if_worth(&compactor, 0);
    int added = 0;
    while (compaction_step(&compactor)) {
        if (compactor.large_values.len > 0)
            EXPECT(fixture, "SET hash replaced PX 1", "+OK");
        for (int i = 0; i < 50; i++)
            run(fixture, KINDS[0].add, ITEM_COUNT + added++);
    }
    EXPECT(fixture, "GET hash", "$8 replaced");
    assert_int_equal(store_key_count(fixture->store), ITEM_COUNT / KEPT_EVERY + added + 1);
    fixture->store->now_ms += 100001;
    while (expiry_step(fixture->store))
        continue;
    EXPECT(fixture, "DBSIZE", ":0");
}

static void a_step_moves_few_bytes_however_large_the_values(void **state)
{
    struct fixture *fixture = *state;
    struct heap *heap = fixture->store->heap;
    for (int i = 0; i < 200; i++) {
        run(fixture, "SETRANGE gone%d 60000 x", i);
        run(fixture, "SETRANGE kept%d 60000 x", i);
    }
    for (int i = 0; i < 200; i++)
        run(fixture, "DEL gone%d", i);
    size_t gap_bytes = heap_compactable_bytes(heap);
    struct compactor compactor = {.store = fixture->store};
    compaction_start_if_worth(&compactor, 0);
    for (uint64_t moved_bytes = 0; compaction_step(&compactor);
         moved_bytes = heap_relocated_bytes(heap))
        assert_in_range(heap_relocated_bytes(heap) - moved_bytes, 0, 1 << 20);
    assert_true(heap_relocated_bytes(heap) >= gap_bytes / 4);
    EXPECT(fixture, "STRLEN kept199", ":60001");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_pass_closes_the_gaps_and_changes_no_data),
        FIXTURE_TEST(commands_may_run_between_the_steps),
        FIXTURE_TEST(a_step_moves_few_bytes_however_large_the_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
