/* COMMANDLOG, and SLOWLOG, which is one of its three logs. */
#include "node/admin/common/internal.h"

enum {
    DEFAULT_SLOWLOG_ENTRIES = 10
};

#define CMD_LOG (CMD_ANY_STATE | CMD_ADMIN)
#define KINDS "<SLOW|LARGE-REQUEST|LARGE-REPLY>"

/* COMMANDLOG names it last. NULL after an error. */
static struct call_log *log_of(struct call *call)
{
    static const char *const names[] = {[LOG_SLOW] = "slow",
                                        [LOG_LARGE_REQUEST] = "large-request",
                                        [LOG_LARGE_REPLY] = "large-reply"};
    if (command_is(call->command->parent, "slowlog"))
        return &call->engine->call_logs[LOG_SLOW];
    for (size_t i = 0; i < CALL_LOG_KINDS; i++)
        if (slice_is(call->argv[call->argc - 1], names[i]))
            return &call->engine->call_logs[i];
    call_fail(call, "ERR type should be one of the following: slow, large-request, large-reply");
    return NULL;
}

static void cmd_get(struct call *call)
{
    int64_t count = DEFAULT_SLOWLOG_ENTRIES;
    if (call->argc > 2 &&
        !call_integer_in(call, 2, -1, INT64_MAX, "ERR count should be greater than or equal to -1",
                         &count))
        return;
    const struct call_log *log = log_of(call);
    if (log != NULL)
        call_log_reply(log, call->reply, (size_t)count);
}

static void cmd_slowlog_get(struct call *call)
{
    if (call_takes_at_most(call, 3))
        cmd_get(call);
}

static void cmd_len(struct call *call)
{
    const struct call_log *log = log_of(call);
    if (log != NULL)
        reply_integer(call->reply, (int64_t)log->count);
}

static void cmd_reset(struct call *call)
{
    struct call_log *log = log_of(call);
    if (log == NULL)
        return;
    call_log_trim(log, 0);
    reply_ok(call->reply);
}

static const struct command SLOWLOG_SUBCOMMANDS[] = {
    {"get", cmd_slowlog_get, -2, CMD_LOG, .syntax = "[count]",
     .summary = "Gives the latest slow commands; with -1, all."},
    {"len", cmd_len, 2, CMD_LOG, .summary = "Counts the slow commands kept."},
    {"reset", cmd_reset, 2, CMD_LOG, .summary = "Empties the slow log."},
    HELP_ROW,
    {0},
};

static const struct command COMMANDLOG_SUBCOMMANDS[] = {
    {"get", cmd_get, 4, CMD_LOG, .syntax = "count " KINDS,
     .summary = "Gives the latest entries of a log; with -1, all."},
    {"len", cmd_len, 3, CMD_LOG, .syntax = KINDS, .summary = "Counts the entries of a log."},
    {"reset", cmd_reset, 3, CMD_LOG, .syntax = KINDS, .summary = "Empties a log."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"slowlog", NULL, -2, .summary = "Reports slow commands.", .subcommands = SLOWLOG_SUBCOMMANDS},
    {"commandlog", NULL, -2, .summary = "Reports slow commands, and large requests and replies.",
     .subcommands = COMMANDLOG_SUBCOMMANDS},
    {0},
};

const struct command_family log_commands = {&GROUP_SERVER, ROWS};
