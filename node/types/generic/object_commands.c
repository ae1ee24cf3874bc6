/* OBJECT: how a key is stored and used. */
#include "node/store/keyspace/usage.h"
#include "node/types/call/call.h"
#include "node/types/call/help.h"
#include "node/types/generic/commands.h"

#define ADVICE                                                                       \
    " Please note that when switching between policies at runtime LRU and LFU data " \
    "will take some time to adjust."

static const struct entry *find_or_reply_null(struct call *call)
{
    const struct entry *entry = call_peek(call, call->argv[2]).entry;
    if (entry == NULL)
        reply_null(call->reply);
    return entry;
}

static void cmd_encoding(struct call *call)
{
    const struct entry *entry = find_or_reply_null(call);
    if (entry != NULL)
        reply_text(call->reply, value_ops_of(entry->type)->encoding(entry));
}

static void cmd_refcount(struct call *call)
{
    if (find_or_reply_null(call) != NULL)
        reply_integer(call->reply, 1);
}

static void cmd_idletime(struct call *call)
{
    const struct entry *entry = find_or_reply_null(call);
    if (entry == NULL)
        return;
    if (call->store->usage->is_counting)
        call_fail(call, "ERR An LFU maxmemory policy is selected, idle time not tracked." ADVICE);
    else
        reply_integer(call->reply, usage_idle_seconds(call->store, entry));
}

static void cmd_freq(struct call *call)
{
    const struct entry *entry = find_or_reply_null(call);
    if (entry == NULL)
        return;
    if (call->store->usage->is_counting)
        reply_integer(call->reply, usage_frequency(call->store, entry));
    else
        call_fail(call, "ERR An LFU maxmemory policy is not selected, access frequency not "
                        "tracked." ADVICE);
}

// clang-format off
static const struct command subcommands[] = {
    {"encoding", cmd_encoding, 3, CMD_READ, {{2, 2, 1, KEY_PEEK}},
     .syntax = "key", .summary = "Names the form in which a value is stored."},
    {"refcount", cmd_refcount, 3, CMD_READ, {{2, 2, 1, KEY_PEEK}},
     .syntax = "key", .summary = "Returns 1, as values are never shared."},
    {"idletime", cmd_idletime, 3, CMD_READ, {{2, 2, 1, KEY_PEEK}},
     .syntax = "key", .summary = "Returns the seconds since a key was last used."},
    {"freq", cmd_freq, 3, CMD_READ, {{2, 2, 1, KEY_PEEK}},
     .syntax = "key", .summary = "Returns how much a key is used, under an LFU policy."},
    HELP_ROW,
    {0},
};

static const struct command rows[] = {
    {"object", NULL, -2, .summary = "Shows how a key is stored.", .subcommands = subcommands},
    {0},
};
// clang-format on

const struct command_family object_commands = {&GROUP_KEYSPACE, rows};
