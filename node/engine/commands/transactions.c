#include "node/engine/commands/transactions.h"

#include "node/clients/keys/transaction.h"
#include "node/engine/commands/dispatch.h"

static void cmd_multi(struct call *call)
{
    if (call->client->transaction.open) {
        reply_error(call->reply, "ERR MULTI calls can not be nested");
        return;
    }
    transaction_begin(call->client);
    reply_ok(call->reply);
}

static void cmd_discard(struct call *call)
{
    if (!call->client->transaction.open) {
        reply_error(call->reply, "ERR DISCARD without MULTI");
        return;
    }
    transaction_end(call->client);
    reply_ok(call->reply);
}

static void cmd_exec(struct call *call)
{
    struct client *client = call->client;
    if (!client->transaction.open) {
        reply_error(call->reply, "ERR EXEC without MULTI");
        return;
    }
    if (client->transaction.refused) {
        reply_error(call->reply, "EXECABORT Transaction discarded because of previous errors.");
    } else if (!transaction_watches_hold(client)) {
        reply_null_array(call->reply);
    } else {
        transaction_unwatch(client);
        reply_array(call->reply, queue_count(&client->transaction.queue));
        dispatch_queue(call, &client->transaction.queue);
    }
    transaction_end(client);
}

static void cmd_watch(struct call *call)
{
    if (call->client->transaction.open) {
        reply_error(call->reply, "ERR WATCH inside MULTI is not allowed");
        return;
    }
    for (size_t i = 1; i < call->argc; i++)
        transaction_watch(&call->engine->watched_keys, call->client, call->database, call->argv[i]);
    reply_ok(call->reply);
}

static void cmd_unwatch(struct call *call)
{
    transaction_unwatch(call->client);
    reply_ok(call->reply);
}

#define ANY_TIME (CMD_NO_SCRIPT | CMD_LOADING | CMD_STALE)
#define BOOKKEEPING (ANY_TIME | CMD_FAST | CMD_BUSY)

// clang-format off
static const struct command rows[] = {
    {"multi", cmd_multi, 1, BOOKKEEPING | CMD_NOT_QUEUED, .summary = "Starts a transaction."},
    {"exec", cmd_exec, 1, ANY_TIME | CMD_NOT_QUEUED | CMD_SKIP_SLOWLOG,
     .summary = "Runs the queued commands as one."},
    {"discard", cmd_discard, 1, BOOKKEEPING | CMD_NOT_QUEUED, .summary = "Drops a transaction."},
    {"watch", cmd_watch, -2, BOOKKEEPING | CMD_NOT_QUEUED | CMD_MAY_READ, ALL_KEYS(KEY_PEEK),
     .syntax = "key [key ...]", .summary = "Makes the next EXEC fail if one of the keys changes."},
    {"unwatch", cmd_unwatch, 1, BOOKKEEPING, .summary = "Forgets the watched keys."},
    {0},
};
// clang-format on

const struct command_family transaction_commands = {&GROUP_TRANSACTION, rows};
