/* LATENCY and MONITOR. */
#include "node/admin/common/internal.h"
#include "node/clients/diagnostics/latency.h"
#include "node/clients/diagnostics/monitor.h"
#include "node/engine/commands/execution.h"
#include "proto/field.h"

#include <inttypes.h>

enum {
    GRAPH_WIDTH = 50,
};

static void cmd_latest(struct call *call)
{
    const struct latency *latency = call->engine->latency;
    reply_array(call->reply, latency_series_count(latency));
    for (size_t i = 0; i < latency_series_count(latency); i++) {
        const struct latency_series *series = &latency_all_series(latency)[i];
        reply_array(call->reply, 4);
        reply_text(call->reply, series->event);
        reply_integer(call->reply, series->samples[series->count - 1].time_seconds);
        reply_integer(call->reply, series->samples[series->count - 1].duration_ms);
        reply_integer(call->reply, series->worst_ms);
    }
}

static void cmd_history(struct call *call)
{
    const struct latency_series *series = latency_find(call->engine->latency, call->argv[2]);
    size_t count = series != NULL ? series->count : 0;
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) {
        reply_array(call->reply, 2);
        reply_integer(call->reply, series->samples[i].time_seconds);
        reply_integer(call->reply, series->samples[i].duration_ms);
    }
}

static void cmd_latency_reset(struct call *call)
{
    struct latency *latency = call->engine->latency;
    size_t earlier_count = latency_series_count(latency);
    if (call->argc == 2)
        latency->series.len = 0;
    for (size_t i = 2; i < call->argc; i++)
        latency_forget(latency, call->argv[i]);
    reply_integer(call->reply, (int64_t)(earlier_count - latency_series_count(latency)));
}

static void summarize(const struct latency_series *series, struct buffer *text)
{
    buffer_printf(text, "%s: pauses in %zu recent seconds, the worst ever %" PRId64 " ms\n",
                  series->event, series->count, series->worst_ms);
}

static void cmd_graph(struct call *call)
{
    const struct latency_series *series = latency_find(call->engine->latency, call->argv[2]);
    if (series == NULL) {
        reply_errorf(call->reply, "ERR No samples available for event '%.*s'",
                     SLICE_FORMAT(call->argv[2]));
        return;
    }
    struct buffer text = {0};
    summarize(series, &text);
    for (size_t i = 0; i < series->count; i++) {
        struct latency_sample sample = series->samples[i];
        size_t width = (size_t)(sample.duration_ms * GRAPH_WIDTH / series->worst_ms);
        buffer_printf(&text, "%6" PRId64 " s ago %6" PRId64 " ms ",
                      call->engine->state.wall_us / 1000000 - sample.time_seconds,
                      sample.duration_ms);
        memset(buffer_extend(&text, width), '#', width);
        buffer_append_byte(&text, '\n');
    }
    reply_report(call->reply, &text);
}

static void cmd_doctor(struct call *call)
{
    const struct latency *latency = call->engine->latency;
    struct buffer text = {0};
    for (size_t i = 0; i < latency_series_count(latency); i++)
        summarize(&latency_all_series(latency)[i], &text);
    if (text.len > 0)
        buffer_printf(&text, "LATENCY GRAPH shows when. SLOWLOG GET names slow commands.\n");
    else if (call->engine->config->latency_monitor_threshold_ms == 0)
        buffer_printf(&text, "Pauses are not recorded until latency-monitor-threshold is set.\n");
    else
        buffer_printf(&text, "No pause has reached latency-monitor-threshold.\n");
    reply_report(call->reply, &text);
}

static bool is_asked_for(const struct call *call, const struct served_command *command)
{
    for (size_t i = 2; i < call->argc; i++) {
        if (slice_is(call->argv[i], command->full_name) ||
            (command->parent != NULL && slice_is(call->argv[i], command->parent->full_name)))
            return true;
    }
    return call->argc == 2;
}

static void reply_histogram(struct reply *reply, const struct durations *durations, uint64_t calls)
{
    reply_map(reply, 2);
    field_integer(reply, "calls", (int64_t)calls);
    reply_text(reply, "histogram_usec");
    size_t mark = reply->bytes.len;
    size_t count = 0;
    uint64_t so_far = 0;
    uint64_t shown = 0;
    for (size_t i = 0; i < DURATION_BUCKETS; i++) {
        int64_t bound_us = durations_bound_ns(i) / 1000;
        so_far += durations->counts[i];
        if (so_far == shown || durations_bound_ns(i) % 1000 != 0 ||
            (bound_us & (bound_us - 1)) != 0)
            continue;
        reply_integer(reply, bound_us);
        /* Quick commands are sampled, so the counts are scaled to end at the number of calls. */
        reply_integer(reply, (int64_t)((unsigned __int128)so_far * calls / durations->total));
        shown = so_far;
        count++;
    }
    reply_aggregate_at(reply, mark, AGGREGATE_MAP, count);
}

static void cmd_histogram(struct call *call)
{
    const struct command_table *table = &call->engine->commands;
    size_t mark = call->reply->bytes.len;
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct served_command *command = &table->commands[i];
        const struct durations *durations = call->engine->latency->durations[i];
        if (durations == NULL || !is_asked_for(call, command))
            continue;
        reply_text(call->reply, command->full_name);
        reply_histogram(call->reply, durations, command->stats.calls);
        count++;
    }
    reply_aggregate_at(call->reply, mark, AGGREGATE_MAP, count);
}

static void cmd_monitor(struct call *call)
{
    if (call->origin != ORIGIN_CLIENT) {
        call_fail(call, "ERR MONITOR isn't allowed for DENY BLOCKING client");
    } else if (!call->client->is_monitor) {
        monitor_start(call->engine->monitors, call->client);
        execution_refresh(call->engine);
        reply_ok(call->reply);
    }
}

static const struct command LATENCY_SUBCOMMANDS[] = {
    {"latest", cmd_latest, 2, CMD_OPERATOR,
     .summary = "Gives the latest and the worst pause of each kind of event."},
    {"history", cmd_history, 3, CMD_OPERATOR, .syntax = "event",
     .summary = "Gives the recent pauses of one kind."},
    {"graph", cmd_graph, 3, CMD_OPERATOR, .syntax = "event",
     .summary = "Draws the recent pauses of one kind."},
    {"doctor", cmd_doctor, 2, CMD_OPERATOR, .summary = "Sums up the recent pauses."},
    {"reset", cmd_latency_reset, -2, CMD_OPERATOR, .syntax = "[event [event ...]]",
     .summary = "Forgets the pauses of these kinds, or of all."},
    {"histogram", cmd_histogram, -2, CMD_OPERATOR, .syntax = "[command [command ...]]",
     .summary = "Counts the calls of each command by how long they took."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"latency", NULL, -2, .summary = "Reports pauses.", .subcommands = LATENCY_SUBCOMMANDS},
    {"monitor", cmd_monitor, 1, CMD_OPERATOR, .summary = "Shows every command as it runs."},
    {0},
};

const struct command_family diagnostic_commands = {&GROUP_SERVER, ROWS};
