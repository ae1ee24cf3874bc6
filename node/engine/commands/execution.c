#include "node/engine/commands/execution.h"

#include "node/clients/auth/acl.h"
#include "node/clients/diagnostics/monitor.h"
#include "node/clients/keys/blocking.h"
#include "node/clients/keys/expired_stream.h"
#include "node/clients/pubsub/notify.h"
#include "node/clients/tracking/tracking.h"
#include "node/engine/commands/records.h"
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
    return (call->command->flags & (CMD_FAST | CMD_BRIEF)) != 0 && call->argc <= QUICK_ARGC_MAX &&
           call->command->stats.calls >= ALWAYS_TIMED_CALLS &&
           call->argv[call->argc > 2 ? 2 : 0].len < LONG_ARGUMENT_BYTES;
}

static void start_timing(struct call *call, unsigned weight)
{
    if (call->timing_weight == 0)
        call->timed_from_ns = engine_clock_ns(call->engine);
    call->timing_weight = weight;
}

static int64_t finish_timing(struct call *call)
{
    struct engine *engine = call->engine;
    int64_t end_ns = engine_clock_ns(engine);
    engine->time_is_stale |= end_ns - engine->state.now_us * 1000 > STALE_TIME_NS;
    if (!records_note_duration(call, end_ns - call->timed_from_ns)) {
        /* Taken back here, so that no other call need ask whether it counts. */
        call->command->stats.calls--;
        engine->clients.stats.commands--;
    }
    return end_ns - call->timed_from_ns;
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
    uint64_t position = client_output_position(call->client);
    if (call->outcome == OUTCOME_BLOCK) {
        start_timing(call, 1);
        blocking_begin(&call->engine->blocking, call, result->block);
        free(result->block.argv);
    } else if (host->send_string(host->context, call->client, result->string)) {
        records_note_reply_len(call, client_output_position(call->client) - position);
    } else {
        reply_bulk(call->reply, result->string);
    }
}

static size_t limit_of(int64_t threshold)
{
    return threshold < 0 ? SIZE_MAX : (size_t)threshold;
}

void execution_refresh(struct engine *engine)
{
    const struct config *config = engine->config;
    engine->unlogged_request_len = limit_of(config->commandlog_request_larger_than);
    engine->unlogged_reply_len = limit_of(config->commandlog_reply_larger_than);
    engine->watches_calls =
        hotkeys_go_on(&engine->hotkeys, engine->state.now_us) ||
        monitors_are_watching(engine->monitors) || config->import_mode ||
        limit_of(config->slowlog_log_slower_than_us) < QUICK_SLOWLOG_THRESHOLD_US;
}

/* Under import-mode the source decides when a key goes, and only a write may not meet a hidden one.
 */
static enum expiry_rule rule_while_importing(const struct call *call)
{
    if (call->client->is_import_source)
        return EXPIRY_SERVE;
    return (call->command->flags & CMD_WRITE) != 0 ? EXPIRY_DELETE : EXPIRY_HIDE;
}

static __attribute__((noinline)) void run_watched(struct call *call)
{
    struct engine *engine = call->engine;
    uint64_t position = client_output_position(call->client);
    bool is_monitored = monitors_are_watching(engine->monitors);
    bool is_importing = engine->config->import_mode && engine->state.may_write &&
                        (call->command->flags & (CMD_READ | CMD_WRITE)) != 0 &&
                        call->command->group != &GROUP_SCRIPTING;
    enum expiry_rule usual_rule = call->store->expiry_rule;
    if (is_monitored)
        monitor_before(engine->monitors, call);
    if (is_importing)
        call->store->expiry_rule = rule_while_importing(call);
    start_timing(call, 1);
    call->command->row->run(call);
    if (call->outcome != OUTCOME_REPLIED)
        act_on_outcome(call);
    int64_t duration_ns = finish_timing(call);
    if (is_importing)
        call->store->expiry_rule = usual_rule;
    if (is_monitored)
        monitor_after(engine->monitors, call);
    execution_refresh(engine);
    if (engine->hotkeys.is_active)
        hotkeys_note(&engine->hotkeys, call, duration_ns,
                     client_output_position(call->client) - position);
}

static inline void run_unwatched(struct call *call)
{
    const struct served_command *command = call->command;
    if (!is_surely_quick(call))
        start_timing(call, 1);
    else if (command->stats.calls % SAMPLE_INTERVAL == 0)
        start_timing(call, SAMPLE_INTERVAL);
    command->row->run(call);
    if (call->outcome != OUTCOME_REPLIED)
        act_on_outcome(call);
    if (call->timing_weight > 0)
        finish_timing(call);
}

static __attribute__((noinline)) void note_unusual_reply(struct call *call, size_t mark)
{
    const struct buffer *output = &call->reply->bytes;
    if (output->len <= mark)
        return;
    records_note_reply_len(call, output->len - mark);
    if (output->data[mark] == '-') {
        call->command->stats.failed++;
        clients_count_error(&call->engine->clients, slice_after(buffer_slice(output), mark));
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
    call->timing_weight = 0;
    if (engine->watches_calls)
        run_watched(call);
    else
        run_unwatched(call);

    expired_stream_write(&engine->expired_stream);
    if (call->client->tracking != NULL)
        tracking_after_command(engine->tracking, call);
    command->stats.calls++;
    engine->clients.stats.commands++;
    /* One comparison finds both a long reply and, as it wraps around, none. */
    if (output->len - mark - 1 >= engine->unlogged_reply_len || output->data[mark] == '-')
        note_unusual_reply(call, mark);
}
