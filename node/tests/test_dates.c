/* Dates, wherever they enter and leave. Every test runs at the same date under several offsets of
 * the cluster time, and must see the same under all. */
#include "node/clients/keys/expired_stream.h"
#include "node/config/text_file.h"
#include "node/persist/redis/replay.h"
#include "node/persist/redis/snapshot.h"
#include "node/persist/restore/export.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/fixture.h"
#include "proto/words.h"

#include <stdlib.h>
#include <unistd.h>

#define DATE_MS INT64_C(1700000000000)
#define DAY_MS INT64_C(86400000)
#define INVALID_TIME(command) "-ERR invalid expire time in '" command "' command"

static int64_t offset_ms;

static struct fixture *open_fixture(int64_t date_offset_ms)
{
    void *state;
    fixture_set_up(&state);
    struct fixture *fixture = state;
    fixture->store->date_offset_ms = date_offset_ms;
    fixture->store->now_ms = DATE_MS - date_offset_ms;
    return fixture;
}

static void close_fixture(void *fixture)
{
    fixture_tear_down(&fixture);
}

static int set_up(void **state)
{
    *state = open_fixture(offset_ms);
    return 0;
}

/* Commands */

static void key_deadlines_are_dates(void **state)
{
    struct fixture *fixture = *state;
    static const char *const ways[][2] = {
        {"SET k v EXAT 1700000005", "+OK"},
        {"SET k v PXAT 1700000005000", "+OK"},
        {"GETEX k EXAT 1700000005", "$1 v"},
        {"GETEX k PXAT 1700000005000", "$1 v"},
        {"EXPIREAT k 1700000005", ":1"},
        {"PEXPIREAT k 1700000005000", ":1"},
        {"SET k v EX 5", "+OK"},
        {"PEXPIRE k 5000", ":1"},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        EXPECT(fixture, "SET k v", "+OK");
        EXPECT(fixture, "PEXPIRETIME k", ":-1");
        EXPECT(fixture, ways[i][0], ways[i][1]);
        EXPECT(fixture, "PTTL k", ":5000");
        EXPECT(fixture, "EXPIRETIME k", ":1700000005");
        EXPECT(fixture, "PEXPIRETIME k", ":1700000005000");
    }
    EXPECT(fixture, "PEXPIREAT k 1700000005000 GT", ":0");
    EXPECT(fixture, "PEXPIREAT k 1700000005001 GT", ":1");
    fixture->store->now_ms += 5001;
    EXPECT(fixture, "EXISTS k", ":1");
    fixture->store->now_ms++;
    EXPECT(fixture, "EXISTS k", ":0");
}

static void field_deadlines_are_dates(void **state)
{
    struct fixture *fixture = *state;
    static const char *const ways[][2] = {
        {"HSETEX h EXAT 1700000005 FIELDS 1 f v", ":1"},
        {"HSETEX h PXAT 1700000005000 FIELDS 1 f v", ":1"},
        {"HGETEX h EXAT 1700000005 FIELDS 1 f", "*1 $1 v"},
        {"HGETEX h PXAT 1700000005000 FIELDS 1 f", "*1 $1 v"},
        {"HEXPIREAT h 1700000005 FIELDS 1 f", "*1 :1"},
        {"HPEXPIREAT h 1700000005000 FIELDS 1 f", "*1 :1"},
        {"HEXPIRE h 5 FIELDS 1 f", "*1 :1"},
    };
    EXPECT(fixture, "HSET h f v g v", ":2");
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        EXPECT(fixture, "HSET h f v", ":0");
        EXPECT(fixture, ways[i][0], ways[i][1]);
        EXPECT(fixture, "HPTTL h FIELDS 2 f g", "*2 :5000 :-1");
        EXPECT(fixture, "HEXPIRETIME h FIELDS 2 f g", "*2 :1700000005 :-1");
        EXPECT(fixture, "HPEXPIRETIME h FIELDS 2 f g", "*2 :1700000005000 :-1");
    }
    fixture->store->now_ms += 5000;
    EXPECT(fixture, "HLEN h", ":2");
    fixture->store->now_ms++;
    EXPECT(fixture, "HLEN h", ":1");
}

static void dates_that_have_passed_delete(void **state)
{
    struct fixture *fixture = *state;
    static const char *const ways[] = {
        "PEXPIREAT k 1700000000000",
        "PEXPIREAT k 0",
        "PEXPIREAT k -9223372036854775808",
        "PEXPIRE k -9223372036854775808",
        "HPEXPIREAT k 1700000000000 FIELDS 1 f",
        "HEXPIREAT k 0 FIELDS 1 f",
        "SET k v PXAT 1",
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        EXPECT(fixture, "HSET k f v", ":1");
        fixture_run(fixture, &fixture->client, ways[i]);
        EXPECT(fixture, "EXISTS k", ":0");
    }
}

static void limits_are_judged_on_the_date(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v PXAT 9223372036854775806", "+OK");
    EXPECT(fixture, "PEXPIRETIME k", ":9223372036854775806");
    EXPECT(fixture, "PEXPIREAT k 9223372036854775807", ":1");
    EXPECT(fixture, "PEXPIRETIME k", ":9223372036854775806");
    EXPECT(fixture, "EXPIREAT k 9223372036854775", ":1");
    EXPECT(fixture, "EXPIRETIME k", ":9223372036854775");
    EXPECT(fixture, "EXPIREAT k 9223372036854776", INVALID_TIME("expireat"));
    EXPECT(fixture, "PEXPIREAT k 4611686018427387904", ":1");
    EXPECT(fixture, "PEXPIRETIME k", ":4611686018427387904");
    EXPECT(fixture, "PEXPIRE k 9223370336854775806", ":1");
    EXPECT(fixture, "PTTL k", ":9223370336854775806");
    EXPECT(fixture, "PEXPIRE k 9223370336854775808", INVALID_TIME("pexpire"));
    EXPECT(fixture, "SET k v PXAT 0", INVALID_TIME("set"));
    EXPECT(fixture, "RESTORE r 9223370336854775808 x", INVALID_TIME("restore"));

    EXPECT(fixture, "HSETEX h PXAT 70368744177663 FIELDS 1 f v", ":1");
    EXPECT(fixture, "HPEXPIRETIME h FIELDS 1 f", "*1 :70368744177663");
    EXPECT(fixture, "HPEXPIREAT h 70368744177664 FIELDS 1 f", INVALID_TIME("hpexpireat"));
    EXPECT(fixture, "HPEXPIRE h 68668744177663 FIELDS 1 f", "*1 :1");
    EXPECT(fixture, "HPEXPIRE h 68668744177664 FIELDS 1 f", INVALID_TIME("hpexpire"));

    EXPECT(fixture, "XREAD BLOCK 9223370336854775807 STREAMS s 0", "");
    EXPECT_OTHER(fixture, "XREAD BLOCK 9223370336854775808 STREAMS s 0",
                 "-ERR timeout is out of range");
}

static void a_new_offset_moves_dates_and_keeps_lifetimes(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "SET k v PX 5000", "+OK");
    EXPECT(fixture, "XADD s * f v", "$15 1700000000000-0");
    fixture->store->date_offset_ms -= 1000000;
    EXPECT(fixture, "PTTL k", ":5000");
    EXPECT(fixture, "PEXPIRETIME k", ":1699999005000");
    EXPECT(fixture, "XADD s * f v", "$15 1700000000000-1");
    EXPECT(fixture, "XADD t * f v", "$15 1699999000000-0");
}

static void the_expired_stream_has_dates(void **state)
{
    struct fixture *fixture = *state;
    buffer_append(&fixture->config.expired_stream.key, SLICE("log"));
    fixture->config.expired_stream.max_length = 1;
    EXPECT(fixture, "SET k v PX 10", "+OK");
    fixture->store->now_ms += 11;
    expiry_step(fixture->store);
    expired_stream_write(&fixture->engine->expired_stream);
    EXPECT(fixture, "XRANGE log - +",
           "*1 *2 $15 1700000000011-0 *10 $3 key $1 k $2 db $1 0 $4 type $6 string "
           "$8 deadline $13 1700000000010 $5 value $1 v");
}

static void assert_stream_shows(struct fixture *fixture, const char *part)
{
    const char *reply = fixture_run(fixture, &fixture->client, "XINFO STREAM s FULL");
    if (strstr(reply, part) == NULL)
        fail_msg("no `%s` in `%s`", part, reply);
}

static void add_stream(struct fixture *fixture)
{
    EXPECT(fixture, "XADD s 1-1 f v", "$3 1-1");
    EXPECT(fixture, "XGROUP CREATE s g 0", "+OK");
    EXPECT(fixture, "XGROUP CREATECONSUMER s g idle", ":1");
    EXPECT(fixture, "XREADGROUP GROUP g busy STREAMS s >", "*1 *2 $1 s *1 *2 $3 1-1 *2 $1 f $1 v");
}

static void claims_take_dates_and_xinfo_gives_them(void **state)
{
    struct fixture *fixture = *state;
    add_stream(fixture);
    fixture->store->now_ms += 7;
    assert_stream_shows(fixture, "idle $9 seen-time :1700000000000 $11 active-time :-1 ");
    assert_stream_shows(fixture,
                        "busy $9 seen-time :1700000000000 $11 active-time :1700000000000 ");
    static const char *const claims[][3] = {
        {"XCLAIM s g busy 0 1-1 JUSTID TIME 1699999999007", "busy :1699999999007 ", ":1000 "},
        {"XCLAIM s g busy 0 1-1 JUSTID IDLE 2000", "busy :1699999998007 ", ":2000 "},
        {"XCLAIM s g busy 0 1-1 JUSTID TIME 5", "busy :5 ", ":1700000000002 "},
        {"XCLAIM s g busy 0 1-1 JUSTID TIME -1", "busy :1700000000007 ", ":0 "},
        {"XCLAIM s g busy 0 1-1 JUSTID TIME 1700000000008", "busy :1700000000007 ", ":0 "},
        {"XCLAIM s g busy 0 1-1 JUSTID IDLE 1700000000007", "busy :0 ", ":1700000000007 "},
        {"XCLAIM s g busy 0 1-1 JUSTID IDLE 1700000000008", "busy :1700000000007 ", ":0 "},
    };
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        EXPECT(fixture, claims[i][0], "*1 $3 1-1");
        assert_stream_shows(fixture, claims[i][1]);
        assert_non_null(
            strstr(fixture_run(fixture, &fixture->client, "XPENDING s g - + 1"), claims[i][2]));
    }
}

/* Payloads and files */

static void fill(struct fixture *fixture)
{
    EXPECT(fixture, "SET k v PX 5000", "+OK");
    EXPECT(fixture, "SET never v PXAT 9223372036854775806", "+OK");
    EXPECT(fixture, "HSET h plain v", ":1");
    EXPECT(fixture, "HSETEX h PX 6000 FIELDS 1 soon v", ":1");
    EXPECT(fixture, "HSETEX h PXAT 70368744177663 FIELDS 1 last v", ":1");
    add_stream(fixture);
    EXPECT(fixture, "XCLAIM s g busy 0 1-1 JUSTID TIME 5", "*1 $3 1-1");
}

static void assert_is_filled(struct fixture *fixture)
{
    EXPECT(fixture, "PTTL k", ":5000");
    EXPECT(fixture, "PEXPIRETIME never", ":9223372036854775806");
    EXPECT(fixture, "PTTL h", ":-1");
    EXPECT(fixture, "HPTTL h FIELDS 3 plain soon last", "*3 :-1 :6000 :68668744177663");
    assert_stream_shows(fixture, "idle $9 seen-time :1700000000000 $11 active-time :-1 ");
    assert_stream_shows(fixture,
                        "busy $9 seen-time :1700000000000 $11 active-time :1700000000000 ");
    assert_stream_shows(fixture, "busy :5 ");
}

static void copy_key(struct fixture *from, struct fixture *to, const char *key, const char *ttl,
                     const char *options)
{
    struct buffer *reply = &from->client.reply.bytes;
    dispatch_one(from->engine, &from->client, (struct slice[]){SLICE("DUMP"), slice_of(key)}, 2);
    const char *start = (const char *)memchr(reply->data, '\n', reply->len) + 1;
    struct buffer line = {0};
    buffer_printf(&line, "RESTORE %s %s ", key, ttl);
    words_quote(&line, (struct slice){start, reply->len - (size_t)(start - reply->data) - 2});
    buffer_printf(&line, " REPLACE %s", options);
    fixture_run(from, &from->client, "");
    EXPECT(to, line.data, "+OK");
    buffer_free(&line);
}

static void copy_by_payloads(struct fixture *from, struct fixture *to)
{
    copy_key(from, to, "k", "5000", "");
    EXPECT(to, "PEXPIRETIME k", ":1700000005000");
    copy_key(from, to, "k", "1700000000000", "ABSTTL");
    EXPECT(to, "EXISTS k", ":0");
    copy_key(from, to, "k", "1700000005000", "ABSTTL");
    copy_key(from, to, "never", "9223372036854775806", "ABSTTL");
    copy_key(from, to, "h", "0", "ABSTTL");
    copy_key(from, to, "s", "0", "");
}

static void copy_by_file(struct fixture *from, struct fixture *to, enum rdb_version version_max)
{
    char path[] = "/tmp/lapse-dates-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    struct buffer bytes = {0};
    assert_true(export_rdb(from->store, path, version_max, &bytes));
    bytes.len = 0;
    assert_true(text_file_read(path, &bytes));
    assert_int_equal(unlink(path), 0);
    struct redis_snapshot snapshot;
    struct slice rest = buffer_slice(&bytes);
    redis_snapshot_open(&snapshot, to->store);
    assert_int_equal(redis_snapshot_read(&snapshot, &rest), RDB_OK);
    redis_snapshot_close(&snapshot);
    buffer_free(&bytes);
}

static void copy_by_redis_file(struct fixture *from, struct fixture *to)
{
    copy_by_file(from, to, RDB_VERSION_REDIS_MAX);
}

static void copy_by_valkey_file(struct fixture *from, struct fixture *to)
{
    copy_by_file(from, to, RDB_VERSION_VALKEY);
}

/* By way of a store without an offset, so that a fault in writing cannot hide one in reading. */
static void assert_keeps_dates(struct fixture *fixture,
                               void (*copy)(struct fixture *, struct fixture *))
{
    struct fixture *plain = open_fixture(0);
    struct fixture *shifted = open_fixture(offset_ms);
    fill(fixture);
    copy(fixture, plain);
    assert_is_filled(plain);
    copy(plain, shifted);
    assert_is_filled(shifted);
    close_fixture(plain);
    close_fixture(shifted);
}

static void payloads_have_dates(void **state)
{
    assert_keeps_dates(*state, copy_by_payloads);
}

static void redis_files_have_dates(void **state)
{
    assert_keeps_dates(*state, copy_by_redis_file);
}

static void valkey_files_have_dates(void **state)
{
    assert_keeps_dates(*state, copy_by_valkey_file);
}

static void replay_line(struct fixture *fixture, const char *line)
{
    char room[128];
    struct buffer words = {0};
    assert_true(words_split(slice_of(line), room, &words));
    struct reply request = {0};
    reply_bulks(&request, BUFFER_ITEMS(&words, struct slice), BUFFER_COUNT(&words, struct slice));
    struct redis_replay *replay = redis_replay_create(fixture->store, &fixture->config, NULL);
    struct slice rest = buffer_slice(&request.bytes);
    assert_int_not_equal(redis_replay_run(replay, &rest), RDB_BAD);
    assert_int_equal(rest.len, 0);
    redis_replay_destroy(replay);
    buffer_free(&request.bytes);
    buffer_free(&words);
}

static void the_stream_of_redis_has_dates(void **state)
{
    struct fixture *fixture = *state;
    replay_line(fixture, "MSETEX 1 k v PXAT 1700000005000");
    EXPECT(fixture, "PTTL k", ":5000");
    EXPECT(fixture, "HSET h f v", ":1");
    replay_line(fixture, "HPEXPIREAT h 1700000006000 FIELDS 1 f NX");
    EXPECT(fixture, "HPTTL h FIELDS 1 f", "*1 :6000");
    add_stream(fixture);
    replay_line(fixture, "XNACK s g FAIL IDS 1 1-1");
    assert_stream_shows(fixture, "$3 1-1 $0  :0 ");
    assert_stream_shows(fixture, "nacked-count :1 ");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, fixture_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(key_deadlines_are_dates),
        TEST(field_deadlines_are_dates),
        TEST(dates_that_have_passed_delete),
        TEST(limits_are_judged_on_the_date),
        TEST(a_new_offset_moves_dates_and_keeps_lifetimes),
        TEST(the_expired_stream_has_dates),
        TEST(claims_take_dates_and_xinfo_gives_them),
        TEST(payloads_have_dates),
        TEST(redis_files_have_dates),
        TEST(valkey_files_have_dates),
        TEST(the_stream_of_redis_has_dates),
    };
    static const struct {
        const char *name;
        int64_t offset_ms;
    } groups[] = {
        {"no offset", 0},
        {"cluster time days behind", 9 * DAY_MS + 1},
        {"cluster time days ahead", -9 * DAY_MS - 1},
        {"cluster time in 1970", DATE_MS - DAY_MS},
        {"cluster time a century ahead", -36500 * DAY_MS},
    };
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        offset_ms = groups[i].offset_ms;
        failures += cmocka_run_group_tests_name(groups[i].name, tests, NULL, NULL);
    }
    return failures;
}
