#include "node/admin/common/internal.h"
#include "node/admin/connections/name.h"
#include "node/clients/auth/acl.h"
#include "node/engine/commands/dispatch.h"
#include "node/engine/lifecycle.h"
#include "proto/field.h"

#define CMD_GREETING (CMD_OWN | CMD_FAST | CMD_NO_AUTH | CMD_BUSY)
#define CMD_FAREWELL (CMD_GREETING | CMD_SUBSCRIBED | CMD_NOT_QUEUED)

static void cmd_ping(struct call *call)
{
    if (call->argc > 2) {
        call_fail_arity(call);
    } else if (client_is_subscribed(call->client) && !call->reply->resp3 &&
               call->origin != ORIGIN_SCRIPT) {
        struct slice message[] = {SLICE("pong"), call->argc == 2 ? call->argv[1] : SLICE("")};
        reply_bulks(call->reply, message, COUNT_OF(message));
    } else if (call->argc == 2) {
        reply_bulk(call->reply, call->argv[1]);
    } else {
        buffer_append(&call->reply->bytes, SLICE("+PONG\r\n"));
    }
}

static void cmd_echo(struct call *call)
{
    reply_bulk(call->reply, call->argv[1]);
}

static void cmd_select(struct call *call)
{
    unsigned database;
    int64_t index;
    if (!call_integer_in(call, 1, INT32_MIN, INT32_MAX, NULL, &index) ||
        (index != 0 && !call_is_outside_cluster(call)) || !call_database(call, 1, &database))
        return;
    call->database = database;
    if (call->origin != ORIGIN_SCRIPT)
        call->client->database = database;
    reply_ok(call->reply);
}

static void cmd_auth(struct call *call)
{
    if (call->argc > 3)
        call_fail(call, ERR_SYNTAX);
    else if (call->argc == 2 && call->engine->acl->default_user->no_password)
        call_fail(call, "ERR AUTH <password> called without any password configured for the "
                        "default user. Are you sure your configuration is correct?");
    else if (acl_log_in(call->engine->acl, call, call->argc == 3 ? call->argv[1] : SLICE("default"),
                        call->argv[call->argc - 1]))
        reply_ok(call->reply);
}

struct hello_options {
    int64_t protocol;
    const struct slice *credentials; /* the user and the password, or NULL */
    const struct slice *name;
};

static bool read_hello(struct call *call, struct hello_options *hello)
{
    if (call->argc > 1 && !call_integer_in(call, 1, INT64_MIN, INT64_MAX,
                                           "ERR Protocol version is not an integer or out of range",
                                           &hello->protocol))
        return false;
    if (hello->protocol != 2 && hello->protocol != 3)
        return call_fail(call, "NOPROTO unsupported protocol version");
    for (size_t i = 2; i < call->argc; i++) {
        if (slice_is(call->argv[i], "auth") && i + 2 < call->argc) {
            hello->credentials = &call->argv[i + 1];
            i += 2;
        } else if (slice_is(call->argv[i], "setname") && i + 1 < call->argc) {
            hello->name = &call->argv[++i];
            if (!call_is_client_name(call, *hello->name))
                return false;
        } else {
            reply_errorf(call->reply, "ERR Syntax error in HELLO option '%.*s'",
                         SLICE_FORMAT(call->argv[i]));
            return false;
        }
    }
    return true;
}

static void cmd_hello(struct call *call)
{
    struct reply *reply = call->reply;
    struct hello_options hello = {.protocol = reply->resp3 ? 3 : 2};
    if (!read_hello(call, &hello) ||
        (hello.credentials != NULL &&
         !acl_log_in(call->engine->acl, call, hello.credentials[0], hello.credentials[1])))
        return;
    if (client_needs_auth(call->client)) {
        call_fail(call, "NOAUTH HELLO must be called with the client already authenticated, "
                        "otherwise the HELLO <proto> AUTH <user> <pass> option can be used to "
                        "authenticate the client and select the RESP protocol version at the same "
                        "time");
        return;
    }
    if (hello.name != NULL)
        label_replace(&call->client->name, *hello.name);
    reply->resp3 = hello.protocol == 3;
    const struct admin *admin = call->context;
    const char *zone = admin->config->availability_zone;
    reply_map(reply, zone[0] != '\0' ? 8 : 7);
    field_text(reply, "server", "redis");
    field_text(reply, "version", REDIS_VERSION);
    field_integer(reply, "proto", hello.protocol);
    field_integer(reply, "id", (int64_t)call->client->id);
    field_text(reply, "mode", call_is_in_cluster(call) ? "cluster" : "standalone");
    field_text(reply, "role", call->engine->state.is_replica ? "replica" : "master");
    reply_text(reply, "modules");
    reply_array(reply, 0);
    if (zone[0] != '\0')
        field_text(reply, "availability_zone", zone);
}

static void cmd_reset(struct call *call)
{
    engine_reset_client(call->engine, call->client);
    client_log_out(call->client);
    label_replace(&call->client->name, SLICE(""));
    reply_status(call->reply, "RESET");
}

static void cmd_quit(struct call *call)
{
    reply_ok(call->reply);
    client_close_after_replies(call->client);
}

static const struct command ROWS[] = {
    {"ping", cmd_ping, -1, CMD_FAST | CMD_SUBSCRIBED | CMD_HEALTH_CHECK, .syntax = "[message]",
     .summary = "Answers PONG, or the message."},
    {"echo", cmd_echo, 2, CMD_FAST | CMD_ANY_STATE, .syntax = "message",
     .summary = "Answers with the message."},
    {"select", cmd_select, 2, CMD_FAST | CMD_ANY_STATE, .syntax = "index",
     .summary = "Chooses the connection's database."},
    {"auth", cmd_auth, -2, CMD_GREETING, .syntax = "[username] password", .summary = "Logs in."},
    {"hello", cmd_hello, -1, CMD_GREETING,
     .syntax = "[protover [AUTH username password] [SETNAME clientname]]",
     .summary = "Chooses the protocol, and describes the server."},
    {"reset", cmd_reset, 1, CMD_FAREWELL, .summary = "Makes the connection as good as new."},
    {"quit", cmd_quit, -1, CMD_FAREWELL, .summary = "Closes the connection."},
    {0},
};

const struct command_family connection_commands = {&GROUP_CONNECTION, ROWS};
