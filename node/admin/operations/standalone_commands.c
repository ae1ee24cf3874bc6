/* READONLY and READWRITE, and MODULE. There are no modules, but clients probe for them. */
#include "node/admin/common/internal.h"

#define NO_MODULES_SUMMARY "Fails, since there are no modules."

static void cmd_readonly(struct call *call)
{
    call->client->reads_from_replica = true;
    reply_ok(call->reply);
}

static void cmd_readwrite(struct call *call)
{
    call->client->reads_from_replica = false;
    reply_ok(call->reply);
}

static void refuse_module(struct call *call)
{
    call_fail(call, "ERR MODULE command not allowed. This server cannot load modules.");
}

static void cmd_module_list(struct call *call)
{
    reply_array(call->reply, 0);
}

static const struct command MODULE_SUBCOMMANDS[] = {
    {"list", cmd_module_list, 2, CMD_ADMIN | CMD_NO_SCRIPT, .summary = "Gives an empty list."},
    {"load", refuse_module, -3, CMD_ADMIN | CMD_NO_SCRIPT, .summary = NO_MODULES_SUMMARY},
    {"loadex", refuse_module, -3, CMD_ADMIN | CMD_NO_SCRIPT, .summary = NO_MODULES_SUMMARY},
    {"unload", refuse_module, 3, CMD_ADMIN | CMD_NO_SCRIPT, .summary = NO_MODULES_SUMMARY},
    HELP_ROW,
    {0},
};

static const struct command SERVER_ROWS[] = {
    {"module", NULL, -2, .summary = "Shows that there are no modules.",
     .subcommands = MODULE_SUBCOMMANDS},
    {0},
};

static const struct command CONNECTION_ROWS[] = {
    {"readonly", cmd_readonly, 1, CMD_ANY_STATE | CMD_FAST,
     .summary = "Reads from a replica that would redirect the connection."},
    {"readwrite", cmd_readwrite, 1, CMD_ANY_STATE | CMD_FAST, .summary = "Undoes READONLY."},
    {0},
};

const struct command_family standalone_commands = {&GROUP_SERVER, SERVER_ROWS};
const struct command_family redirection_commands = {&GROUP_CONNECTION, CONNECTION_ROWS};
