#include "node/clients/client/output.h"
#include "node/tests/fuzz/fuzz.h"

enum {
    KEYS_MAX = 24,
    WORDS_MAX = 12
};

/* K stands for the key. */
static const char *const USES[TYPE_COUNT] = {
    [TYPE_STRING] = "GET K;PFCOUNT K;PFADD K a;PFMERGE other K;INCRBYFLOAT K 1;APPEND K a;",
    [TYPE_LIST] = "LRANGE K 0 -1;LPOS K a;SORT K ALPHA;LINSERT K AFTER a b;LREM K 0 a;RPOP K 2;",
    [TYPE_SET] = "SMEMBERS K;SRANDMEMBER K 3;SINTER K K;SADD K 1 a;SPOP K 2;",
    [TYPE_ZSET] = "ZRANGE K 0 -1 WITHSCORES;ZRANGE K - + BYLEX;ZUNION 2 K K;ZINCRBY K 1 a;"
                  "GEOSEARCH K FROMLONLAT 0 0 BYRADIUS 9999 km;ZPOPMAX K 2;",
    [TYPE_HASH] = "HGETALL K;HRANDFIELD K 3;HSET K a 1;HPEXPIRE K 5 FIELDS 1 a;HDEL K a;HLEN K;",
    [TYPE_STREAM] = "XINFO STREAM K FULL;XINFO GROUPS K;XREVRANGE K + -;XADD K * a 1;"
                    "XREADGROUP GROUP g c STREAMS K >;XAUTOCLAIM K g d 0 0;XPENDING K g;"
                    "XTRIM K MAXLEN 1;XGROUP DELCONSUMER K g d;",
};

static void run_each(struct engine *engine, struct client *client, const char *commands,
                     struct slice key)
{
    for (const char *at = commands; *at != '\0';) {
        struct slice words[WORDS_MAX];
        size_t count = 0;
        do {
            struct slice word = {at, strcspn(at, " ;")};
            words[count++] = slice_equal(word, SLICE("K")) ? key : word;
            at += word.len + 1;
        } while (at[-1] != ';');
        dispatch_one(engine, client, words, count);
        client->reply.bytes.len = 0;
    }
}

struct sample {
    size_t count;
    struct buffer names[KEYS_MAX];
    enum value_type types[KEYS_MAX];
};

static void add_to_sample(void *context, struct entry *entry)
{
    struct sample *sample = context;
    if (sample->count == KEYS_MAX)
        return;
    buffer_reserve(&sample->names[sample->count], 1);
    buffer_append(&sample->names[sample->count], entry_key(entry));
    sample->types[sample->count++] = entry->type;
}

void use_every_key(struct engine *engine)
{
    struct client client;
    client_init(&client, &engine->clients, "user:1", "node:1");
    client_limit_reply(&client);
    for (; client.database < engine->store->database_count; client.database++) {
        struct sample sample = {0};
        table_each(&engine->store->databases[client.database].keys, add_to_sample, &sample);
        for (size_t i = 0; i < sample.count; i++) {
            struct slice key = buffer_slice(&sample.names[i]);
            run_each(engine, &client, "PTTL K;MEMORY USAGE K;DUMP K;COPY K copy REPLACE;", key);
            run_each(engine, &client, USES[sample.types[i]], key);
            buffer_free(&sample.names[i]);
        }
    }
    client.database = 0;
    run_each(engine, &client, "FUNCTION LIST;INFO keyspace;", SLICE(""));
    engine_release_client(engine, &client);
}
