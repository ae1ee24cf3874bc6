#include "tools/lab/page/watch.h"

#include "proto/memory.h"
#include "proto/reply.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/judge/live/monitor.h"
#include "tools/lab/page/line.h"
#include "tools/lab/page/reader.h"

#include <sys/param.h>

enum {
    READINGS_KEPT = 300,
    /* A fresh replica holds its reads, and each moment still gets its own. */
    OPEN_READS_MAX = 100,
    /* For so long, a read without its verdict is left out instead of drawn as unanswered. */
    GRACE_MS = 400,
    /* A reading is drawn up to the next, but for no longer than this: nothing is known beyond. */
    READING_MS_MAX = 250,
    /* A large value is read less often. This is for all nodes together. */
    BYTES_PER_TICK = 2 << 20
};

enum reading_kind {
    READING_WAITING,
    READING_VALUE,
    READING_NIL,
    READING_REFUSED,
    READING_PAUSED,
    READING_DOWN
};

static const char *const kind_names[] = {"waiting", "value", "nil", "refused", "paused", "down"};

/* Held by its row, by the node's reply and by the judge, which may outlast the watch. */
struct reading {
    int holders;
    struct row *row;
    const struct reader *reader;
    struct inquiry *inquiry;
    int64_t sent_ms;
    enum reading_kind kind;
    enum verdict verdict;
    uint64_t digest; /* of the whole value */
    char *text;
};

struct row {
    struct watch *watch;
    struct line line;
    struct key_shape shape;
    int64_t ttl_ms, wait_ms; /* of the latest answer */
    size_t count;
    struct reading *readings[READINGS_KEPT];
};

struct watch {
    struct lab *lab;
    char *key;
    size_t shard;
    size_t owed_bytes; /* read beyond BYTES_PER_TICK */
    struct row rows[NODES_MAX];
};

static void release(struct reading *reading)
{
    if (reading == NULL || --reading->holders > 0)
        return;
    free(reading->text);
    free(reading);
}

static void clear_row(struct row *row)
{
    channel_close(&row->line.channel);
    for (size_t i = 0; i < MIN(row->count, READINGS_KEPT); i++) {
        release(row->readings[i]);
        row->readings[i] = NULL;
    }
    row->count = 0;
    row->shape = (struct key_shape){0};
    row->ttl_ms = row->wait_ms = 0;
}

struct watch *watch_new(struct lab *lab)
{
    struct watch *watch = memory_zeroed(1, sizeof *watch);
    watch->lab = lab;
    return watch;
}

void watch_free(struct watch *watch)
{
    watch_set_key(watch, "");
    free(watch);
}

static void on_verdict(void *context, enum verdict verdict)
{
    struct reading *reading = context;
    bool is_proved = verdict != VERDICT_RIGHT || reader_gives_value(reading->reader);
    reading->verdict = is_proved ? verdict : VERDICT_UNKNOWN;
    release(reading);
}

static enum reading_kind kind_of(const struct reading *reading, const redisReply *reply)
{
    if (reply == NULL)
        return READING_DOWN;
    if (reader_shows_key(reading->reader, reply, &reading->row->shape))
        return READING_VALUE;
    return reply->type == REDIS_REPLY_ERROR ? READING_REFUSED : READING_NIL;
}

static void on_value(redisAsyncContext *connection, void *value, void *context)
{
    (void)connection;
    struct reading *reading = context;
    struct row *row = reading->row;
    const redisReply *reply = value;
    struct answer answer = answer_of_reply(reply);
    row->line.open_count--;
    row->wait_ms = monotonic_ms() - reading->sent_ms;
    reading->kind = kind_of(reading, reply);
    if (reader_gives_value(reading->reader))
        row->shape.is_empty =
            reading->kind == READING_VALUE && answer.values == 0 && !answer.is_error;
    if (reply != NULL && reading->kind != READING_NIL) {
        reading->text = reader_excerpt(reply);
        reading->digest = reading->kind == READING_VALUE ? answer.in_order : 0;
        row->watch->owed_bytes += reader_cost(reply);
    }
    if (reading->inquiry != NULL)
        inquiry_answer(reading->inquiry, answer, SLICE(""), "", monotonic_us());
    release(reading);
}

static void on_ttl(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct row *row = context;
    const redisReply *reply = answer;
    row->ttl_ms = reply != NULL && reply->type == REDIS_REPLY_INTEGER ? reply->integer : 0;
}

static void on_type(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct row *row = context;
    key_shape_learn(&row->shape, answer);
}

static void ask_type(struct row *row)
{
    channel_send(&row->line.channel, on_type, row, "TYPE %s", row->watch->key);
}

static struct row *row_of(struct watch *watch, const struct node *node)
{
    struct row *row = &watch->rows[node - watch->lab->nodes];
    row->watch = watch;
    line_follow(&row->line, node);
    return row;
}

static void follow_key(struct watch *watch)
{
    size_t shard = shard_of_key(watch->lab, slice_of(watch->key));
    if (shard != SHARDS_MAX)
        watch->shard = shard;
}

void watch_set_key(struct watch *watch, const char *key)
{
    if (watch->key != NULL && strcmp(key, watch->key) == 0)
        return;
    for (size_t i = 0; i < NODES_MAX; i++)
        clear_row(&watch->rows[i]);
    free(watch->key);
    watch->key = *key != '\0' ? memory_copy_text(slice_of(key)) : NULL;
    watch->owed_bytes = 0;
    if (watch->key == NULL)
        return;
    follow_key(watch);
    for (EACH_NODE(node, watch->lab))
        if (node->shard == watch->shard && node_is_running(node))
            ask_type(row_of(watch, node));
}

static void send_read(struct watch *watch, struct node *node, struct reading *reading)
{
    struct row *row = reading->row;
    struct line *line = &row->line;
    reading->reader = reader_for(&row->shape, &row_of(watch, node_primary(node))->shape);
    struct slice words[READER_WORDS_MAX];
    size_t count = reader_words(reading->reader, watch->key, words);
    if (watch->lab->monitor != NULL)
        reading->inquiry =
            monitor_inquire(watch->lab->monitor, node, words, count, on_verdict, reading);
    ask_type(row);
    reading->holders += 1 + (reading->inquiry != NULL);
    line->open_count++;
    struct reply request = {0};
    reply_bulks(&request, words, count);
    channel_send_request(&line->channel, on_value, reading, buffer_slice(&request.bytes));
    buffer_free(&request.bytes);
    channel_send(&line->channel, on_ttl, row, "PTTL %s", watch->key);
}

static void take_reading(struct watch *watch, struct node *node)
{
    struct row *row = row_of(watch, node);
    struct reading *reading = memory_allocate(sizeof *reading);
    *reading = (struct reading){1, row, .sent_ms = monotonic_ms(), .verdict = VERDICT_UNKNOWN};
    struct reading **place = &row->readings[row->count++ % READINGS_KEPT];
    release(*place);
    *place = reading;
    if (!node_is_running(node))
        reading->kind = node->paused ? READING_PAUSED : READING_DOWN;
    else if (row->line.open_count < OPEN_READS_MAX)
        send_read(watch, node, reading);
}

static bool is_receiving(const struct watch *watch)
{
    for (size_t i = 0; i < NODES_MAX; i++)
        if (node_is_running(&watch->lab->nodes[i]) &&
            channel_is_receiving(&watch->rows[i].line.channel))
            return true;
    return false;
}

void watch_tick(struct watch *watch)
{
    watch->owed_bytes -= MIN(watch->owed_bytes, BYTES_PER_TICK);
    if (watch->key == NULL || watch->owed_bytes > 0 || is_receiving(watch))
        return;
    follow_key(watch);
    for (size_t i = 0; i < NODES_MAX; i++) {
        struct node *node = &watch->lab->nodes[i];
        if (node->kind == NODE_DATA && node->shard == watch->shard)
            take_reading(watch, node);
        else
            clear_row(&watch->rows[i]);
    }
}

static bool are_alike(const struct reading *one, const struct reading *other)
{
    return one->kind == other->kind && one->verdict == other->verdict &&
           one->digest == other->digest;
}

static json_t *describe_span(const struct lab *lab, const struct reading *first,
                             const struct reading *last, int64_t next_ms)
{
    int64_t end_ms = MIN(next_ms, last->sent_ms + READING_MS_MAX);
    bool is_answer = first->kind == READING_VALUE || first->kind == READING_NIL;
    return json_pack("{sIsIssss?ss?}", "from_ms", (json_int_t)(first->sent_ms - lab->started_ms),
                     "to_ms", (json_int_t)(end_ms - lab->started_ms), "kind",
                     kind_names[first->kind], "verdict",
                     is_answer ? verdict_name(first->verdict) : NULL, "text", last->text);
}

static json_t *describe_spans(const struct lab *lab, const struct row *row)
{
    json_t *spans = json_array();
    int64_t now_ms = monotonic_ms(), end_ms = now_ms;
    const struct reading *first = NULL, *last = NULL;
    for (size_t i = row->count - MIN(row->count, READINGS_KEPT); i < row->count; i++) {
        const struct reading *reading = row->readings[i % READINGS_KEPT];
        if (reading->holders > 1 && now_ms - reading->sent_ms < GRACE_MS) {
            end_ms = reading->sent_ms;
            break;
        }
        if (first != NULL &&
            (!are_alike(first, reading) || reading->sent_ms > last->sent_ms + READING_MS_MAX)) {
            json_array_append_new(spans, describe_span(lab, first, last, reading->sent_ms));
            first = NULL;
        }
        first = first != NULL ? first : reading;
        last = reading;
    }
    if (first != NULL)
        json_array_append_new(spans, describe_span(lab, first, last, end_ms));
    return spans;
}

json_t *watch_describe(const struct watch *watch)
{
    struct lab *lab = watch->lab;
    if (watch->key == NULL)
        return json_null();
    json_t *rows = json_array();
    for (EACH_NODE(node, lab)) {
        const struct row *row = &watch->rows[node - lab->nodes];
        if (node->shard == watch->shard)
            json_array_append_new(rows, json_pack("{sssIsIso}", "node", node->name, "ttl_ms",
                                                  (json_int_t)row->ttl_ms, "wait_ms",
                                                  (json_int_t)row->wait_ms, "spans",
                                                  describe_spans(lab, row)));
    }
    return json_pack("{sssiso}", "key", watch->key, "slot", (int)slot_of_key(slice_of(watch->key)),
                     "rows", rows);
}

int64_t watch_sent_count(const struct watch *watch, const struct node *node)
{
    return watch->rows[node - watch->lab->nodes].line.channel.sent_count;
}
