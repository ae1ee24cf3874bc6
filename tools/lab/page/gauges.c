#include "tools/lab/page/gauges.h"

#include "proto/memory.h"
#include "tools/common/text.h"
#include "tools/lab/base/output.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/judge/live/monitor.h"
#include "tools/lab/page/line.h"

#include <sys/param.h>

#define SETTINGS "replica-expiry replica-reads replica-writes expire-strategy sync-replicas"

enum {
    TICKS_PER_POINT = 10,
    POINTS_KEPT = 30
};

static const char *const info_fields[] = {"primary_clock_offset_ms", "fresh_reads",
                                          "forwarded_commands", "in_sync_members"};

struct gauge {
    struct line line;
    json_t *shown;
    /* As of the last point; `counted_ms` is 0 if there was none. */
    int64_t counted_ms, counted_commands;
};

struct gauges {
    struct lab *lab;
    const struct watch *watch;
    int64_t tick_count;
    struct gauge nodes[NODES_MAX];
};

struct gauges *gauges_new(struct lab *lab, const struct watch *watch)
{
    struct gauges *gauges = memory_zeroed(1, sizeof *gauges);
    gauges->lab = lab;
    gauges->watch = watch;
    return gauges;
}

static void clear_gauge(struct gauge *gauge)
{
    channel_close(&gauge->line.channel);
    json_decref(gauge->shown);
    *gauge = (struct gauge){0};
}

void gauges_free(struct gauges *gauges)
{
    for (size_t i = 0; i < NODES_MAX; i++)
        clear_gauge(&gauges->nodes[i]);
    free(gauges);
}

static struct gauge *gauge_of(struct gauges *gauges, const struct node *node)
{
    struct gauge *gauge = &gauges->nodes[node - gauges->lab->nodes];
    bool is_first = gauge->shown == NULL;
    if (is_first)
        gauge->shown = json_pack("{s[]s[]}", "operations", "overdue");
    if (line_follow(&gauge->line, node) || is_first) {
        json_object_update_new(gauge->shown, json_pack("{s{}s{}s{}}", "settings", "info", "move"));
        gauge->counted_ms = 0;
    }
    return gauge;
}

static void take_pairs(struct gauge *gauge, const char *name, const redisReply *reply)
{
    if (reply == NULL || reply->type != REDIS_REPLY_ARRAY)
        return;
    json_t *pairs = json_object();
    for (size_t i = 0; i + 1 < reply->elements; i += 2) {
        const redisReply *value = reply->element[i + 1];
        json_object_set_new(pairs, reply->element[i]->str,
                            value->str != NULL ? printable_string(value->str)
                                               : json_integer(value->integer));
    }
    json_object_set_new(gauge->shown, name, pairs);
}

static void on_settings(redisAsyncContext *connection, void *reply, void *gauge)
{
    (void)connection;
    take_pairs(gauge, "settings", reply);
}

static void on_move(redisAsyncContext *connection, void *reply, void *gauge)
{
    (void)connection;
    take_pairs(gauge, "move", reply);
}

static void on_info(redisAsyncContext *connection, void *answer, void *context)
{
    (void)connection;
    struct gauge *gauge = context;
    const redisReply *reply = answer;
    gauge->line.open_count--;
    if (reply == NULL || reply->type != REDIS_REPLY_STRING)
        return;
    json_t *info = json_object();
    for (size_t i = 0; i < COUNT_OF(info_fields); i++) {
        struct slice value = info_field(reply->str, info_fields[i]);
        if (value.data != NULL)
            json_object_set_new(info, info_fields[i], json_stringn(value.data, value.len));
    }
    json_object_set_new(gauge->shown, "info", info);
}

static void ask(struct gauge *gauge, const struct node *node)
{
    struct channel *channel = &gauge->line.channel;
    channel_send(channel, on_settings, gauge, "CONFIG GET " SETTINGS);
    if (node->lab->options.shards > 0)
        channel_send(channel, on_move, gauge, "LAPSE.SLOTS STATUS");
    gauge->line.open_count++;
    channel_send(channel, on_info, gauge, "INFO replication stats coordination");
}

static void add_point(struct gauge *gauge, const char *name, int64_t value, bool is_known)
{
    json_t *points = json_object_get(gauge->shown, name);
    json_array_append_new(points, is_known ? json_integer(MAX(value, 0)) : json_null());
    if (json_array_size(points) > POINTS_KEPT)
        json_array_remove(points, 0);
}

/* The lab's own questions are no load. */
static void add_points(struct gauges *gauges, struct gauge *gauge, const struct node *node)
{
    const struct report *report = &node->report;
    struct monitor *monitor = gauges->lab->monitor;
    int64_t commands = report->commands - node->channel.sent_count -
                       gauge->line.channel.sent_count - watch_sent_count(gauges->watch, node) -
                       (monitor != NULL ? monitor_sent_count(monitor, node) : 0);
    bool is_known = report->received_ms != 0 && probe_is_responsive(node);
    int64_t length_ms = report->received_ms - gauge->counted_ms;
    add_point(gauge, "operations", (commands - gauge->counted_commands) * 1000 / MAX(length_ms, 1),
              is_known && gauge->counted_ms != 0 && length_ms > 0);
    add_point(gauge, "overdue", report->overdue_keys, is_known && report->overdue_keys >= 0);
    gauge->counted_ms = is_known ? report->received_ms : 0;
    gauge->counted_commands = commands;
}

void gauges_tick(struct gauges *gauges, bool is_seen)
{
    struct lab *lab = gauges->lab;
    bool point_is_due = ++gauges->tick_count % TICKS_PER_POINT == 0;
    for (size_t i = 0; i < NODES_MAX; i++) {
        const struct node *node = &lab->nodes[i];
        if (node->kind != NODE_DATA || !is_seen) {
            clear_gauge(&gauges->nodes[i]);
            continue;
        }
        struct gauge *gauge = gauge_of(gauges, node);
        if (point_is_due)
            add_points(gauges, gauge, node);
        if (lab->programs.is_lapse && node_is_running(node) && gauge->line.open_count == 0)
            ask(gauge, node);
    }
}

json_t *gauges_describe(const struct gauges *gauges)
{
    json_t *all = json_object();
    for (EACH_NODE(node, gauges->lab)) {
        const struct gauge *gauge = &gauges->nodes[node - gauges->lab->nodes];
        if (gauge->shown != NULL && gauge->line.pid == node->pid)
            json_object_set(all, node->name, gauge->shown);
    }
    return all;
}

bool gauges_show_setting(const char *name)
{
    for (const char *rest = SETTINGS; *rest != '\0'; rest += strspn(rest, " ")) {
        struct slice setting = {rest, strcspn(rest, " ")};
        if (slice_is(setting, name))
            return true;
        rest += setting.len;
    }
    return false;
}

void gauges_configure(struct gauges *gauges, const struct node *node, const char *name,
                      const char *value, redisCallbackFn *done, void *context)
{
    struct gauge *gauge = gauge_of(gauges, node);
    channel_send(&gauge->line.channel, done, context, "CONFIG SET %s %s", name, value);
    ask(gauge, node);
}
