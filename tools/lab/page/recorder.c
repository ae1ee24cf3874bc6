#include "tools/lab/page/recorder.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"
#include "tools/lab/base/rng.h"
#include "tools/lab/cluster/journal.h"
#include "tools/lab/cluster/status.h"

enum {
    SAMPLES_KEPT = 300,
    VALUE_BYTES_SHOWN = 60,
    PAGE_OPEN_MS = 2000,
    TRAFFIC_WRITES_PER_TICK = 100,
    TRAFFIC_READS_PER_TICK = 150,
    TRAFFIC_KEYS = 100000,
};

static const char *const page_settings[] = {"replica-expiry", "expire-strategy"};

struct sampler {
    struct node *node;
    struct channel questions; /* the recorder's own, which the charts leave out */
    struct channel traffic;
    int questions_pending;
    int traffic_pending;
    json_t *answer; /* for the watched key, since the last sample */
    json_t *settings;
    int64_t counted_pid;
    int64_t counted_commands;
};

struct recorder {
    struct lab *lab;
    struct sampler samplers[NODES_MAX];
    json_t *samples;
    int64_t sample_count;
    char *watched_key;
    int64_t watched_since;
    int64_t page_seen_ms;
    bool has_traffic;
    struct rng rng;
};

struct recorder *recorder_open(struct lab *lab)
{
    struct recorder *recorder = memory_zeroed(1, sizeof *recorder);
    recorder->lab = lab;
    recorder->samples = json_array();
    recorder->rng = rng_seeded(1, 0);
    for (size_t i = 0; i < NODES_MAX; i++)
        recorder->samplers[i] = (struct sampler){
            .node = &lab->nodes[i], .answer = json_object(), .settings = json_object()};
    return recorder;
}

static struct sampler *sampler_of(struct recorder *recorder, const struct node *node)
{
    struct sampler *sampler = &recorder->samplers[node - recorder->lab->nodes];
    if (sampler->questions.loop == NULL)
        sampler->questions = sampler->traffic = node_channel(node);
    return sampler;
}

void recorder_close(struct recorder *recorder)
{
    for (size_t i = 0; i < NODES_MAX; i++) {
        struct sampler *sampler = &recorder->samplers[i];
        channel_close(&sampler->questions);
        channel_close(&sampler->traffic);
        json_decref(sampler->answer);
        json_decref(sampler->settings);
    }
    json_decref(recorder->samples);
    free(recorder->watched_key);
    free(recorder);
}

static json_t *shortened(const redisReply *reply)
{
    struct buffer text = {0};
    append_shortened(&text, (struct slice){reply->str, reply->len}, VALUE_BYTES_SHOWN);
    json_t *string = json_string(text_of(&text));
    buffer_free(&text);
    return string;
}

static void on_watched(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct sampler *sampler = context;
    const redisReply *reply = answer;
    sampler->questions_pending--;
    if (reply == NULL)
        return;
    if (reply->type == REDIS_REPLY_INTEGER)
        json_object_set_new(sampler->answer, "ttl_ms", json_integer(reply->integer));
    else if (reply->type == REDIS_REPLY_NIL)
        json_object_set_new(sampler->answer, "value", json_null());
    else if (reply->str != NULL)
        json_object_set_new(sampler->answer, reply->type == REDIS_REPLY_ERROR ? "error" : "value",
                            shortened(reply));
}

static void on_setting(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct sampler *sampler = context;
    const redisReply *reply = answer;
    sampler->questions_pending--;
    if (reply != NULL && reply->elements == 2 && reply->element[1]->type == REDIS_REPLY_STRING)
        json_object_set_new(sampler->settings, reply->element[0]->str,
                            shortened(reply->element[1]));
}

static void ask(struct sampler *sampler, redisCallbackFn *done, const char *format,
                const char *word)
{
    sampler->questions_pending++;
    channel_send(&sampler->questions, done, sampler, format, word);
}

static void ask_questions(struct recorder *recorder, struct sampler *sampler)
{
    if (recorder->watched_key != NULL) {
        ask(sampler, on_watched, "GET %s", recorder->watched_key);
        ask(sampler, on_watched, "PTTL %s", recorder->watched_key);
    }
    if (recorder->lab->programs.is_lapse && monotonic_ms() - recorder->page_seen_ms < PAGE_OPEN_MS)
        for (size_t i = 0; i < COUNT_OF(page_settings); i++)
            ask(sampler, on_setting, "CONFIG GET %s", page_settings[i]);
}

static void on_traffic(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection, (void)answer;
    struct sampler *sampler = context;
    sampler->traffic_pending--;
}

static void send_traffic(struct sampler *sampler, struct rng *rng)
{
    bool writes = sampler->node->report.role == ROLE_PRIMARY;
    int count = writes ? TRAFFIC_WRITES_PER_TICK : TRAFFIC_READS_PER_TICK;
    sampler->traffic_pending += count;
    for (int i = 0; i < count; i++)
        channel_send(&sampler->traffic, on_traffic, sampler,
                     writes ? "SET lab:traffic:%d x PX %d" : "GET lab:traffic:%d",
                     rng_between(rng, 1, TRAFFIC_KEYS), rng_between(rng, 1000, 3000));
}

/* Commands from others since the last sample. One of the lab's may be counted a sample early, so
 * this can dip below zero; sums are right. */
static json_t *count_commands(struct sampler *sampler)
{
    const struct node *node = sampler->node;
    int64_t total =
        node->report.commands - node->channel.sent_count - sampler->questions.sent_count;
    bool known = node_is_running(node) && node->report.received_ms != 0;
    json_t *count = known && sampler->counted_pid == node->pid
                        ? json_integer(total - sampler->counted_commands)
                        : json_null();
    if (sampler->counted_pid != node->pid)
        json_object_clear(sampler->settings);
    if (known) {
        sampler->counted_pid = node->pid;
        sampler->counted_commands = total;
    }
    return count;
}

static json_t *take_sample(struct sampler *sampler)
{
    const struct node *node = sampler->node;
    json_t *sample = sampler->answer;
    sampler->answer = json_object();
    json_object_set_new(sample, "commands", count_commands(sampler));
    json_object_set_new(sample, "running", json_boolean(node_is_running(node)));
    if (node->report.received_ms != 0 && node->report.overdue_keys >= 0)
        json_object_set_new(sample, "overdue", json_integer(node->report.overdue_keys));
    return sample;
}

void recorder_tick(struct recorder *recorder)
{
    struct lab *lab = recorder->lab;
    json_t *nodes = json_array();
    int primary = 0;
    for (EACH_NODE(node, lab)) {
        struct sampler *sampler = sampler_of(recorder, node);
        if (node == lab->primary)
            primary = (int)json_array_size(nodes);
        json_array_append_new(nodes, take_sample(sampler));
        if (node_is_running(sampler->node) && sampler->questions_pending == 0)
            ask_questions(recorder, sampler);
        if (node_is_running(sampler->node) && sampler->traffic_pending == 0 &&
            recorder->has_traffic)
            send_traffic(sampler, &recorder->rng);
    }
    json_array_append_new(recorder->samples,
                          json_pack("{sIsIsiso}", "number", (json_int_t)++recorder->sample_count,
                                    "at_ms", (json_int_t)(monotonic_ms() - lab->started_ms),
                                    "primary", primary, "nodes", nodes));
    if (json_array_size(recorder->samples) > SAMPLES_KEPT)
        json_array_remove(recorder->samples, 0);
}

json_t *recorder_describe(struct recorder *recorder, int64_t after)
{
    struct lab *lab = recorder->lab;
    recorder->page_seen_ms = monotonic_ms();
    json_t *samples = json_array();
    for (size_t i = 0; i < json_array_size(recorder->samples); i++)
        if (status_number(json_array_get(recorder->samples, i), "number") > after)
            json_array_append(samples, json_array_get(recorder->samples, i));
    json_t *settings = json_array();
    for (EACH_NODE(node, lab))
        json_array_append(settings, sampler_of(recorder, node)->settings);
    return json_pack("{sosososOss?sIsb}", "status", status_describe(lab), "samples", samples,
                     "settings", settings, "events", lab->events, "key", recorder->watched_key,
                     "watched_since", (json_int_t)recorder->watched_since, "traffic",
                     recorder->has_traffic);
}

bool recorder_watch(struct recorder *recorder, const json_t *request, struct failure *failure)
{
    const char *key = json_string_value(json_object_get(request, "key"));
    if (key == NULL)
        return FAIL(failure, "name a key");
    if (recorder->watched_key != NULL && strcmp(key, recorder->watched_key) == 0)
        return true;
    free(recorder->watched_key);
    recorder->watched_key = *key != '\0' ? memory_copy_text(slice_of(key)) : NULL;
    /* The next sample still holds answers about the former key. */
    recorder->watched_since = recorder->sample_count + 2;
    return true;
}

/* A command from the page counts as an order, and becomes an event once it is answered. */
struct page_command {
    const struct node *node;
    json_t *entry;
};

static void on_page_command(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct page_command *command = context;
    const struct node *node = command->node;
    const redisReply *reply = answer;
    struct failure failure;
    bool failed = reply == NULL || reply->type == REDIS_REPLY_ERROR;
    if (failed)
        failure_set(&failure, "%s %s%s", node->name,
                    reply != NULL ? "answered " : "does not answer",
                    reply != NULL ? reply->str : "");
    lab_note(node->lab, "%s%s", failed ? "failed: " : "",
             failed ? failure.text : status_text(command->entry, "text"));
    journal_settle(command->entry, failed ? failure.text : NULL);
    free(command);
}

/* Frees the text. NULL if the node cannot take a command. */
static struct page_command *begin_command(const struct node *node, struct buffer *text,
                                          struct failure *failure)
{
    struct page_command *command = NULL;
    if (node->kind == NODE_DATA && node_is_running(node)) {
        command = memory_allocate(sizeof *command);
        *command = (struct page_command){node, journal_add(node->lab, text_of(text))};
        journal_start(command->entry);
    } else {
        failure_set(failure, "%s is %s", node->name,
                    node->kind != NODE_DATA ? "no data node"
                    : node->paused          ? "paused"
                                            : "down");
    }
    buffer_free(text);
    return command;
}

bool recorder_write(struct recorder *recorder, const json_t *request, struct failure *failure)
{
    struct node *primary = recorder->lab->primary;
    const char *key = status_text(request, "key");
    const char *value = status_text(request, "value");
    const char *ttl = status_text(request, "ttl");
    int64_t ttl_ms = 0;
    if (*key == '\0')
        return FAIL(failure, "name a key");
    if (*ttl != '\0' && !duration_parse(ttl, &ttl_ms, failure))
        return false;
    if (*ttl != '\0' && ttl_ms == 0)
        return FAIL(failure, "a TTL is at least 1ms, not '%s': leave it empty for none", ttl);
    struct buffer text = {0};
    buffer_printf(&text, "%s: SET ", primary->name);
    append_shortened(&text, slice_of(key), VALUE_BYTES_SHOWN);
    buffer_append_byte(&text, ' ');
    append_shortened(&text, slice_of(value), VALUE_BYTES_SHOWN);
    if (ttl_ms > 0)
        buffer_printf(&text, " for %s", duration_format(ttl_ms).text);
    struct page_command *command = begin_command(primary, &text, failure);
    if (command == NULL)
        return false;
    channel_send(&sampler_of(recorder, primary)->traffic, on_page_command, command,
                 ttl_ms > 0 ? "SET %s %s PX %lld" : "SET %s %s", key, value, (long long)ttl_ms);
    return recorder_watch(recorder, request, failure);
}

bool recorder_configure(struct recorder *recorder, const json_t *request, struct failure *failure)
{
    struct node *node = lab_find_node(recorder->lab, status_text(request, "node"), failure);
    const char *name = status_text(request, "name");
    const char *value = status_text(request, "value");
    if (node == NULL)
        return false;
    size_t known = 0;
    while (known < COUNT_OF(page_settings) && strcmp(name, page_settings[known]) != 0)
        known++;
    if (known == COUNT_OF(page_settings))
        return FAIL(failure, "the page sets only replica-expiry and expire-strategy");
    struct buffer text = {0};
    buffer_printf(&text, "%s: %s ", node->name, name);
    append_shortened(&text, slice_of(value), VALUE_BYTES_SHOWN);
    struct page_command *command = begin_command(node, &text, failure);
    if (command != NULL)
        channel_send(&node->channel, on_page_command, command, "CONFIG SET %s %s", name, value);
    return command != NULL;
}

bool recorder_set_traffic(struct recorder *recorder, const json_t *request, struct failure *failure)
{
    const json_t *on = json_object_get(request, "on");
    if (!json_is_boolean(on))
        return FAIL(failure, "\"on\" is true or false");
    recorder->has_traffic = json_is_true(on);
    return true;
}
