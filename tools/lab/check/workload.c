#include "tools/lab/check/workload.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/client.h"
#include "tools/lab/base/rng.h"
#include "tools/lab/cluster/status.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    WRITE_GAP_US = 2000,
    READ_GAP_US = 1000,
    TTL_MIN_MS = 100,
    TTL_MAX_MS = 800,
    REPLY_TIMEOUT_MS = 2000,
    SURVIVOR_TIMEOUT_MS = 10000,
    SURVIVOR_BATCH = 1000,
};

struct worker {
    struct workload *workload;
    pthread_t thread;
    struct client node;
    struct rng rng;
    struct buffer records;
    int64_t refusals;
};

struct workload {
    atomic_bool stopping;
    struct client sentinel;
    char *service;
    struct worker writer;
    struct worker readers[NODES_MAX];
    size_t reader_count;
};

static void find_primary(struct worker *writer)
{
    struct workload *workload = writer->workload;
    redisReply *address =
        client_call(&workload->sentinel, "SENTINEL GET-MASTER-ADDR-BY-NAME %s", workload->service);
    int64_t port;
    if (address != NULL && address->elements == 2 &&
        text_to_integer(address->element[1]->str, &port)) {
        client_close(&writer->node);
        writer->node.port = (int)port;
    }
    freeReplyObject(address);
}

/* Each write also leaves a receipt without a TTL, which shows later whether it was lost. */
static bool send_write(struct client *node, const struct write_record *write, size_t number)
{
    redisContext *connection = client_connection(node);
    if (connection == NULL)
        return false;
    redisAppendCommand(connection, "MULTI");
    redisAppendCommand(connection, "SET check:%d %d PX %d", write->key, (int)number, write->ttl_ms);
    redisAppendCommand(connection, "SET receipt:%d 1", (int)number);
    redisAppendCommand(connection, "EXEC");
    bool acknowledged = false;
    for (int i = 0; i < 4; i++) {
        redisReply *reply = client_receive(node);
        acknowledged = reply != NULL && reply->elements == 2 &&
                       reply->element[0]->type == REDIS_REPLY_STATUS &&
                       reply->element[1]->type == REDIS_REPLY_STATUS;
        freeReplyObject(reply);
    }
    return acknowledged;
}

static void *keep_writing(void *context)
{
    struct worker *writer = context;
    for (bool trusts_node = false; !writer->workload->stopping;) {
        if (!trusts_node)
            find_primary(writer);
        struct write_record write = {.key = rng_between(&writer->rng, 0, HISTORY_KEYS - 1),
                                     .ttl_ms = rng_between(&writer->rng, TTL_MIN_MS, TTL_MAX_MS),
                                     .sent_us = monotonic_us()};
        write.acknowledged =
            send_write(&writer->node, &write, BUFFER_COUNT(&writer->records, struct write_record));
        write.answered_us = monotonic_us();
        *BUFFER_PUSH(&writer->records, struct write_record) = write;
        trusts_node = write.acknowledged;
        sleep_until_us(write.sent_us + WRITE_GAP_US);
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
        struct read_record read = {.key = rng_between(&reader->rng, 0, HISTORY_KEYS - 1),
                                   .sent_us = monotonic_us()};
        redisReply *reply = client_call(&reader->node, "GET check:%d", read.key);
        read.answered_us = monotonic_us();
        if (reply != NULL && reply->type == REDIS_REPLY_ERROR) {
            reader->refusals++;
        } else if (reply != NULL) {
            read.value = value_of(reply);
            *BUFFER_PUSH(&reader->records, struct read_record) = read;
        }
        freeReplyObject(reply);
        sleep_until_us(read.sent_us + READ_GAP_US);
    }
    return NULL;
}

static void start_worker(struct workload *workload, struct worker *worker, const json_t *node,
                         struct rng rng, void *(*work)(void *))
{
    worker->workload = workload;
    worker->node =
        (struct client){.port = (int)status_number(node, "port"), .timeout_ms = REPLY_TIMEOUT_MS};
    worker->rng = rng;
    if (pthread_create(&worker->thread, NULL, work, worker) != 0)
        memory_exhausted(0);
}

struct workload *workload_start(const json_t *status, int64_t seed)
{
    struct workload *workload = memory_zeroed(1, sizeof *workload);
    const json_t *nodes = json_object_get(status, "nodes");
    workload->sentinel = (struct client){.port = (int)status_number(status, "sentinel_port"),
                                         .timeout_ms = REPLY_TIMEOUT_MS};
    workload->service = memory_copy_text(slice_of(status_text(status, "service")));
    workload->reader_count = json_array_size(nodes);
    start_worker(workload, &workload->writer, json_array_get(nodes, 0), rng_seeded(seed, 1),
                 keep_writing);
    for (unsigned i = 0; i < workload->reader_count; i++)
        start_worker(workload, &workload->readers[i], json_array_get(nodes, i),
                     rng_seeded(seed, 2 + i), keep_reading);
    return workload;
}

static void join_worker(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    client_close(&worker->node);
}

struct recording workload_stop(struct workload *workload)
{
    workload->stopping = true;
    join_worker(&workload->writer);
    struct recording recording = {.writes = workload->writer.records};
    for (size_t i = 0; i < workload->reader_count; i++) {
        struct worker *reader = &workload->readers[i];
        join_worker(reader);
        buffer_append(&recording.reads, buffer_slice(&reader->records));
        buffer_free(&reader->records);
        recording.refused_reads += reader->refusals;
    }
    client_close(&workload->sentinel);
    free(workload->service);
    free(workload);
    return recording;
}

bool workload_find_survivors(struct recording *recording, int primary_port, struct failure *failure)
{
    struct client primary = {.port = primary_port, .timeout_ms = SURVIVOR_TIMEOUT_MS};
    struct write_record *writes = BUFFER_ITEMS(&recording->writes, struct write_record);
    size_t count = BUFFER_COUNT(&recording->writes, struct write_record);
    bool answered = client_connection(&primary) != NULL;
    for (size_t sent = 0, received = 0; answered && received < count; received++) {
        for (; received % SURVIVOR_BATCH == 0 && sent < count && sent < received + SURVIVOR_BATCH;
             sent++)
            redisAppendCommand(primary.connection, "EXISTS receipt:%d", (int)sent);
        redisReply *reply = client_receive(&primary);
        answered = reply != NULL && reply->type == REDIS_REPLY_INTEGER;
        writes[received].survived = answered && reply->integer == 1;
        freeReplyObject(reply);
    }
    client_close(&primary);
    return answered || FAIL(failure, "the last primary did not say which writes it has");
}
