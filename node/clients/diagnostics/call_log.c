#include "node/clients/diagnostics/call_log.h"

#include "node/clients/diagnostics/secrets.h"
#include "proto/memory.h"

struct logged_command {
    TAILQ_ENTRY(logged_command) in_log;
    struct reply encoded; /* the same bytes in both protocols */
};

void call_logs_init(struct call_log logs[CALL_LOG_KINDS], const struct config *config)
{
    const size_t *limits[] = {
        [LOG_SLOW] = &config->slowlog_max_len,
        [LOG_LARGE_REQUEST] = &config->commandlog_large_request_max_len,
        [LOG_LARGE_REPLY] = &config->commandlog_large_reply_max_len,
    };
    for (size_t i = 0; i < CALL_LOG_KINDS; i++) {
        logs[i] = (struct call_log){.count_max = limits[i]};
        TAILQ_INIT(&logs[i].commands);
    }
}

void call_logs_free(struct call_log logs[CALL_LOG_KINDS])
{
    for (size_t i = 0; i < CALL_LOG_KINDS; i++)
        call_log_trim(&logs[i], 0);
}

static void encode_arguments(struct reply *encoded, const struct call *call)
{
    size_t argc_max = call->host->config->slowlog_entry_max_argc;
    size_t len_max = call->host->config->slowlog_entry_max_string_len;
    size_t whole = call->argc <= argc_max ? call->argc : argc_max - 1;
    struct buffer text = {0};
    reply_array(encoded, whole + (whole < call->argc));
    for (size_t i = 0; i < whole; i++) {
        struct slice argument = secrets_shown_argument(call, i);
        if (argument.len > len_max) {
            text.len = 0;
            buffer_append(&text, (struct slice){argument.data, len_max});
            buffer_printf(&text, "... (%zu more bytes)", argument.len - len_max);
            argument = buffer_slice(&text);
        }
        reply_bulk(encoded, argument);
    }
    if (whole < call->argc) {
        text.len = 0;
        buffer_printf(&text, "... (%zu more arguments)", call->argc - whole);
        reply_bulk(encoded, buffer_slice(&text));
    }
    buffer_free(&text);
}

void call_log_add(struct call_log *log, const struct call *call, int64_t amount)
{
    if ((call->command->flags & CMD_SKIP_SLOWLOG) != 0)
        return;
    struct logged_command *command = memory_zeroed(1, sizeof *command);
    struct reply *encoded = &command->encoded;
    reply_array(encoded, 6);
    reply_integer(encoded, log->next_id++);
    reply_integer(encoded, call->client->clients->state->wall_us / 1000000);
    reply_integer(encoded, amount);
    encode_arguments(encoded, call);
    reply_text(encoded, call->client->address);
    reply_text(encoded, call->client->name != NULL ? call->client->name : "");
    TAILQ_INSERT_HEAD(&log->commands, command, in_log);
    log->count++;
    call_log_trim(log, *log->count_max);
}

void call_log_trim(struct call_log *log, size_t count)
{
    struct logged_command *oldest = TAILQ_LAST(&log->commands, logged_commands);
    for (; log->count > count; log->count--) {
        struct logged_command *newer = TAILQ_PREV(oldest, logged_commands, in_log);
        TAILQ_REMOVE(&log->commands, oldest, in_log);
        buffer_free(&oldest->encoded.bytes);
        free(oldest);
        oldest = newer;
    }
}

void call_log_reply(const struct call_log *log, struct reply *reply, size_t count)
{
    count = count < log->count ? count : log->count;
    reply_array(reply, count);
    const struct logged_command *each = TAILQ_FIRST(&log->commands);
    for (; count > 0; count--, each = TAILQ_NEXT(each, in_log))
        buffer_append(&reply->bytes, buffer_slice(&each->encoded.bytes));
}
