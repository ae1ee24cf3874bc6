/* What a comparison with Redis cannot show about hash, set, sorted-set and geo commands. */
#include "node/store/keyspace/expiry.h"
#include "node/tests/fixture.h"
#include "node/types/hash/hash.h"
#include "node/types/zset/geohash.h"

#include <math.h>

#define TOO_LARGE "-ERR value is out of range, the reply would exceed proto-max-bulk-len"

/* Adds so many fields to h that fall due at the deadline. */
static void add_timed_fields(struct fixture *fixture, int64_t count, int64_t deadline_ms)
{
    struct key_ref ref = key_find(fixture->store, 0, SLICE("h"));
    for (int64_t i = 0; i < count; i++) {
        char room[NUMBER_TEXT_MAX];
        struct member field;
        members_find(ref.entry, number_format_integer(room, i), &field);
        field.deadline_ms = deadline_ms;
        members_put(&ref, &field);
    }
}

/* h has one live field, and the others are a millisecond overdue. */
static void prepare_dead_fields(struct fixture *fixture, int64_t count)
{
    fixture_run(fixture, &fixture->client, "DEL h");
    EXPECT(fixture, "HSET h live 1 dead 5", ":2");
    add_timed_fields(fixture, count, fixture->store->now_ms + 9);
    EXPECT(fixture, "HPEXPIRE h 10 FIELDS 1 dead", "*1 :1");
    fixture->store->now_ms += 11;
}

static void field_lives_through_its_deadline(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "HSETEX h EX 1 FIELDS 1 f v", ":1");
    EXPECT(fixture, "HPEXPIRETIME h FIELDS 1 f", "*1 :1001000");
    fixture->store->now_ms += 1000;
    assert_false(expiry_step(fixture->store));
    EXPECT(fixture, "HGET h f", "$1 v");
    EXPECT(fixture, "HPTTL h FIELDS 1 f", "*1 :0");
    fixture->store->now_ms++;
    assert_false(expiry_step(fixture->store));
    EXPECT(fixture, "DBSIZE", ":0");
}

static void no_read_shows_an_expired_field(void **state)
{
    static const char *const reads[][2] = {
        {"HLEN h", ":1"},
        {"HGET h dead", "$-1"},
        {"HMGET h dead live", "*2 $-1 $1 1"},
        {"HEXISTS h dead", ":0"},
        {"HSTRLEN h dead", ":0"},
        {"HGETALL h", "*2 $4 live $1 1"},
        {"HKEYS h", "*1 $4 live"},
        {"HVALS h", "*1 $1 1"},
        {"HRANDFIELD h", "$4 live"},
        {"HRANDFIELD h 5 WITHVALUES", "*2 $4 live $1 1"},
        {"HRANDFIELD h -2", "*2 $4 live $4 live"},
        {"HSCAN h 0 COUNT 100000", "*2 $1 0 *2 $4 live $1 1"},
        {"HTTL h FIELDS 2 dead live", "*2 :-2 :-1"},
    };
    struct fixture *fixture = *state;
    for (int64_t count = 0; count <= 8000; count += 8000) {
        fixture->store->expiry_rule = EXPIRY_DELETE;
        prepare_dead_fields(fixture, count);
        for (int rule = EXPIRY_HIDE; rule >= EXPIRY_DELETE; rule--) {
            fixture->store->expiry_rule = rule;
            for (size_t i = 0; i < COUNT_OF(reads); i++)
                EXPECT(fixture, reads[i][0], reads[i][1]);
        }
    }
}

/* With many due, the lookup removes only some, and the command meets the field still stored. */
static void no_write_revives_an_expired_field(void **state)
{
    static const char *const writes[][3] = {
        {"HEXPIRE h 100 FIELDS 2 dead live", "*2 :-2 :1", "*1 :-2"},
        {"HPERSIST h FIELDS 2 dead live", "*2 :-2 :-1", "*1 :-2"},
        {"HGETEX h PERSIST FIELDS 1 dead", "*1 $-1", "*1 :-2"},
        {"HGETDEL h FIELDS 1 dead", "*1 $-1", "*1 :-2"},
        {"HSETEX h FXX FIELDS 1 dead 7", ":0", "*1 :-2"},
        {"HDEL h dead", ":0", "*1 :-2"},
        {"HSETEX h FNX KEEPTTL FIELDS 1 dead 7", ":1", "*1 :-1"},
        {"HINCRBY h dead 2", ":2", "*1 :-1"},
        {"HINCRBYFLOAT h dead 0.5", "$3 0.5", "*1 :-1"},
        {"HSETNX h dead 7", ":1", "*1 :-1"},
        {"HSET h dead 7", ":1", "*1 :-1"},
    };
    struct fixture *fixture = *state;
    for (int64_t count = 0; count <= 600; count += 600) {
        for (size_t i = 0; i < COUNT_OF(writes); i++) {
            prepare_dead_fields(fixture, count);
            EXPECT(fixture, writes[i][0], writes[i][1]);
            EXPECT(fixture, "HTTL h FIELDS 1 dead", writes[i][2]);
        }
    }
}

static void hash_of_expired_fields_does_not_exist(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "HSETEX h PX 10 FIELDS 1 f v", ":1");
    add_timed_fields(fixture, 2000, fixture->store->now_ms + 10);
    fixture->store->now_ms += 11;
    fixture->store->expiry_rule = EXPIRY_HIDE;
    EXPECT(fixture, "EXISTS h", ":0");
    EXPECT(fixture, "KEYS *", "*0");
    EXPECT(fixture, "DBSIZE", ":1");
    fixture->store->expiry_rule = EXPIRY_DELETE;
    EXPECT(fixture, "SADD h m", ":1");
}

static void fields_are_read_and_written_with_their_deadlines(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "HSETEX h PXAT 1005000 FIELDS 2 a 1 b 2", ":1");
    EXPECT(fixture, "HSETEX h FNX FIELDS 2 c 3 a 9", ":0");
    EXPECT(fixture, "HSETEX h FIELDS 2 a 3 c 4 KEEPTTL", ":1");
    EXPECT(fixture, "HINCRBY h a 1", ":4");
    EXPECT(fixture, "HSETEX h FXX FIELDS 1 b 5", ":1");
    EXPECT(fixture, "HGETEX h FIELDS 1 a", "*1 $1 4");
    EXPECT(fixture, "HTTL h FIELDS 3 a b c", "*3 :5 :-1 :-1");
    EXPECT(fixture, "HGETEX h EX 7 FIELDS 2 b z", "*2 $1 5 $-1");
    EXPECT(fixture, "HGETEX h PERSIST FIELDS 1 a", "*1 $1 4");
    EXPECT(fixture, "HTTL h FIELDS 2 a b", "*2 :-1 :7");
    EXPECT(fixture, "HGETEX h PXAT 1 FIELDS 2 a a", "*2 $1 4 $-1");
    EXPECT(fixture, "HSETEX h EX 0 FIELDS 2 b 6 z 6", ":1");
    EXPECT(fixture, "HGETDEL h FIELDS 3 b z c", "*3 $-1 $-1 $1 4");
    EXPECT(fixture, "HSETEX h EX 0 FIELDS 1 b 6", ":1");
    EXPECT(fixture, "HSETEX h FIELDS 2147483647 a b", "-ERR wrong number of arguments");
    EXPECT(fixture, "HSETEX h EX 9223372036854775807 FIELDS 1 a b",
           "-ERR invalid expire time in 'hsetex' command");
    EXPECT(fixture, "DBSIZE", ":0");
}

static void repeated_draws_are_bounded(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SADD s 0123456789", ":1");
    EXPECT(fixture, "ZADD z 1 m", ":1");
    EXPECT(fixture, "SRANDMEMBER s -9223372036854775807", TOO_LARGE);
    EXPECT(fixture, "ZRANDMEMBER z -4000000000 WITHSCORES", TOO_LARGE);
    EXPECT(fixture, "SRANDMEMBER absent -9223372036854775807", "*0");
    fixture->config.proto_max_bulk_len = 50;
    EXPECT(fixture, "SRANDMEMBER s -2", "*2 $10 0123456789 $10 0123456789");
    EXPECT(fixture, "SRANDMEMBER s -3", TOO_LARGE);
}

static void stored_result_wakes_a_blocked_pop(void **state)
{
    struct fixture *fixture = *state;
    EXPECT_OTHER(fixture, "BZMPOP 0 2 other z MAX COUNT 2", "");
    EXPECT(fixture, "ZADD source 1 a 2 b 3 c", ":3");
    EXPECT(fixture, "ZRANGESTORE z source 0 -1", ":3");
    EXPECT_OTHER(fixture, "", "*2 $1 z *2 *2 $1 c $1 3 *2 $1 b $1 2");
    EXPECT(fixture, "ZRANGE z 0 -1", "*1 $1 a");
}

static void search_finds_places_on_the_edges_of_the_map(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "GEOADD g 180 0 east -180 0.1 west 0 85.05112878 top 179 85 across", ":4");
    EXPECT(fixture, "GEOSEARCH g FROMLONLAT -179.9 0 BYRADIUS 50 km ASC", "*2 $4 east $4 west");
    EXPECT(fixture, "GEOSEARCH g FROMLONLAT 179.9 0 BYBOX 50 50 km DESC", "*2 $4 west $4 east");
    EXPECT(fixture, "GEOSEARCH g FROMLONLAT 0 85 BYRADIUS 1200 km ASC", "*2 $3 top $6 across");
    EXPECT(fixture, "GEOSEARCHSTORE all g FROMMEMBER top BYRADIUS inf m", ":4");
}

static double around_zero(struct random *random)
{
    return (double)(int64_t)random_next(random) / 0x1p63;
}

static struct place place_near(struct random *random, struct place centre, double degrees)
{
    double latitude = centre.latitude + around_zero(random) * degrees;
    struct place place = {remainder(centre.longitude + around_zero(random) * degrees * 4, 360),
                          fmax(-LATITUDE_MAX, fmin(latitude, LATITUDE_MAX))};
    return place_of_score(place_score(place));
}

static void cover_holds_every_place_in_its_region(void **state)
{
    (void)state;
    struct random random = {1};
    size_t inside_count = 0;
    for (int round = 0; round < 3000; round++) {
        double size_m = pow(10, 4 + 3.5 * around_zero(&random));
        struct region region = {.centre = place_near(&random, (struct place){0, 0}, 90),
                                .shape = round % 2 == 0 ? REGION_BOX : REGION_CIRCLE,
                                .half_width_m = size_m,
                                .half_height_m = round % 4 == 0 ? size_m / 3 : size_m};
        struct place vertices[5];
        for (size_t i = 0; i < COUNT_OF(vertices); i++)
            vertices[i] = place_near(&random, region.centre, size_m / 50000);
        if (round % 3 == 0)
            region = region_of_polygon(vertices, COUNT_OF(vertices));
        struct region unbounded = region;
        unbounded.longitude_reach = unbounded.latitude_reach = INFINITY;
        struct score_run runs[COVER_RUNS_MAX];
        size_t run_count = region_cover(&region, runs);
        for (int i = 0; i < 50; i++) {
            struct place place = place_near(&random, region.centre, size_m / 100000);
            double distance_m;
            bool is_inside = region_holds(&unbounded, place, &distance_m);
            assert_int_equal(region_holds(&region, place, &distance_m), is_inside);
            uint64_t score = (uint64_t)place_score(place);
            size_t hits = 0;
            for (size_t run = 0; run < run_count; run++)
                hits += score >= runs[run].first && score < runs[run].end;
            assert_in_range(hits, is_inside, 1);
            inside_count += is_inside;
        }
    }
    assert_true(inside_count > 30000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(field_lives_through_its_deadline),
        FIXTURE_TEST(no_read_shows_an_expired_field),
        FIXTURE_TEST(no_write_revives_an_expired_field),
        FIXTURE_TEST(hash_of_expired_fields_does_not_exist),
        FIXTURE_TEST(fields_are_read_and_written_with_their_deadlines),
        FIXTURE_TEST(repeated_draws_are_bounded),
        FIXTURE_TEST(stored_result_wakes_a_blocked_pop),
        FIXTURE_TEST(search_finds_places_on_the_edges_of_the_map),
        cmocka_unit_test(cover_holds_every_place_in_its_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
