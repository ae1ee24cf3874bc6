/* Producers' records and released entries: their times, and their way to a replica. */
#include "node/engine/commands/dispatch.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/fixture.h"
#include "node/tests/mirror.h"
#include "node/types/stream/storage/producers.h"

#define KEY SLICE("s")

static const struct stream *stream_in(struct store *store)
{
    return stream_of(key_find_stored(store, 0, KEY).entry);
}

static size_t records_in(struct store *store)
{
    return stream_producers_of(stream_in(store))->record_count;
}

static void expire_at(struct store *store, int64_t now_ms)
{
    store->now_ms = now_ms;
    while (expiry_step(store))
        continue;
}

static void a_record_lasts_for_the_duration_and_goes_unasked(void **state)
{
    struct fixture *fixture = *state;
    struct store *store = fixture->store;
    EXPECT(fixture, "XADD s IDMP p a * f 1", "$9 1000000-0");
    expire_at(store, 1050000);
    EXPECT(fixture, "XADD s IDMP q a * f 2", "$9 1050000-0");
    expire_at(store, 1100000);
    EXPECT(fixture, "XADD s IDMP p a * f 3", "$9 1000000-0");
    EXPECT_OTHER(fixture, "WATCH s", "+OK");
    expire_at(store, 1100001);
    assert_int_equal(records_in(store), 1);
    EXPECT_OTHER(fixture, "MULTI", "+OK");
    EXPECT_OTHER(fixture, "EXEC", "*0");
    EXPECT(fixture, "XADD s IDMP p a * f 4", "$9 1100001-0");
    expire_at(store, 1300000);
    assert_int_equal(records_in(store), 0);
    assert_int_equal(expiry_next_deadline(store), NO_DEADLINE);
    assert_int_equal(store->stats.expired_members, 0);
    EXPECT(fixture, "XLEN s", ":3");
}

static void a_record_goes_by_the_date_in_its_id(void **state)
{
    struct fixture *fixture = *state;
    fixture->store->date_offset_ms = 5000000;
    EXPECT(fixture, "XADD s IDMPAUTO p * f 1", "$9 6000000-0");
    EXPECT(fixture, "COPY s t", ":1");
    EXPECT(fixture, "RENAME t s", "+OK");
    expire_at(fixture->store, 1100000);
    assert_int_equal(records_in(fixture->store), 1);
    expire_at(fixture->store, 1100001);
    assert_int_equal(records_in(fixture->store), 0);
}

static void a_replica_keeps_a_record_until_it_is_told(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "XADD s IDMP p a * f 1", "$9 1000000-0");
    fixture->store->expiry_rule = EXPIRY_HIDE;
    expire_at(fixture->store, 2000000);
    EXPECT(fixture, "XLEN s", ":1");
    assert_int_equal(records_in(fixture->store), 1);
}

static void new_streams_take_the_directives(void **state)
{
    struct fixture *fixture = *state;
    fixture->config.stream_idmp_maxsize = 1;
    EXPECT(fixture, "XGROUP CREATE s g 0 MKSTREAM", "+OK");
    fixture->config.stream_idmp_maxsize = 100;
    EXPECT(fixture, "XADD s IDMP p a * f 1", "$9 1000000-0");
    EXPECT(fixture, "XADD s IDMP p b * f 1", "$9 1000000-1");
    EXPECT(fixture, "XADD s IDMP p a * f 1", "$9 1000000-2");
}

static void pass(struct fixture *fixture, int64_t span_ms)
{
    fixture->store->now_ms += span_ms;
    fixture->engine->state.now_us += span_ms * 1000;
    wait_run_timeouts(&fixture->engine->clients);
    dispatch_blocked(fixture->engine);
}

#define CLAIMED(idle) "*1 *2 $1 s *1 *4 $3 1-0 *2 $1 f $1 v :" idle " :1"

static void a_blocked_claim_gets_an_entry_once_it_is_idle_or_released(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "XGROUP CREATE s g 0 MKSTREAM", "+OK");
    EXPECT(fixture, "XREADGROUP GROUP g first BLOCK 0 STREAMS s >", "");
    EXPECT_OTHER(fixture, "XREADGROUP GROUP g second BLOCK 9000 CLAIM 500 STREAMS s >", "");
    pass(fixture, 200);
    struct key_ref ref = key_find(fixture->store, 0, KEY);
    stream_add(&ref, (struct stream_id){1, 0}, (struct slice[]){SLICE("f"), SLICE("v")}, 1,
               EVENT_NONE);
    pass(fixture, 0);
    EXPECT(fixture, "", "*1 *2 $1 s *1 *2 $3 1-0 *2 $1 f $1 v");
    pass(fixture, 499);
    EXPECT_OTHER(fixture, "", "");
    pass(fixture, 1);
    EXPECT_OTHER(fixture, "", CLAIMED("500"));

    EXPECT(fixture, "XREADGROUP GROUP g first BLOCK 0 CLAIM 500 STREAMS s >", "");
    EXPECT_OTHER(fixture, "XNACK s g SILENT IDS 1 1-0", ":1");
    pass(fixture, 0);
    EXPECT(fixture, "", CLAIMED("1000700"));

    EXPECT_OTHER(fixture, "XACK s g 1-0", ":1");
    EXPECT(fixture, "XREADGROUP GROUP g first BLOCK 700 CLAIM 500 STREAMS s >", "");
    pass(fixture, 500);
    pass(fixture, 199);
    EXPECT(fixture, "", "");
    pass(fixture, 1);
    EXPECT(fixture, "", "*-1");
}

static void only_a_claim_by_age_orders_all_pending_entries(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "XGROUP CREATE s g 2-0 MKSTREAM", "+OK");
    EXPECT(fixture, "XADD s 1-0 f v", "$3 1-0");
    EXPECT(fixture, "XADD s 2-0 f v", "$3 2-0");
    EXPECT(fixture, "XCLAIM s g c 0 1-0 2-0 FORCE JUSTID", "*2 $3 1-0 $3 2-0");
    EXPECT(fixture, "XNACK s g FAIL IDS 1 2-0", ":1");
    const struct stream_group *group =
        stream_group_at(stream_of(key_find(fixture->store, 0, KEY).entry), 0);
    assert_int_equal(group->by_age.count, 1);
    EXPECT(fixture, "XCLAIM s g c 0 2-0 JUSTID", "*1 $3 2-0");
    assert_int_equal(group->by_age.count, 0);
    EXPECT(fixture, "XNACK s g FAIL IDS 1 2-0", ":1");
    EXPECT(fixture, "XREADGROUP GROUP g c CLAIM 9000000 STREAMS s >", "*-1");
    assert_int_equal(group->by_age.count, 2);
}

static struct slice name_of(uint64_t number)
{
    return (struct slice){"abcdefghijklmnopqrstuvwxyz0123456789", 1 + number};
}

static void change_at_random(struct store *store, struct random *random)
{
    struct key_ref ref = key_find(store, 0, KEY);
    const struct stream *stream = stream_of(ref.entry);
    struct stream_group *group = stream_find_group(stream, SLICE("g"));
    struct stream_id id = {1 + random_below(random, 40), 0};
    uint64_t choice = random_below(random, 1000);
    if (choice < 550) {
        struct stream_record record = {{(uint64_t)store->now_ms - random_below(random, 500), 0},
                                       name_of(random_below(random, 12))};
        struct slice producer = name_of(random_below(random, 30));
        stream_remember(&ref, producer, record);
        assert_int_equal(stream_find_record(stream, producer, record.name)->id.ms, record.id.ms);
    } else if (choice < 555) {
        stream_set_idempotence(&ref,
                               (struct stream_idempotence){1, .records_max = 1 + choice % 2 * 5});
    } else if (choice < 650) {
        expire_at(store, store->now_ms + (int64_t)random_below(random, 300));
    } else if (choice < 700) {
        stream_acknowledge(&ref, group, id);
    } else if (choice < 800) {
        stream_put_pending(&ref, group,
                           (struct stream_pending){id, stream_find_consumer(group, SLICE("c")),
                                                   store->now_ms, .delivery_count = 1});
    } else {
        stream_put_pending(
            &ref, group,
            (struct stream_pending){id, NULL, STREAM_RELEASED_MS, .delivery_count = choice});
    }
}

static void assert_same_producers(const struct stream_producers *a,
                                  const struct stream_producers *b)
{
    assert_memory_equal(&a->state, &b->state, sizeof a->state);
    assert_int_equal(a->by_name.count, b->by_name.count);
    assert_int_equal(a->record_count, b->record_count);
    struct ordered_place places[2] = {0};
    for (const struct stream_producer *left;
         (left = stream_next_producer(a, &places[0])) != NULL;) {
        const struct stream_producer *right = stream_next_producer(b, &places[1]);
        assert_true(slice_equal(left->name, right->name));
        assert_in_range(left->records.count, 1, a->state.records_max);
        assert_int_equal(left->records.count, right->records.count);
        for (size_t i = 0; i < left->records.count; i++) {
            const struct stream_record *records[] = {deque_at(&left->records, i),
                                                     deque_at(&right->records, i)};
            assert_true(slice_equal(records[0]->name, records[1]->name) &&
                        stream_id_equal(records[0]->id, records[1]->id));
        }
    }
}

static void assert_same_releases(const struct stream_group *a, const struct stream_group *b)
{
    assert_int_equal(a->pending.count, b->pending.count);
    assert_int_equal(a->released_count, b->released_count);
    struct ordered_place places[2] = {0};
    for (size_t i = 0; i < a->released_count; i++) {
        const struct stream_age *left = ordered_next(&a->by_age, &places[0]);
        const struct stream_age *right = ordered_next(&b->by_age, &places[1]);
        assert_true(stream_id_equal(left->id, right->id));
        assert_null(stream_find_pending(b, right->id)->consumer);
    }
}

static void a_walk_under_changes_keeps_records_and_the_order_of_releases(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= model_seed_count(); seed++) {
        struct random random = {seed};
        struct mirror mirror;
        mirror_open(&mirror, seed);
        mirror.primary->now_ms = FIXTURE_START_MS;
        struct key_ref ref = key_find(mirror.primary, 0, KEY);
        key_create(&ref, TYPE_STREAM, NO_DEADLINE);
        stream_put_consumer(&ref, stream_put_group(&ref, SLICE("g"), (struct stream_position){0}),
                            SLICE("c"), 0, 0);
        /* Enough for the walk to take the stream in slices. */
        for (uint64_t ms = 1; ms <= 200; ms++)
            stream_add(&ref, (struct stream_id){ms, 0}, (struct slice[]){KEY, name_of(35)}, 1,
                       EVENT_NONE);
        for (int copy = 0; copy < 60; copy++) {
            mirror_restart(&mirror);
            do
                change_at_random(mirror.primary, &random);
            while (!mirror_advance(&mirror, 1 + random_below(&random, 150)));
            const struct stream *streams[] = {stream_in(mirror.primary), stream_in(mirror.replica)};
            assert_same_producers(stream_producers_of(streams[0]), stream_producers_of(streams[1]));
            assert_same_releases(stream_group_at(streams[0], 0), stream_group_at(streams[1], 0));
        }
        mirror_close(&mirror);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_record_lasts_for_the_duration_and_goes_unasked),
        FIXTURE_TEST(a_record_goes_by_the_date_in_its_id),
        FIXTURE_TEST(a_replica_keeps_a_record_until_it_is_told),
        FIXTURE_TEST(new_streams_take_the_directives),
        FIXTURE_TEST(a_blocked_claim_gets_an_entry_once_it_is_idle_or_released),
        FIXTURE_TEST(only_a_claim_by_age_orders_all_pending_entries),
        cmocka_unit_test(a_walk_under_changes_keeps_records_and_the_order_of_releases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
