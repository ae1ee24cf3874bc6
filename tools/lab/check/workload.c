#include "tools/lab/check/workload.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/check/routes.h"
#include "tools/lab/cluster/status.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    WRITE_GAP_US = 2000,
    READ_GAP_US = 1000,
    TTL_MIN_MS = 100,
    TTL_MAX_MS = 800,
    REPLY_TIMEOUT_MS = 2000,
    /* Under etcd, values outlive a failover, and clients give up sooner than it takes: the writer
     * is then at the new primary while readers still ask the old one. */
    COORDINATED_TTL_MAX_MS = 4000,
    COORDINATED_TIMEOUT_MS = 500,
    /* A node may hold an unanswered write for a fault's length and replica-wait-ms. To write its
     * key again meanwhile would let it overwrite a newer value, and rightly so. */
    KEY_REST_US = 10000000,
    REDIRECTS_MAX = 4,
    SURVIVOR_TIMEOUT_MS = 10000,
    SURVIVOR_BATCH = 1000,
};

struct worker {
    struct workload *workload;
    pthread_t thread;
    struct client node; /* a reader's */
    struct rng rng;
    struct buffer records;
    int64_t refusals;
};

struct workload {
    atomic_bool stopping;
    bool is_sharded;
    struct routes routes;
    int64_t resting_until_us[HISTORY_KEYS];
    struct worker writer;
    struct worker readers[NODES_MAX];
};

struct attempt {
    bool acknowledged;
    bool is_in_doubt;
    struct route *redirect;
};

/* Each write also leaves a receipt without a TTL, which shows later whether it was lost. */
static struct attempt send_write(struct routes *routes, struct client *node,
                                 const struct write_record *write, int number)
{
    struct attempt attempt = {0};
    redisContext *connection = client_connection(node);
    if (connection == NULL)
        return attempt;
    redisAppendCommand(connection, "MULTI");
    redisAppendCommand(connection, "SET check:{%d} %d PX %d", write->key, number, write->ttl_ms);
    redisAppendCommand(connection, "SET receipt:{%d}:%d 1", write->key, number);
    redisAppendCommand(connection, "EXEC");
    for (int i = 0; i < 4; i++) {
        redisReply *reply = client_receive(node);
        attempt.acknowledged = reply != NULL && reply->elements == 2 &&
                               reply->element[0]->type == REDIS_REPLY_STATUS &&
                               reply->element[1]->type == REDIS_REPLY_STATUS;
        attempt.is_in_doubt = reply == NULL || client_is_error(reply, "UNCONFIRMED");
        if (attempt.redirect == NULL)
            attempt.redirect = routes_follow(routes, write->key, reply);
        freeReplyObject(reply);
    }
    return attempt;
}

static void write_once(struct worker *writer, struct write_record write)
{
    struct workload *workload = writer->workload;
    struct routes *routes = &workload->routes;
    struct attempt attempt = {.redirect = routes_choose(routes, write.key, &writer->rng)};
    write.sent_us = monotonic_us();
    for (int i = 0; attempt.redirect != NULL && i < REDIRECTS_MAX; i++) {
        struct route *route = attempt.redirect;
        attempt = send_write(routes, &route->client, &write,
                             (int)BUFFER_COUNT(&writer->records, struct write_record));
        routes_note_outcome(routes, route, attempt.acknowledged || attempt.redirect != NULL);
    }
    write.acknowledged = attempt.acknowledged;
    write.answered_us = monotonic_us();
    if (attempt.is_in_doubt && routes->is_coordinated)
        workload->resting_until_us[write.key] = write.answered_us + KEY_REST_US;
    *BUFFER_PUSH(&writer->records, struct write_record) = write;
}

static void *keep_writing(void *context)
{
    struct worker *writer = context;
    struct workload *workload = writer->workload;
    int ttl_max_ms = workload->routes.is_coordinated ? COORDINATED_TTL_MAX_MS : TTL_MAX_MS;
    while (!workload->stopping) {
        int64_t began_us = monotonic_us();
        struct write_record write = {.key = rng_between(&writer->rng, 0, HISTORY_KEYS - 1)};
        write.ttl_ms = rng_between(&writer->rng, TTL_MIN_MS, ttl_max_ms);
        if (workload->resting_until_us[write.key] <= began_us)
            write_once(writer, write);
        sleep_until_us(began_us + WRITE_GAP_US);
    }
    return NULL;
}

static int32_t value_of(const redisReply *reply)
{
    int64_t value;
    if (reply->type == REDIS_REPLY_NIL)
        return READ_MISSED;
    bool plausible = reply->type == REDIS_REPLY_STRING && text_to_integer(reply->str, &value) &&
                     value >= 0 && value < INT32_MAX;
    return plausible ? (int32_t)value : INT32_MAX;
}

static void *keep_reading(void *context)
{
    struct worker *reader = context;
    while (!reader->workload->stopping) {
        if (reader->workload->is_sharded && reader->node.connection == NULL)
            freeReplyObject(client_call(&reader->node, "READONLY"));
        struct read_record read = {.key = rng_between(&reader->rng, 0, HISTORY_KEYS - 1),
                                   .sent_us = monotonic_us()};
        redisReply *reply = client_call(&reader->node, "GET check:{%d}", read.key);
        read.answered_us = monotonic_us();
        if (reply != NULL && reply->type == REDIS_REPLY_ERROR) {
            reader->refusals += !client_is_error(reply, "MOVED");
        } else if (reply != NULL) {
            read.value = value_of(reply);
            *BUFFER_PUSH(&reader->records, struct read_record) = read;
        }
        freeReplyObject(reply);
        sleep_until_us(read.sent_us + READ_GAP_US);
    }
    return NULL;
}

static void start_worker(struct workload *workload, struct worker *worker, struct rng rng,
                         void *(*work)(void *))
{
    worker->workload = workload;
    worker->rng = rng;
    if (pthread_create(&worker->thread, NULL, work, worker) != 0)
        memory_exhausted(0);
}

struct workload *workload_start(const json_t *status, int64_t seed)
{
    struct workload *workload = memory_zeroed(1, sizeof *workload);
    routes_open(&workload->routes, status,
                status_is_coordinated(status) ? COORDINATED_TIMEOUT_MS : REPLY_TIMEOUT_MS);
    workload->is_sharded = json_array_size(json_object_get(status, "shards")) > 0;
    for (unsigned i = 0; i < workload->routes.count; i++) {
        workload->readers[i].node = workload->routes.nodes[i].client;
        start_worker(workload, &workload->readers[i], rng_seeded(seed, 2 + i), keep_reading);
    }
    start_worker(workload, &workload->writer, rng_seeded(seed, 1), keep_writing);
    return workload;
}

struct recording workload_stop(struct workload *workload)
{
    workload->stopping = true;
    pthread_join(workload->writer.thread, NULL);
    struct recording recording = {.writes = workload->writer.records};
    for (size_t i = 0; i < workload->routes.count; i++) {
        struct worker *reader = &workload->readers[i];
        pthread_join(reader->thread, NULL);
        client_close(&reader->node);
        buffer_append(&recording.reads, buffer_slice(&reader->records));
        buffer_free(&reader->records);
        recording.refused_reads += reader->refusals;
    }
    routes_close(&workload->routes);
    free(workload);
    return recording;
}

static struct client *find_owner(struct routes *routes, int key)
{
    struct route *owner = routes->primary;
    for (int i = 0; i < REDIRECTS_MAX; i++) {
        redisReply *reply = client_call(&owner->client, "EXISTS check:{%d}", key);
        struct route *named = routes_follow(routes, key, reply);
        freeReplyObject(reply);
        if (named == NULL)
            break;
        owner = named;
    }
    return &owner->client;
}

static bool find_survivors_of(struct client *owner, int key, struct buffer *history)
{
    struct write_record *writes = BUFFER_ITEMS(history, struct write_record);
    size_t count = BUFFER_COUNT(history, struct write_record);
    bool answered = client_connection(owner) != NULL;
    for (size_t sent = 0, received = 0; answered && received < count;) {
        for (int batch = 0; sent < count && batch < SURVIVOR_BATCH; sent++)
            if (writes[sent].key == key) {
                redisAppendCommand(owner->connection, "EXISTS receipt:{%d}:%d", key, (int)sent);
                batch++;
            }
        for (; answered && received < sent; received++)
            if (writes[received].key == key) {
                redisReply *reply = client_receive(owner);
                answered = reply != NULL && reply->type == REDIS_REPLY_INTEGER;
                writes[received].survived = answered && reply->integer == 1;
                freeReplyObject(reply);
            }
    }
    return answered;
}

bool workload_find_survivors(struct recording *recording, const json_t *status,
                             struct failure *failure)
{
    struct routes routes;
    routes_open(&routes, status, SURVIVOR_TIMEOUT_MS);
    bool answered = true;
    for (int key = 0; answered && key < HISTORY_KEYS; key++)
        answered = find_survivors_of(find_owner(&routes, key), key, &recording->writes);
    routes_close(&routes);
    return answered || FAIL(failure, "the last primary did not say which writes it has");
}
