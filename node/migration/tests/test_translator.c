/* The translated commands, run by lapse's own handlers, must make the same data. */
#include "node/migration/translator.h"

#include "node/persist/redis/replay.h"
#include "node/store/keyspace/apply.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/fixture.h"
#include "node/tests/mirror.h"
#include "node/types/rdb/dump.h"
#include "proto/memory.h"
#include "proto/words.h"

#include <stdio.h>

enum {
    DATABASES = 2,
    KEYS_PER_TYPE = 2,
    STEPS = 6000,
    DATE_OFFSET_MS = 777,
};

struct rig {
    struct fixture *source;
    struct fixture *target;
    /* Applies the source's changes one by one, so that no value is ahead of them. */
    struct store *replica;
    struct store_observer applier;
    struct store_observer observer;
    struct translator translator;
    struct redis_replay *replay;
    struct buffer commands;
    struct random random;
};

static void apply(void *replica, const struct change *change)
{
    assert_true(store_apply(replica, change));
}

static void translate(void *translator, const struct change *change)
{
    translator_add(translator, change);
}

static void open_rig(struct rig *rig, bool from_replica)
{
    *rig = (struct rig){.observer = {translate, &rig->translator}};
    fixture_set_up((void **)&rig->source);
    fixture_set_up((void **)&rig->target);
    rig->replica = store_create(rig->source->store->database_count, 1);
    rig->applier = (struct store_observer){apply, .context = rig->replica};
    store_observe(rig->source->store, &rig->applier);
    struct store *observed = from_replica ? rig->replica : rig->source->store;
    rig->source->store->date_offset_ms = observed->date_offset_ms = DATE_OFFSET_MS;
    translator_init(&rig->translator, observed, SLICE("gone"));
    store_observe(observed, &rig->observer);
    rig->replay = redis_replay_create(rig->target->store, &rig->target->config, NULL);
}

static void close_rig(struct rig *rig)
{
    redis_replay_destroy(rig->replay);
    store_unobserve(rig->translator.store, &rig->observer);
    store_unobserve(rig->source->store, &rig->applier);
    translator_free(&rig->translator);
    store_destroy(rig->replica);
    fixture_tear_down((void **)&rig->source);
    fixture_tear_down((void **)&rig->target);
    buffer_free(&rig->commands);
}

static const char *run(struct fixture *fixture, const char *line)
{
    return fixture_run(fixture, &fixture->client, line);
}

static void deliver(struct rig *rig)
{
    translator_end_unit(&rig->translator);
    buffer_append(&rig->commands, translator_take(&rig->translator));
    struct slice rest = buffer_slice(&rig->commands);
    rig->target->store->now_ms = date_now(rig->source->store);
    if (redis_replay_run(rig->replay, &rest) == RDB_BAD)
        fail_msg("%s in %.*s", rig->replay->problem.data, SLICE_FORMAT(rest));
    assert_int_equal(rest.len, 0);
    rig->commands.len = 0;
}

/* Random commands */

/* $ and a letter is a key of that type, or of any for k. The rest are in expand(). */
// clang-format off
static const char *const TEMPLATES[] = {
    "SET $s %v", "SET $k %v PX %t", "APPEND $s %v", "SETRANGE $s %n %v", "INCR $s",
    "BITFIELD $s OVERFLOW FAIL INCRBY u2 #%n0 9", "SETBIT $s %n 1", "MSET $s %v $s %v",

    "PEXPIRE $k %t", "PERSIST $k", "DEL $k $k", "RENAME $k $k", "COPY $k $k DB %d REPLACE",
    "MOVE $k %d", "SELECT %d", "SWAPDB 0 1", "SORT $l ALPHA STORE $l", "PUBLISH channel %v",

    "RPUSH $l %v %v %v %v %v %v %v %v %v %v %v", "LPUSH $l %v %v %v", "RPUSH $l %v", "LPOP $l",
    "RPOP $l %n", "LPOP $l %n", "LSET $l %n %v", "LINSERT $l BEFORE %v %v", "LREM $l %n %v",
    "LINSERT $l AFTER %v %v", "LREM $l -%n %v", "LREM $l 0 %v", "LTRIM $l 1 -2",
    "LMOVE $l $l LEFT RIGHT",

    "HSET $h %v %v %v %v", "HDEL $h %v %v", "HPEXPIRE $h %t FIELDS 2 %v %v", "HINCRBY $h %v 1",
    "HPERSIST $h FIELDS 1 %v",

    "SADD $e %v %v", "SPOP $e %n", "SMOVE $e $e %v", "SUNIONSTORE $e $e $e",

    "ZADD $z %n.1 %v -inf %v", "ZPOPMIN $z 2", "ZINCRBY $z 0.3 %v", "ZUNIONSTORE $z 2 $z $e",

    "XADD $x * f %v %v 1", "XADD $x MAXLEN %n %i-* f %v", "XADD $x %i-* f %v", "XDEL $x %i %i",
    "XTRIM $x MINID %i", "XGROUP CREATE $x g%d 0 MKSTREAM", "XGROUP SETID $x g%d %i",
    "XGROUP DESTROY $x g0", "XGROUP DELCONSUMER $x g%d c%d", "XACK $x g%d %i",
    "XREADGROUP GROUP g%d c%d COUNT 3 STREAMS $x >", "XREADGROUP GROUP g%d c%d STREAMS $x 0",
    "XREADGROUP GROUP g%d c%d COUNT 1 NOACK STREAMS $x >", "XAUTOCLAIM $x g%d c%d 0 0",
    "XCLAIM $x g%d c%d 0 %i FORCE IDLE %n", "XSETID $x %i ENTRIESADDED 5%n MAXDELETEDID 1",
};
// clang-format on
static const char TYPE_LETTERS[] = "slhezx";

static unsigned draw(struct rig *rig, size_t count)
{
    return (unsigned)random_below(&rig->random, count);
}

static void expand(struct rig *rig, const char *template, struct buffer *line)
{
    for (const char *at = template; *at != '\0'; at++) {
        if (*at != '$' && *at != '%')
            buffer_printf(line, "%c", *at);
        else if (*at++ == '$')
            buffer_printf(line, "%c%u",
                          *at == 'k' ? TYPE_LETTERS[draw(rig, strlen(TYPE_LETTERS))] : *at,
                          draw(rig, KEYS_PER_TYPE));
        else if (*at == 'v')
            buffer_printf(line, "%c", "ab12"[draw(rig, 4)]);
        else if (*at == 't')
            buffer_printf(line, "%u", 1 + draw(rig, 300));
        else
            buffer_printf(line, "%u", draw(rig, *at == 'd' ? DATABASES : 8));
    }
}

/* Builds a value in one piece. */
static void restore_copy(struct rig *rig, struct buffer *line)
{
    expand(rig, "$k", line);
    struct store *store = rig->source->store;
    const struct entry *entry = key_find(store, draw(rig, DATABASES), buffer_slice(line)).entry;
    line->len = 0;
    if (entry == NULL) {
        expand(rig, draw(rig, 20) == 0 ? "FLUSHDB" : "PING", line);
        return;
    }
    struct buffer payload = {0};
    rdb_dump_payload(&payload, store, entry, store->now_ms);
    buffer_printf(line, "RESTORE %c", entry_key(entry).data[0]);
    expand(rig, "%d %n00 ", line);
    words_quote(line, buffer_slice(&payload));
    buffer_printf(line, " REPLACE");
    buffer_free(&payload);
}

static void write_at_random(struct rig *rig)
{
    struct buffer line = {0};
    if (draw(rig, 12) == 0)
        restore_copy(rig, &line);
    else
        expand(rig, TEMPLATES[draw(rig, COUNT_OF(TEMPLATES))], &line);
    run(rig->source, line.data);
    buffer_free(&line);
}

/* Comparing */

static void compare_replies(struct rig *rig, const char *format, const char *key)
{
    char line[100];
    snprintf(line, sizeof line, format, key);
    const char *expected = fixture_run(rig->source, &rig->source->other, line);
    const char *found = fixture_run(rig->target, &rig->target->other, line);
    struct slice expected_bytes = buffer_slice(&rig->source->text);
    if (!slice_equal(expected_bytes, buffer_slice(&rig->target->text)))
        fail_msg("%s gives %s, not %s", line, found, expected);
}

static void compare_data(struct rig *rig)
{
    static const char *const READS[] = {
        "PEXPIRETIME %s",
        "GET %s",
        "LRANGE %s 0 -1",
        "HMGET %s a b 1 2",
        "SORT_RO %s ALPHA",
        "HPEXPIRETIME %s FIELDS 4 a b 1 2",
        "ZRANGE %s 0 -1 WITHSCORES",
        "XRANGE %s - +",
        "XINFO STREAM %s",
        "XINFO GROUPS %s",
        "XPENDING %s g0 - + 99",
        "XPENDING %s g1 - + 99",
    };
    for (unsigned database = 0; database < DATABASES; database++) {
        compare_replies(rig, "SELECT %s", (char[]){(char)('0' + database), '\0'});
        for (size_t key = 0; key < strlen(TYPE_LETTERS) * KEYS_PER_TYPE; key++) {
            char name[] = {TYPE_LETTERS[key / KEYS_PER_TYPE], (char)('0' + key % KEYS_PER_TYPE), 0};
            for (size_t i = 0; i < COUNT_OF(READS); i++)
                compare_replies(rig, READS[i], name);
        }
    }
}

static void run_workload(uint64_t seed, bool from_replica)
{
    struct rig rig;
    open_rig(&rig, from_replica);
    rig.random.state = seed;
    for (size_t step = 0; step < STEPS; step++) {
        write_at_random(&rig);
        if (draw(&rig, 10) == 0)
            buffer_append(&rig.commands, translator_take(&rig.translator));
        if (draw(&rig, 6) > 0)
            continue;
        rig.source->store->now_ms += draw(&rig, 10);
        while (expiry_step(rig.source->store))
            continue;
        deliver(&rig);
        compare_data(&rig);
    }
    close_rig(&rig);
}

static void random_writes_arrive_from_a_primary(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= model_seed_count(); seed++)
        run_workload(seed, false);
}

static void random_writes_arrive_from_a_replica(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= model_seed_count(); seed++)
        run_workload(seed, true);
}

/* The words */

/* Each command's words with spaces between them, and a semicolon after it. */
static const char *translation_of(struct rig *rig, const char *line)
{
    run(rig->source, line);
    translator_end_unit(&rig->translator);
    struct slice rest = translator_take(&rig->translator);
    struct request_parser parser = {.argument_len_max = rest.len};
    rig->commands.len = 0;
    buffer_printf(&rig->commands, "%s", "");
    for (size_t len; rest.len > 0; rest = slice_after(rest, len)) {
        assert_int_equal(request_parse(&parser, &(struct request_progress){0}, rest, &len),
                         REQUEST_COMPLETE);
        size_t count = BUFFER_COUNT(&parser.arguments, struct slice);
        for (size_t i = 0; i < count; i++)
            buffer_printf(&rig->commands, "%.*s%c",
                          SLICE_FORMAT(BUFFER_ITEMS(&parser.arguments, struct slice)[i]),
                          i + 1 < count ? ' ' : ';');
        request_parser_reset(&parser);
    }
    request_parser_free(&parser);
    return rig->commands.data;
}

static void only_several_commands_make_a_transaction(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"SET a 1 PX 5", "SELECT 0;SET a 1 PXAT 1000782;"},
        {"MSET a 1 b 2", "MULTI;SET a 1;SET b 2;EXEC;"},
        {"DEL a b", "UNLINK a b;"},
        {"GET a", ""},
        {"HSET h a 1 b 2 c 3 d 4 e 5", "HSET h a 1 b 2 c 3 d 4 e 5;"},
        {"HDEL h a b c d e", "HDEL h a b c d e;"},
        {"RPUSH l a x b x x c", "RPUSH l a x b x x c;"},
        {"LREM l 0 x", "MULTI;LSET l 1 gone;LSET l 3 gone;LSET l 4 gone;LREM l 3 gone;EXEC;"},
        {"SPUBLISH c m", "SPUBLISH c m;"},
    };
    struct rig rig;
    open_rig(&rig, false);
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_string_equal(translation_of(&rig, CASES[i][0]), CASES[i][1]);
    close_rig(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_several_commands_make_a_transaction),
        cmocka_unit_test(random_writes_arrive_from_a_primary),
        cmocka_unit_test(random_writes_arrive_from_a_replica),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
