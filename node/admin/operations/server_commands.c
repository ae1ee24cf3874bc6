/* TIME, SHUTDOWN, LOLWUT and DEBUG. */
#include "node/admin/common/internal.h"
#include "node/engine/turn/shutdown.h"

#include <threads.h>

enum {
    SLEEP_SECONDS_MAX = 24 * 60 * 60
};

static void cmd_time(struct call *call)
{
    int64_t now_us = call->engine->state.date_us;
    reply_array(call->reply, 2);
    reply_bulk_integer(call->reply, now_us / 1000000);
    reply_bulk_integer(call->reply, now_us % 1000000);
}

static bool read_shutdown_flags(struct call *call, unsigned *flags)
{
    for (size_t i = 1; i < call->argc; i++) {
        if (slice_is(call->argv[i], "save"))
            *flags |= SHUTDOWN_SAVE;
        else if (slice_is(call->argv[i], "nosave"))
            *flags |= SHUTDOWN_NOSAVE;
        else if (slice_is(call->argv[i], "now"))
            *flags |= SHUTDOWN_NOW;
        else if (slice_is(call->argv[i], "force"))
            *flags |= SHUTDOWN_FORCE;
        else
            return call_fail(call, ERR_SYNTAX);
    }
    if ((*flags & SHUTDOWN_SAVE) != 0 && (*flags & SHUTDOWN_NOSAVE) != 0)
        return call_fail(call, ERR_SYNTAX);
    return call->engine->state.busy == NULL || (*flags & SHUTDOWN_NOSAVE) != 0 ||
           call_fail(call, call->engine->state.busy);
}

static void cmd_shutdown(struct call *call)
{
    unsigned flags = 0;
    if (call->argc == 2 && slice_is(call->argv[1], "abort")) {
        if (shutdown_abort(call->engine))
            reply_ok(call->reply);
        else
            call_fail(call, "ERR No shutdown in progress.");
    } else if (read_shutdown_flags(call, &flags)) {
        log_notice(call->engine->log, "%s asked for a shutdown", call->client->address);
        shutdown_begin(call->engine, flags, call->client);
    }
}

static void cmd_lolwut(struct call *call)
{
    int64_t version;
    if (call->argc > 2 && slice_is(call->argv[1], "version") && !call_integer(call, 2, &version))
        return;
    reply_verbatim(call->reply, SLICE("\\:::/\n \\:/\n / \\\n/_._\\ lapse " LAPSE_VERSION
                                      "\nRedis ver. " REDIS_VERSION "\n"));
}

static void debug_sleep(struct call *call)
{
    double seconds;
    if (!call_double(call, 2, &seconds))
        return;
    if (seconds < 0 || seconds > SLEEP_SECONDS_MAX) {
        call_fail(call, "ERR value is out of range");
        return;
    }
    int64_t nanoseconds = (int64_t)(seconds * 1e9);
    struct timespec duration = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    (void)thrd_sleep(&duration, NULL);
    reply_ok(call->reply);
}

static void debug_set_active_expire(struct call *call)
{
    struct config *config = ((struct admin *)call->context)->config;
    struct slice words[] = {SLICE("expire-strategy"),
                            slice_is(call->argv[2], "0") ? SLICE("lazy") : SLICE("timer")};
    struct buffer error = {0};
    reply_outcome(call->reply, config_set(config, words, COUNT_OF(words), false, &error), &error);
}

static void cmd_debug(struct call *call)
{
    static const char *const help[] = {
        "DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
        "SLEEP seconds",
        "    Stops the whole node for so long. Fractions are allowed.",
        "SET-ACTIVE-EXPIRE <0|1>",
        "    Sets expire-strategy to lazy, or to timer.",
        "LOG message",
        "    Writes the message to the log.",
        NULL,
    };
    struct slice name = call->argv[1];
    if (!guard_admits(call->engine->config->enable_debug_command, call->client)) {
        call_fail(call, "ERR DEBUG command not allowed. Start the server with enable-debug-command "
                        "set to yes, or to local for connections from its own machine.");
    } else if (call->argc == 2 && slice_is(name, "help")) {
        reply_lines(call->reply, help);
    } else if (call->argc == 3 && slice_is(name, "sleep")) {
        debug_sleep(call);
    } else if (call->argc == 3 && slice_is(name, "set-active-expire")) {
        debug_set_active_expire(call);
    } else if (call->argc == 3 && slice_is(name, "log")) {
        log_warning(call->engine->log, "DEBUG LOG: %.*s", SLICE_FORMAT(call->argv[2]));
        reply_ok(call->reply);
    } else {
        call_fail_subcommand(call);
    }
}

static const struct command ROWS[] = {
    {"time", cmd_time, 1, CMD_ANY_STATE | CMD_FAST,
     .summary = "Gives the cluster's time, in seconds and microseconds."},
    {"shutdown", cmd_shutdown, -1, CMD_OPERATOR | CMD_NO_MULTI | CMD_BUSY,
     .syntax = "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]",
     .summary = "Stops the server, once its replicas have caught up."},
    {"lolwut", cmd_lolwut, -1, CMD_READ | CMD_FAST, .syntax = "[VERSION version]",
     .summary = "Draws an hourglass, with the version."},
    {"debug", cmd_debug, -2, CMD_OPERATOR, .syntax = "subcommand [arg]",
     .summary = "Helps with tests, if enable-debug-command allows it."},
    {0},
};

const struct command_family server_commands = {&GROUP_SERVER, ROWS};
