/* An RDB file must hold the data of its start, whatever is done to the store while it is made. */
#include "node/persist/rdb/drafts.h"
#include "node/persist/redis/snapshot.h"
#include "node/store/keyspace/compaction.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/fixture.h"
#include "node/tests/mirror.h"
#include "proto/memory.h"
#include "proto/rdb/finish.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    ROUNDS = 6,
    KEYS = 40,
    FILLERS = 1500,
    LARGE_MEMBERS = 7000,
};

/* K is a key, F one of many plain ones, V a value, M a member, T a TTL in milliseconds, N a small
 * number, D a database, and W a run of members. */
static const char *const COMMANDS[] = {
    "SET $K $V",
    "SET $F $V PX $T",
    "SET $F $N KEEPTTL",
    "DEL $F $F $F $F $F $F $F $F",
    "RENAME $F $F",
    "APPEND $K $V",
    "SETRANGE $K 9000 $V",
    "SETBIT $K 3000000 1",
    "INCRBY $K -$T",
    "PFADD $K $W",
    "UNLINK $K",
    "PEXPIRE $K $T",
    "PERSIST $K",
    "RENAME $K $K",
    "COPY $K $K DB $D REPLACE",
    "MOVE $K $D",
    "HSET $K $M $V $N $T",
    "HPEXPIRE $K $T FIELDS 2 $M $M",
    "HDEL $K $M",
    "RPUSH $K $W $V",
    "LPOP $K $N",
    "LSET $K 0 $V",
    "LMOVE $K $K RIGHT LEFT",
    "SADD $K $W",
    "SADD $K $N $T -$T$T$T",
    "SPOP $K $N",
    "ZINCRBY $K 1.5 $M",
    "ZADD $K $T $N -inf $M",
    "ZPOPMIN $K",
    "ZUNIONSTORE $K 1 $K",
    "XADD $K * $M $V $N $T",
    "XTRIM $K MAXLEN $T",
    "XGROUP CREATE $K group$N 0",
    "XGROUP DESTROY $K group$N",
    "XGROUP DELCONSUMER $K group0 $M",
    "XREADGROUP GROUP group0 $M COUNT 2 STREAMS $K >",
    "XAUTOCLAIM $K group0 $M 0 0",
    "XACK $K group0 $T-1",
    "XNACK $K group0 FAIL IDS 2 $T-1 $T-1 FORCE",
    "XADD $K IDMP $M $N * $M $V",
    "XCFGSET $K IDMP-DURATION 1 IDMP-MAXSIZE 1$N",
};
static const char *const RARE_COMMANDS[] = {"SWAPDB $D $D", "SWAPDB $D $D", "FLUSHDB", "FLUSHALL"};

struct trial {
    struct fixture *fixture;
    struct random random;
    struct compactor compactor;
    struct buffer line;
};

static uint64_t below(struct trial *trial, uint64_t limit)
{
    return random_below(&trial->random, limit);
}

static void add_word(struct trial *trial, char letter)
{
    static const struct {
        const char *prefix;
        uint64_t count;
    } words[] = {['K'] = {"key", KEYS}, ['F'] = {"filler", FILLERS},
                 ['M'] = {"member", 9}, ['T'] = {"1", 999},
                 ['N'] = {"", 4},       ['D'] = {"", 3}};
    if (letter == 'V') {
        for (uint64_t left = 1 + below(trial, below(trial, 4) == 0 ? 400 : 30); left > 0; left--)
            buffer_append_byte(&trial->line, (char)('a' + below(trial, 3)));
    } else if (letter == 'W') {
        for (uint64_t left = below(trial, 8) == 0 ? 200 : 3; left > 0; left--)
            buffer_printf(&trial->line, " w%" PRIu64, below(trial, 1000));
    } else {
        buffer_printf(&trial->line, "%s%" PRIu64, words[(int)letter].prefix,
                      below(trial, words[(int)letter].count));
    }
}

static void run_line(struct trial *trial)
{
    buffer_append_byte(&trial->line, '\0');
    const char *reply = fixture_run(trial->fixture, &trial->fixture->client, trial->line.data);
    if (strstr(reply, "-ERR unknown") != NULL || strstr(reply, "-ERR syntax") != NULL)
        fail_msg("%s", reply);
    trial->line.len = 0;
}

static void run(struct trial *trial, const char *pattern)
{
    for (; *pattern != '\0'; pattern++) {
        if (*pattern == '$')
            add_word(trial, *++pattern);
        else
            buffer_append_byte(&trial->line, *pattern);
    }
    run_line(trial);
}

static void select_any(struct trial *trial)
{
    trial->fixture->client.database = (unsigned)below(trial, 3);
}

static void run_any(struct trial *trial)
{
    if (below(trial, 30) == 0)
        select_any(trial);
    run(trial, below(trial, 400) == 0 ? RARE_COMMANDS[below(trial, COUNT_OF(RARE_COMMANDS))]
                                      : COMMANDS[below(trial, COUNT_OF(COMMANDS))]);
}

static void add_large_values(struct trial *trial)
{
    run(trial, "DEL key0 key1 key2 key3 key4 key5");
    run(trial, "SETRANGE key0 700000 $V");
    for (int i = 0; i < LARGE_MEMBERS; i++) {
        run(trial, "RPUSH key1 $V");
        run(trial, "SADD key2 $V$T");
        run(trial, "ZADD key3 $T.5 $V$T");
        run(trial, "HSET key4 $T$T $V");
        buffer_printf(&trial->line, "XADD key5 %d-1 ", i + 1);
        run(trial, "field $V");
    }
    run(trial, "HSET key4 member1 $V");
    run(trial, "HPEXPIRE key4 $T FIELDS 1 member$N");
    run(trial, "XGROUP CREATE key5 group0 0");
    run(trial, "XREADGROUP GROUP group0 $M COUNT 4000 STREAMS key5 >");
}

static void fill(struct trial *trial)
{
    select_any(trial);
    for (int i = 0; i < FILLERS; i++)
        run(trial, "SET $F $V");
    for (int i = 0; i < 300; i++)
        run_any(trial);
    if (below(trial, 3) > 0)
        add_large_values(trial);
}

/* The data as the walk gives it, which shares nothing with the writers of RDB. */

static void add_change(void *sum, const struct change *change)
{
    uint64_t hash =
        (uint64_t)change->number * 31 + change->detail * 7 + change->database * 1009 + change->kind;
    const struct slice texts[] = {change->key, change->member, change->value};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = XXH3_64bits_withSeed(texts[i].data, texts[i].len, hash);
    *(uint64_t *)sum += hash;
}

static uint64_t digest_of(struct store *store)
{
    uint64_t sum = 0;
    struct walk *walk = walk_start(store);
    while (walk_step(walk, SIZE_MAX / 2, add_change, &sum) == WALK_MORE)
        continue;
    walk_destroy(walk);
    return sum;
}

static void take_finished(struct rdb_finisher *finisher, struct buffer *file)
{
    buffer_append(file, buffer_slice(&finisher->out));
    for (size_t i = 0; i < BUFFER_COUNT(&finisher->patches, struct rdb_patch); i++) {
        const struct rdb_patch *patch = BUFFER_ITEMS(&finisher->patches, struct rdb_patch) + i;
        memcpy(file->data + patch->offset, patch->bytes, patch->len);
    }
    rdb_finisher_clear(finisher);
}

static struct buffer finish(struct drafts *drafts)
{
    struct draft_list list = STAILQ_HEAD_INITIALIZER(list);
    struct rdb_finisher *finisher = memory_zeroed(1, sizeof *finisher);
    struct buffer file = {0};
    size_t bytes;
    while ((bytes = drafts_take(drafts, &list, true, 1)) > 0)
        assert_in_range(bytes, 1, 256 << 10);
    assert_int_equal(drafts_ready_bytes(drafts), 0);
    rdb_finish_start(finisher);
    const struct draft *draft;
    STAILQ_FOREACH(draft, &list, next)
    {
        rdb_finish_draft(finisher, buffer_slice(&draft->bytes), &draft->spans);
        take_finished(finisher, &file);
    }
    rdb_finish_end(finisher, drafts_version(drafts));
    take_finished(finisher, &file);
    rdb_finisher_free(finisher);
    free(finisher);
    draft_list_free(&list);
    return file;
}

static uint64_t digest_of_file(struct slice file, const struct store *model, int64_t date_offset_ms)
{
    struct store *store = store_create(model->database_count, 2);
    store->date_offset_ms = date_offset_ms;
    struct redis_snapshot snapshot;
    redis_snapshot_open(&snapshot, store);
    if (redis_snapshot_read(&snapshot, &file) != RDB_OK) {
        struct buffer cause = {0};
        redis_snapshot_explain(&snapshot, &cause);
        fail_msg("%s", cause.data);
    }
    redis_snapshot_close(&snapshot);
    uint64_t digest = digest_of(store);
    store_destroy(store);
    return digest;
}

static void disturb(struct trial *trial)
{
    struct store *store = trial->fixture->store;
    switch (below(trial, 12)) {
    case 0:
        store->now_ms += (int64_t)below(trial, 100);
        store->date_offset_ms += (int64_t)below(trial, 100);
        expiry_step(store);
        break;
    case 1:
        compaction_start_if_worth(&trial->compactor, 0);
        for (int i = 0; i < 4; i++)
            compaction_step(&trial->compactor);
        reclaimer_run(store->reclaimer, 100);
        break;
    case 2:
        add_word(trial, 'K');
        moment_hasten(store, (unsigned)below(trial, 3), buffer_slice(&trial->line));
        trial->line.len = 0;
        break;
    default:
        run_any(trial);
    }
}

static void make_file(struct trial *trial)
{
    struct store *store = trial->fixture->store;
    /* What is due and not yet deleted belongs to the data. */
    store->now_ms += 100;
    uint64_t digest = digest_of(store);
    int64_t date_offset_ms = store->date_offset_ms;
    uint64_t pace = 1 + below(trial, 40);
    uint64_t steps_left = below(trial, 4) == 0 ? below(trial, 30) : UINT64_MAX;
    bool is_abandoned = false;
    struct stored_state state = {.clock.date_offset_ms = date_offset_ms};
    bool is_export = below(trial, 3) == 0;
    struct drafts *drafts =
        drafts_start(store, RDB_VERSION_REDIS_MAX, is_export ? NULL : &state, DRAFT_ALL_KEYS);
    do {
        for (uint64_t left = below(trial, pace); left > 0; left--)
            disturb(trial);
        if (steps_left-- == 0) {
            moment_abandon(store);
            is_abandoned = true;
        }
    } while (moment_step(store));
    if (!is_abandoned) {
        struct buffer file = finish(drafts);
        assert_int_equal(digest_of_file(buffer_slice(&file), store, date_offset_ms), digest);
        buffer_free(&file);
    }
    drafts_destroy(drafts);
}

static void a_file_holds_the_data_of_its_start(void **state)
{
    for (uint64_t seed = 1; seed <= 3 * model_seed_count(); seed++) {
        fixture_set_up(state);
        struct trial trial = {*state, .random = {seed}};
        trial.compactor.store = trial.fixture->store;
        for (int round = 0; round < ROUNDS; round++) {
            if (round % 2 == 0)
                fill(&trial);
            make_file(&trial);
        }
        compaction_free(&trial.compactor);
        buffer_free(&trial.line);
        fixture_tear_down(state);
    }
}

static void assert_header(struct fixture *fixture, enum rdb_version version_max,
                          const struct stored_state *state, const char *header)
{
    struct drafts *drafts = drafts_start(fixture->store, version_max, state, DRAFT_ALL_KEYS);
    while (moment_step(fixture->store))
        continue;
    struct buffer file = finish(drafts);
    assert_memory_equal(file.data, header, strlen(header));
    buffer_free(&file);
    drafts_destroy(drafts);
}

static void assert_version(struct fixture *fixture, enum rdb_version version_max,
                           const char *header)
{
    assert_header(fixture, version_max, NULL, header);
}

static void listpacks_go_only_to_a_reader_that_is_known_to_have_them(void **state)
{
    struct fixture *fixture = *state;
    const struct stored_state stored = {0};
    EXPECT(fixture, "SADD integers 1 2", ":2");
    assert_header(fixture, RDB_VERSION_REDIS_MAX, &stored, "REDIS0009");
    EXPECT(fixture, "HSET hash field value", ":1");
    assert_header(fixture, RDB_VERSION_REDIS_MAX, &stored, "REDIS0010");
    assert_header(fixture, RDB_VERSION_FUNCTIONS, &stored, "REDIS0009");
    assert_header(fixture, RDB_VERSION_REDIS_MAX, NULL, "REDIS0009");
}

static void the_version_is_the_lowest_that_holds_the_data(void **state)
{
    struct fixture *fixture = *state;
    EXPECT(fixture, "HSET hash field value", ":1");
    assert_version(fixture, RDB_VERSION_FIELD_TTLS, "REDIS0009");
    EXPECT(fixture, "XGROUP CREATE stream group 0 MKSTREAM", "+OK");
    assert_version(fixture, RDB_VERSION_FIELD_TTLS, "REDIS0010");
    EXPECT(fixture, "XGROUP CREATECONSUMER stream group idle", ":1");
    assert_version(fixture, RDB_VERSION_FIELD_TTLS, "REDIS0011");
    assert_version(fixture, RDB_VERSION_VALKEY, "REDIS0011");
    assert_version(fixture, RDB_VERSION_FUNCTIONS, "REDIS0010");
    EXPECT(fixture, "HEXPIRE hash 100 FIELDS 1 field", "*1 :1");
    assert_version(fixture, RDB_VERSION_FIELD_TTLS, "REDIS0012");
    assert_version(fixture, RDB_VERSION_VALKEY, "VALKEY080");
}

static void a_large_value_goes_in_slices_and_outlives_its_key(void **state)
{
    struct fixture *fixture = *state;
    struct store *store = fixture->store;
    EXPECT(fixture, "SETRANGE large 3000000 x", ":3000001");
    EXPECT(fixture, "SET small value", "+OK");
    struct drafts *drafts = drafts_start(store, RDB_VERSION_FIELD_TTLS, NULL, DRAFT_ALL_KEYS);
    assert_int_equal(moment_hasten(store, 0, SLICE("large")), DEBT_LARGE);
    assert_int_equal(moment_hasten(store, 0, SLICE("small")), DEBT_SMALL);
    assert_int_equal(moment_hasten(store, 0, SLICE("absent")), DEBT_NONE);
    EXPECT(fixture, "DEL large", ":1");
    assert_int_equal(drafts_bytes(drafts), 0);
    assert_true(moment_held_bytes(store->moment) >= 3000000);
    for (size_t bytes = 0; moment_step(store); bytes = drafts_bytes(drafts))
        assert_true(drafts_bytes(drafts) - bytes < 300000);
    drafts_destroy(drafts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_holds_the_data_of_its_start),
        FIXTURE_TEST(the_version_is_the_lowest_that_holds_the_data),
        FIXTURE_TEST(listpacks_go_only_to_a_reader_that_is_known_to_have_them),
        FIXTURE_TEST(a_large_value_goes_in_slices_and_outlives_its_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
