#include "node/engine/commands/execution.h"

#include "node/clients/auth/acl.h"
#include "node/clients/diagnostics/latency.h"
#include "node/clients/diagnostics/monitor.h"
#include "node/clients/diagnostics/slowlog.h"
#include "node/clients/keys/blocking.h"
#include "node/clients/keys/expired_stream.h"
#include "node/clients/pubsub/notify.h"
#include "node/clients/tracking/tracking.h"
#include "proto/memory.h"

/* Beside a GET, reading the clock twice is dear. So once a quick command is common, one call in
 * several is timed, and stands for the others. */
enum {
    ALWAYS_TIMED_CALLS = 1024,
    SAMPLE_INTERVAL = 32,
    QUICK_ARGC_MAX = 32,
    QUICK_SLOWLOG_THRESHOLD_US = 1000,
    LONG_ARGUMENT_BYTES = 64 * 1024,
    /* After a command this long, the next one must not see the same time. */
    STALE_TIME_NS = 250 * 1000,
};

static inline bool is_surely_quick(const struct call *call)
{
    int64_t threshold_us = call->host->config->slowlog_log_slower_than_us;
    return (call->command->flags & (CMD_FAST | CMD_BRIEF)) != 0 && call->argc <= QUICK_ARGC_MAX &&
           call->command->stats.calls >= ALWAYS_TIMED_CALLS &&
           call->argv[call->argc > 2 ? 2 : 0].len < LONG_ARGUMENT_BYTES &&
           (uint64_t)threshold_us >= QUICK_SLOWLOG_THRESHOLD_US;
}

static void start_timing(struct call *call, unsigned weight)
{
    if (call->timing_weight == 0)
        call->timed_from_ns = engine_clock_ns(call->engine);
    call->timing_weight = weight;
}

static void finish_timing(struct call *call)
{
    struct engine *engine = call->engine;
    int64_t end_ns = engine_clock_ns(engine);
    int64_t duration_ns = end_ns - call->timed_from_ns;
    call->command->stats.nanoseconds += (uint64_t)duration_ns * call->timing_weight;
    engine->time_is_stale |= end_ns - engine->state.now_us * 1000 > STALE_TIME_NS;
    int64_t duration_us = duration_ns / 1000;
    latency_count_call(engine->latency, call->command->id, duration_us, call->timing_weight);
    slowlog_note(engine->slowlog, call, duration_us);
    latency_note(engine->latency,
                 (call->command->flags & CMD_FAST) != 0 ? "fast-command" : "command", duration_us);
}

static void time_long_call(struct call *call)
{
    start_timing(call, 1);
}

static void announce_miss(struct call *call, struct slice key)
{
    notify_event(&call->engine->pubsub, EVENT_KEYMISS, call->database, key);
}

static bool may_read_every_key(const struct call *call)
{
    return acl_may_read_every_key(call->client->user, call->command, call->database, call->argv,
                                  call->argc);
}

struct call_host execution_host(const struct engine *engine)
{
    return (struct call_host){.config = engine->config,
                              .state = &engine->state,
                              .start_timing = time_long_call,
                              .announce_miss = announce_miss,
                              .may_read_every_key = may_read_every_key};
}

static __attribute__((noinline)) void act_on_outcome(struct call *call)
{
    const struct engine_host *host = &call->engine->host;
    const union call_result *result = &call->host->result;
    if (call->outcome == OUTCOME_BLOCK) {
        blocking_begin(&call->engine->blocking, call, result->block);
        free(result->block.argv);
    } else if (!host->send_string(host->context, call->client, result->string)) {
        reply_bulk(call->reply, result->string);
    }
}

void execution_run(struct call *call)
{
    struct engine *engine = call->engine;
    struct served_command *command = call->command;
    const struct buffer *output = &call->reply->bytes;
    size_t mark = output->len;
    call->context = command->context;
    if ((command->flags & CMD_WRITE) != 0) {
        engine->write_count++;
        if (call->origin != ORIGIN_CLIENT)
            journal_drain(&engine->persistence.journal);
    }
    bool is_monitored = monitors_are_watching(engine->monitors);
    if (is_monitored)
        monitor_before(engine->monitors, call);
    call->timing_weight = 0;
    if (!is_surely_quick(call))
        start_timing(call, 1);
    else if (command->stats.calls % SAMPLE_INTERVAL == 0)
        start_timing(call, SAMPLE_INTERVAL);
    command->row->run(call);
    if (call->outcome != OUTCOME_REPLIED)
        act_on_outcome(call);
    if (call->timing_weight > 0)
        finish_timing(call);
    if (is_monitored)
        monitor_after(engine->monitors, call);

    expired_stream_write(&engine->expired_stream);
    if (call->client->tracking != NULL)
        tracking_after_command(engine->tracking, call);
    command->stats.calls++;
    engine->clients.stats.commands++;
    if (output->len > mark && output->data[mark] == '-') {
        command->stats.failed++;
        clients_count_error(&engine->clients, slice_after(buffer_slice(output), mark));
    }
}
