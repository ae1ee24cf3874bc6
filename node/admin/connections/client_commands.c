#include "node/admin/common/internal.h"
#include "node/admin/connections/name.h"
#include "node/admin/connections/subcommands.h"
#include "node/clients/client/output.h"
#include "node/clients/diagnostics/listing.h"
#include "node/clients/keys/blocking.h"

static void cmd_id(struct call *call)
{
    reply_integer(call->reply, (int64_t)call->client->id);
}

static void cmd_info(struct call *call)
{
    struct buffer text = {0};
    client_describe(call->client, &text);
    buffer_append_byte(&text, '\n');
    reply_report(call->reply, &text);
}

static void cmd_getname(struct call *call)
{
    if (call->client->name != NULL)
        reply_text(call->reply, call->client->name);
    else
        reply_null(call->reply);
}

static void cmd_setname(struct call *call)
{
    if (!call_is_client_name(call, call->argv[2]))
        return;
    label_replace(&call->client->name, call->argv[2]);
    reply_ok(call->reply);
}

static void cmd_setinfo(struct call *call)
{
    struct slice attribute = call->argv[2];
    bool is_name = slice_is(attribute, "lib-name");
    if (!is_name && !slice_is(attribute, "lib-ver")) {
        reply_errorf(call->reply, "ERR Unrecognized option '%.*s'", SLICE_FORMAT(attribute));
    } else if (call_is_label(call, call->argv[3], attribute)) {
        label_replace(is_name ? &call->client->library_name : &call->client->library_version,
                      call->argv[3]);
        reply_ok(call->reply);
    }
}

static void set_switch(struct call *call, bool *is_on)
{
    if (!slice_is(call->argv[2], "on") && !slice_is(call->argv[2], "off")) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    *is_on = slice_is(call->argv[2], "on");
    reply_ok(call->reply);
}

static void cmd_no_evict(struct call *call)
{
    set_switch(call, &call->client->no_evict);
    client_limit_reply(call->client);
}

static void cmd_no_touch(struct call *call)
{
    set_switch(call, &call->client->no_touch);
}

static void cmd_import_source(struct call *call)
{
    if (call->engine->config->import_mode || slice_is(call->argv[2], "off"))
        set_switch(call, &call->client->is_import_source);
    else
        call_fail(call, "ERR Server is not in import mode");
}

/* Capabilities that it does not know are passed by, so that newer clients work. */
static void cmd_capa(struct call *call)
{
    for (size_t i = 2; i < call->argc && !call->client->takes_redirects; i++) {
        call->client->takes_redirects = slice_is(call->argv[i], "redirect");
        call->engine->clients.redirectable_count += call->client->takes_redirects;
    }
    engine_refresh(call->engine);
    reply_ok(call->reply);
}

static void cmd_reply(struct call *call)
{
    enum reply_mode *mode = &call->client->reply_mode;
    if (slice_is(call->argv[2], "on")) {
        *mode = REPLY_ON;
    } else if (slice_is(call->argv[2], "off")) {
        *mode = REPLY_OFF;
    } else if (slice_is(call->argv[2], "skip")) {
        *mode = *mode == REPLY_OFF ? REPLY_OFF : REPLY_SKIP_NEXT;
    } else {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    /* Dispatch drops it unless replies are on. */
    reply_ok(call->reply);
}

static bool read_choice(struct call *call, const char *usual, const char *other, const char *error,
                        bool *is_other)
{
    if (!call_takes_at_most(call, 4))
        return false;
    *is_other = call->argc == 4 && slice_is(call->argv[3], other);
    return call->argc == 3 || *is_other || slice_is(call->argv[3], usual) || call_fail(call, error);
}

static void cmd_pause(struct call *call)
{
    struct engine *engine = call->engine;
    bool only_writes;
    int64_t timeout_ms;
    if (!read_choice(call, "all", "write", "ERR CLIENT PAUSE mode must be WRITE or ALL",
                     &only_writes) ||
        !call_timeout_ms(call, 2, &timeout_ms))
        return;
    int64_t longest_ms = (INT64_MAX - engine->state.now_us) / 1000;
    if (timeout_ms > 0)
        engine_pause(engine, only_writes ? PAUSE_WRITE : PAUSE_ALL,
                     engine->state.now_us +
                         (timeout_ms < longest_ms ? timeout_ms : longest_ms) * 1000);
    reply_ok(call->reply);
}

static void cmd_unpause(struct call *call)
{
    engine_unpause(call->engine);
    reply_ok(call->reply);
}

static void cmd_unblock(struct call *call)
{
    bool with_error;
    int64_t id;
    if (!read_choice(call, "timeout", "error",
                     "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR", &with_error) ||
        !call_integer(call, 2, &id))
        return;
    struct client *client = clients_find(&call->engine->clients, id);
    /* SHUTDOWN, SAVE and MIGRATE wait for work that would go on regardless. */
    bool is_blocked = client != NULL && client->state == CLIENT_WAITING && client->wait != NULL &&
                      (client->last_command->flags & (CMD_ADMIN | CMD_DANGEROUS)) == 0;
    if (is_blocked)
        wait_interrupt(client, with_error ? "UNBLOCKED client unblocked via CLIENT UNBLOCK" : NULL);
    reply_integer(call->reply, is_blocked);
}

#define FILTERS                                                                              \
    "[ID id [id ...]] [TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [USER username] [ADDR ip:port] " \
    "[LADDR ip:port] [IP ip] [SKIPME <YES|NO>] [MAXAGE seconds] [IDLE seconds] [NAME name] " \
    "[FLAGS letters] [LIB-NAME libname] [LIB-VER libver] [DB index] [CAPA letters]"

static const struct command SUBCOMMANDS[] = {
    {"id", cmd_id, 2, CMD_OWN, .summary = "Gives the connection's id."},
    {"info", cmd_info, 2, CMD_OWN, .summary = "Describes the connection."},
    {"getname", cmd_getname, 2, CMD_OWN, .summary = "Gives the connection's name."},
    {"setname", cmd_setname, 3, CMD_OWN, .syntax = "name", .summary = "Names the connection."},
    {"setinfo", cmd_setinfo, 4, CMD_OWN, .syntax = "<LIB-NAME libname|LIB-VER libver>",
     .summary = "Records which library the connection uses."},
    {"no-evict", cmd_no_evict, 3, CMD_OPERATOR, .syntax = "<ON|OFF>",
     .summary = "Exempts the connection from maxmemory-clients."},
    {"no-touch", cmd_no_touch, 3, CMD_OWN, .syntax = "<ON|OFF>",
     .summary = "Keeps the connection's commands from counting as uses of their keys."},
    {"import-source", cmd_import_source, 3, CMD_OWN, .syntax = "<ON|OFF>",
     .summary = "Lets the connection see expired keys, under import-mode."},
    {"capa", cmd_capa, -3, CMD_OWN | CMD_BUSY, .syntax = "capability [capability ...]",
     .summary =
         "Says what the client can handle: with REDIRECT, a replica sends it to the primary."},
    {"reply", cmd_reply, 3, CMD_OWN, .syntax = "<ON|OFF|SKIP>",
     .summary = "Turns replies on or off, or skips the next."},
    {"list", cmd_client_list, -2, CMD_OPERATOR, .syntax = FILTERS,
     .summary = "Describes the connections, one to a line."},
    {"kill", cmd_client_kill, -3, CMD_OPERATOR, .syntax = "[ip:port] " FILTERS,
     .summary = "Closes the connections that meet every condition."},
    {"pause", cmd_pause, -3, CMD_OPERATOR, .syntax = "milliseconds [WRITE|ALL]",
     .summary = "Holds back writes, or all commands, for a while."},
    {"unpause", cmd_unpause, 2, CMD_OPERATOR, .summary = "Ends a pause."},
    {"unblock", cmd_unblock, -3, CMD_OPERATOR, .syntax = "id [TIMEOUT|ERROR]",
     .summary = "Ends another connection's blocking command."},
    {"tracking", cmd_client_tracking, -3, CMD_OWN,
     .syntax = "<ON|OFF> [REDIRECT id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] "
               "[OPTOUT] [NOLOOP]",
     .summary = "Asks to be told when cached keys change."},
    {"caching", cmd_client_caching, 3, CMD_OWN, .syntax = "<YES|NO>",
     .summary = "Says whether to track the keys of the next command."},
    {"getredir", cmd_client_getredir, 2, CMD_OWN,
     .summary = "Gives the id of the connection that gets this one's invalidations."},
    {"trackinginfo", cmd_client_trackinginfo, 2, CMD_OWN,
     .summary = "Describes the connection's tracking."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"client", NULL, -2, .summary = "Manages connections.", .subcommands = SUBCOMMANDS},
    {0},
};

const struct command_family client_commands = {&GROUP_CONNECTION, ROWS};
