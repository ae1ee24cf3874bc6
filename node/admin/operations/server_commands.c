/* TIME, SHUTDOWN and LOLWUT. */
#include "node/admin/common/internal.h"
#include "node/engine/turn/shutdown.h"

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
        else if (slice_is(call->argv[i], "safe"))
            *flags |= SHUTDOWN_SAFE;
        else if (slice_is(call->argv[i], "failover"))
            return call_fail(call, "ERR SHUTDOWN FAILOVER is only supported in cluster mode.");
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

static const struct command ROWS[] = {
    {"time", cmd_time, 1, CMD_ANY_STATE | CMD_FAST,
     .summary = "Gives the cluster's time, in seconds and microseconds."},
    {"shutdown", cmd_shutdown, -1, CMD_OPERATOR | CMD_NO_MULTI | CMD_BUSY,
     .syntax = "[NOSAVE|SAVE] [NOW] [FORCE] [SAFE] [FAILOVER] [ABORT]",
     .summary = "Stops the server, once its replicas have caught up."},
    {"lolwut", cmd_lolwut, -1, CMD_READ | CMD_FAST, .syntax = "[VERSION version]",
     .summary = "Draws an hourglass, with the version."},
    {0},
};

const struct command_family server_commands = {&GROUP_SERVER, ROWS};
