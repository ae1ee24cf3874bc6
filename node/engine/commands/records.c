#include "node/engine/commands/records.h"

#include "node/clients/diagnostics/latency.h"
#include "proto/memory.h"

static bool is_slow(const struct engine *engine, int64_t duration_ns)
{
    /* As an unsigned number, a negative threshold is never reached. */
    return (uint64_t)duration_ns / 1000 >= (uint64_t)engine->config->slowlog_log_slower_than_us;
}

static void record(const struct call *call, int64_t duration_ns)
{
    struct engine *engine = call->engine;
    call->command->stats.nanoseconds += (uint64_t)duration_ns * call->timing_weight;
    latency_count_call(engine->latency, call->command->id, duration_ns, call->timing_weight);
    if (is_slow(engine, duration_ns) && call->argc > 0)
        call_log_add(&engine->call_logs[LOG_SLOW], call, duration_ns / 1000);
}

static void record_unrecorded(struct engine *engine, struct client *client)
{
    struct unrecorded_call *unrecorded = &client->unrecorded;
    struct call call = {.command = unrecorded->command,
                        .host = &engine->call_host,
                        .timing_weight = 1,
                        .client = client,
                        .engine = engine};
    if (unrecorded->arguments != NULL) {
        call.argv = queue_arguments(unrecorded->arguments);
        call.argc = BUFFER_COUNT(&unrecorded->arguments->argv, struct slice);
    }
    record(&call, unrecorded->duration_ns);
    unrecorded_forget(unrecorded);
}

bool records_note_duration(struct call *call, int64_t duration_ns)
{
    struct unrecorded_call *unrecorded = &call->client->unrecorded;
    latency_note(call->engine->latency,
                 (call->command->flags & CMD_FAST) != 0 ? "fast-command" : "command",
                 duration_ns / 1000);
    bool waits = call->is_repeat ? call->outcome == OUTCOME_BLOCK
                                 : call->origin == ORIGIN_CLIENT && call->client->wait != NULL;
    if (!waits && !call->is_repeat) {
        record(call, duration_ns);
        return true;
    }
    if (!call->is_repeat)
        unrecorded_forget(unrecorded);
    unrecorded->command = call->command;
    unrecorded->duration_ns += duration_ns;
    if (is_slow(call->engine, unrecorded->duration_ns) && unrecorded->arguments == NULL) {
        unrecorded->arguments = memory_zeroed(1, sizeof *unrecorded->arguments);
        queue_add(unrecorded->arguments, call->command, call->argv, call->argc);
    }
    if (!waits)
        record_unrecorded(call->engine, call->client);
    return !waits;
}

void records_after_late_reply(void *context, struct client *client, bool is_error)
{
    struct engine *engine = context;
    struct served_command *command = client->unrecorded.command;
    if (command == NULL)
        return;
    command->stats.calls++;
    command->stats.failed += is_error;
    engine->clients.stats.commands++;
    record_unrecorded(engine, client);
}

void records_note_reply_len(const struct call *call, size_t len)
{
    if (len > call->engine->unlogged_reply_len && call->origin != ORIGIN_SCRIPT)
        call_log_add(&call->engine->call_logs[LOG_LARGE_REPLY], call, (int64_t)len);
}
