#include "node/clients/diagnostics/slowlog.h"

#include "node/clients/diagnostics/secrets.h"
#include "proto/memory.h"

struct slow_command {
    TAILQ_ENTRY(slow_command) in_log;
    struct reply encoded; /* the same bytes in both protocols */
};

struct slowlog {
    TAILQ_HEAD(slow_commands, slow_command) commands;
    size_t count;
    int64_t next_id;
};

struct slowlog *slowlog_create(void)
{
    struct slowlog *slowlog = memory_zeroed(1, sizeof *slowlog);
    TAILQ_INIT(&slowlog->commands);
    return slowlog;
}

void slowlog_destroy(struct slowlog *slowlog)
{
    slowlog_trim(slowlog, 0);
    free(slowlog);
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

void slowlog_add(struct slowlog *slowlog, const struct call *call, int64_t duration_us)
{
    if ((call->command->flags & CMD_SKIP_SLOWLOG) != 0)
        return;
    struct slow_command *command = memory_zeroed(1, sizeof *command);
    struct reply *encoded = &command->encoded;
    reply_array(encoded, 6);
    reply_integer(encoded, slowlog->next_id++);
    reply_integer(encoded, call->client->clients->state->wall_us / 1000000);
    reply_integer(encoded, duration_us);
    encode_arguments(encoded, call);
    reply_text(encoded, call->client->address);
    reply_text(encoded, call->client->name != NULL ? call->client->name : "");
    TAILQ_INSERT_HEAD(&slowlog->commands, command, in_log);
    slowlog->count++;
    slowlog_trim(slowlog, call->host->config->slowlog_max_len);
}

void slowlog_trim(struct slowlog *slowlog, size_t count)
{
    struct slow_command *oldest = TAILQ_LAST(&slowlog->commands, slow_commands);
    for (; slowlog->count > count; slowlog->count--) {
        struct slow_command *newer = TAILQ_PREV(oldest, slow_commands, in_log);
        TAILQ_REMOVE(&slowlog->commands, oldest, in_log);
        buffer_free(&oldest->encoded.bytes);
        free(oldest);
        oldest = newer;
    }
}

size_t slowlog_count(const struct slowlog *slowlog)
{
    return slowlog->count;
}

void slowlog_reply(const struct slowlog *slowlog, struct reply *reply, size_t count)
{
    count = count < slowlog->count ? count : slowlog->count;
    reply_array(reply, count);
    const struct slow_command *each = TAILQ_FIRST(&slowlog->commands);
    for (; count > 0; count--, each = TAILQ_NEXT(each, in_log))
        buffer_append(&reply->bytes, buffer_slice(&each->encoded.bytes));
}
