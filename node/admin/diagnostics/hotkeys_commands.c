/* HOTKEYS. */
#include "node/admin/common/internal.h"
#include "node/engine/commands/execution.h"
#include "proto/field.h"

#include <limits.h>

enum {
    DEFAULT_KEY_COUNT = 10,
    DURATION_SECONDS_MAX = 1000000,
    LAST_SLOT = 16383,
};

static struct hotkeys *session_of(const struct call *call)
{
    hotkeys_go_on(&call->engine->hotkeys, call->engine->state.now_us);
    return &call->engine->hotkeys;
}

/* Moves `*next` past them. */
static bool read_metrics(struct call *call, struct hotkeys_options *options, size_t *next)
{
    int64_t count;
    if (call->argc < 4 || !slice_is(call->argv[2], "metrics"))
        return call_fail(call, "ERR METRICS parameter is required");
    if (!call_integer_in(call, 3, 1, 2, "ERR METRICS count must be > 0 and <= 2", &count))
        return false;
    *next = 4 + (size_t)count;
    if (*next > call->argc)
        return call_fail(call, "ERR METRICS count does not match number of metric types provided");
    for (size_t i = 4; i < *next; i++) {
        bool is_cpu = slice_is(call->argv[i], "cpu");
        bool *is_wanted = is_cpu ? &options->by_time : &options->by_bytes;
        if (!is_cpu && !slice_is(call->argv[i], "net"))
            return call_fail(call, "ERR METRICS no valid metrics passed. Supported: CPU|NET");
        if (*is_wanted)
            return call_fail(call, is_cpu ? "ERR METRICS CPU defined more than once!"
                                          : "ERR METRICS NET defined more than once!");
        *is_wanted = true;
    }
    return true;
}

static bool read_option(struct call *call, size_t at, struct hotkeys_options *options)
{
    struct slice name = at + 1 < call->argc ? call->argv[at] : SLICE("");
    if (slice_is(name, "count"))
        return call_integer_in(call, at + 1, 1, TOP_KEYS_MAX, "ERR COUNT must be between 1 and 64",
                               &options->count);
    if (slice_is(name, "duration"))
        return call_integer_in(call, at + 1, 1, DURATION_SECONDS_MAX,
                               "ERR DURATION must be between 1 and 1000000",
                               &options->duration_seconds);
    if (slice_is(name, "sample"))
        return call_integer_in(call, at + 1, 1, INT_MAX, "ERR SAMPLE ratio must be positive",
                               &options->sample_ratio);
    return call_fail(call, slice_is(name, "slots")
                               ? "ERR SLOTS parameter cannot be used in non-cluster mode"
                               : ERR_SYNTAX);
}

static void cmd_start(struct call *call)
{
    struct hotkeys_options options = {.count = DEFAULT_KEY_COUNT, .sample_ratio = 1};
    size_t at = 0;
    if (!read_metrics(call, &options, &at))
        return;
    for (; at < call->argc; at += 2)
        if (!read_option(call, at, &options))
            return;
    if (session_of(call)->is_active) {
        call_fail(call, "ERR hotkey tracking session already in progress");
        return;
    }
    hotkeys_start(session_of(call), options, &call->engine->state);
    execution_refresh(call->engine);
    reply_ok(call->reply);
}

static void cmd_stop(struct call *call)
{
    if (!session_of(call)->is_active) {
        reply_null(call->reply);
        return;
    }
    hotkeys_stop(session_of(call), call->engine->state.now_us);
    reply_ok(call->reply);
}

static void cmd_reset(struct call *call)
{
    if (session_of(call)->is_active) {
        call_fail(call, "ERR hotkey tracking session in progress, stop tracking first");
        return;
    }
    hotkeys_forget(session_of(call));
    reply_ok(call->reply);
}

static void reply_top(struct reply *reply, const char *name, const struct top_keys *top,
                      uint64_t unit)
{
    reply_text(reply, name);
    reply_array(reply, 2 * top->count);
    for (size_t i = 0; i < top->count; i++) {
        reply_bulk(reply, buffer_slice(&top->keys[i].name));
        reply_integer(reply, (int64_t)(top->keys[i].sum / unit));
    }
}

static void cmd_get(struct call *call)
{
    struct reply *reply = call->reply;
    const struct hotkeys *hotkeys = session_of(call);
    bool by_time = hotkeys->by_time_ns != NULL;
    bool by_bytes = hotkeys->by_bytes != NULL;
    if (!by_time && !by_bytes) {
        reply_null(reply);
        return;
    }
    int64_t end_us = hotkeys->is_active ? call->engine->state.now_us : hotkeys->until_us;
    reply_array(reply, 1);
    reply_map(reply, 7U + (by_time ? 3 : 0) + (by_bytes ? 2 : 0));
    field_integer(reply, "tracking-active", hotkeys->is_active);
    field_integer(reply, "sample-ratio", (int64_t)hotkeys->sample_ratio);
    reply_text(reply, "selected-slots");
    reply_array(reply, 1);
    reply_array(reply, 2);
    reply_integer(reply, 0);
    reply_integer(reply, LAST_SLOT);
    field_integer(reply, "all-commands-all-slots-us", (int64_t)hotkeys->all_ns / 1000);
    field_integer(reply, "net-bytes-all-commands-all-slots", (int64_t)hotkeys->all_bytes);
    field_integer(reply, "collection-start-time-unix-ms", hotkeys->started_wall_us / 1000);
    field_integer(reply, "collection-duration-ms", (end_us - hotkeys->started_us) / 1000);
    if (by_time) {
        struct cpu_use cpu = hotkeys_cpu_use(hotkeys);
        field_integer(reply, "total-cpu-time-user-ms", cpu.user_us / 1000);
        field_integer(reply, "total-cpu-time-sys-ms", cpu.system_us / 1000);
    }
    if (by_bytes)
        field_integer(reply, "total-net-bytes", (int64_t)hotkeys->sampled_bytes);
    if (by_time)
        reply_top(reply, "by-cpu-time-us", hotkeys->by_time_ns, 1000);
    if (by_bytes)
        reply_top(reply, "by-net-bytes", hotkeys->by_bytes, 1);
}

static const struct command SUBCOMMANDS[] = {
    {"start", cmd_start, -2, CMD_ADMIN | CMD_NO_SCRIPT,
     .syntax = "METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio]",
     .summary = "Starts to find the keys that take the most time or traffic."},
    {"stop", cmd_stop, 2, CMD_ADMIN | CMD_NO_SCRIPT, .summary = "Stops, and keeps the results."},
    {"get", cmd_get, 2, CMD_ADMIN | CMD_NO_SCRIPT, .summary = "Gives the results so far."},
    {"reset", cmd_reset, 2, CMD_ADMIN | CMD_NO_SCRIPT, .summary = "Drops the results."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"hotkeys", NULL, -2, .summary = "Finds the busiest keys.", .subcommands = SUBCOMMANDS},
    {0},
};

const struct command_family hotkeys_commands = {&GROUP_SERVER, ROWS};
