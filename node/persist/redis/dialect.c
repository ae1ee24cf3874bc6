#include "node/persist/redis/dialect.h"

#include "node/store/keyspace/key.h"
#include "proto/number.h"

void redis_dialect_add(struct redis_replay *replay, const struct slice *words, size_t count)
{
    buffer_append(&replay->words, (struct slice){(const char *)words, count * sizeof *words});
}

bool redis_dialect_call(struct redis_replay *replay)
{
    size_t count = BUFFER_COUNT(&replay->words, struct slice);
    replay->words.len = 0;
    return redis_replay_call(replay, BUFFER_ITEMS(&replay->words, struct slice), count);
}

static bool ignore(struct redis_replay *replay, const struct slice *argv, size_t argc)
{
    (void)replay, (void)argv, (void)argc;
    return true;
}

static bool note_request(struct redis_replay *replay, const struct slice *argv, size_t argc)
{
    (void)argc;
    replay->wants_ack |= slice_is(argv[1], "getack");
    return true;
}

/* Redis does not say why a key goes, so its deadline has to. */
static bool delete_keys(struct redis_replay *replay, const struct slice *argv, size_t argc)
{
    struct store *store = replay->hub->store;
    for (size_t i = 1; i < argc; i++) {
        struct key_ref ref = key_find_stored(store, replay->database, argv[i]);
        if (ref.entry != NULL)
            key_delete(&ref, store->now_ms > entry_deadline(ref.entry) ? EVENT_EXPIRED : EVENT_DEL);
    }
    return true;
}

static bool is_comparison(struct slice word)
{
    return word.len > 3 && (word.data[0] | ' ') == 'i' &&
           (slice_is(word, "ifeq") || slice_is(word, "ifne") || slice_is(word, "ifdeq") ||
            slice_is(word, "ifdne"));
}

static bool has_comparison(const struct slice *argv, size_t argc)
{
    for (size_t i = 3; i < argc; i++) {
        if (is_comparison(argv[i]))
            return true;
    }
    return false;
}

static bool set_without_comparison(struct redis_replay *replay, const struct slice *argv,
                                   size_t argc)
{
    redis_dialect_add(replay, argv, 3);
    for (size_t i = 3; i < argc; i++) {
        if (is_comparison(argv[i]))
            i++;
        else
            redis_dialect_add(replay, argv + i, 1);
    }
    return redis_dialect_call(replay);
}

/* MSETEX count key value ... options */
static bool set_each(struct redis_replay *replay, const struct slice *argv, size_t argc)
{
    uint64_t count;
    if (!number_parse_unsigned(argv[1], &count) || count > (argc - 2) / 2)
        return redis_replay_call(replay, argv, argc);
    for (size_t pair = 0; pair < count; pair++) {
        redis_dialect_add(replay, &SLICE("SET"), 1);
        redis_dialect_add(replay, argv + 2 + 2 * pair, 2);
        for (size_t i = 2 + 2 * count; i < argc; i++) {
            if (!slice_is(argv[i], "nx") && !slice_is(argv[i], "xx"))
                redis_dialect_add(replay, argv + i, 1);
        }
        if (!redis_dialect_call(replay))
            return false;
    }
    return true;
}

/* Redis 8 also takes HPEXPIREAT's condition after the fields. */
static bool put_condition_first(struct redis_replay *replay, const struct slice *argv, size_t argc)
{
    uint64_t count;
    if (!slice_is(argv[3], "fields") || !number_parse_unsigned(argv[4], &count) ||
        count != argc - 6)
        return redis_replay_call(replay, argv, argc);
    redis_dialect_add(replay, argv, 3);
    redis_dialect_add(replay, argv + argc - 1, 1);
    redis_dialect_add(replay, argv + 3, argc - 4);
    return redis_dialect_call(replay);
}

#define PHRASE(name, argc_min, rephrase)             \
    {                                                \
        {name, sizeof(name) - 1}, argc_min, rephrase \
    }

rephrase_fn *redis_dialect_find(const struct slice *argv, size_t argc)
{
    static const struct {
        struct slice name;
        size_t argc_min;
        rephrase_fn *rephrase;
    } phrases[] = {
        PHRASE("del", 2, delete_keys),
        PHRASE("unlink", 2, delete_keys),
        PHRASE("multi", 1, ignore),
        PHRASE("exec", 1, ignore),
        PHRASE("ping", 1, ignore),
        PHRASE("replconf", 2, note_request),
        PHRASE("msetex", 4, set_each),
        PHRASE("hpexpireat", 7, put_condition_first),
        PHRASE("xadd", 6, redis_dialect_xadd),
        PHRASE("xtrim", 4, redis_dialect_xtrim),
        PHRASE("xdelex", 5, redis_dialect_xdelex),
        PHRASE("xackdel", 6, redis_dialect_xdelex),
        PHRASE("xnack", 7, redis_dialect_xnack),
        PHRASE("xcfgset", 1, ignore),
        PHRASE("xidmprecord", 1, ignore),
    };
    struct slice name = argv[0];
    if (slice_is(name, "set"))
        return has_comparison(argv, argc) ? set_without_comparison : NULL;
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (name.len == phrases[i].name.len && (name.data[0] | ' ') == phrases[i].name.data[0] &&
            slice_is(name, phrases[i].name.data))
            return argc >= phrases[i].argc_min ? phrases[i].rephrase : NULL;
    }
    return NULL;
}
