#include "node/engine/forwarding/outbox.h"

#include "node/clients/auth/acl.h"
#include "node/clients/client/budget.h"
#include "node/clients/client/output.h"
#include "node/clients/keys/transaction.h"
#include "node/engine/commands/dispatch.h"
#include "node/engine/commands/forwardable.h"
#include "node/scripting/scripting.h"
#include "proto/memory.h"
#include "proto/request.h"

#include <sys/param.h>

enum {
    KEPT_BYTES = 4096,
    /* Nothing slows the replies of a burst down, so it is as long as the last one's replies allow.
     */
    BURST_REPLY_BYTES = 16 << 20,
    BURST_MIN = 32,
    BURST_MAX = 4096,
};

enum item_kind {
    ITEM_PLAIN,
    ITEM_WATCH,
    ITEM_TRANSACTION
};

struct item {
    enum item_kind kind;
    size_t request_count; /* the client gets only the last one's reply */
    size_t end;           /* in the requests */
};

struct outbox *outbox_of(struct client *client)
{
    if (client->outbox == NULL) {
        client->outbox = memory_allocate(sizeof *client->outbox);
        *client->outbox = (struct outbox){.client = client, .burst_max = BURST_MIN};
    }
    return client->outbox;
}

void outbox_free(struct outbox *outbox)
{
    outbox->client->outbox = NULL;
    buffer_free(&outbox->requests);
    buffer_free(&outbox->items);
    free(outbox);
}

size_t outbox_count(const struct outbox *outbox)
{
    return BUFFER_COUNT(&outbox->items, struct item) - outbox->answered_count;
}

static const struct item *next_item(const struct outbox *outbox)
{
    return BUFFER_ITEMS(&outbox->items, struct item) + outbox->answered_count;
}

/* Adding */

/* The primary may not have the script, so EVALSHA goes as EVAL, if the user may run that. */
static bool encode_with_source(struct reply *out, const struct call *call)
{
    const struct slice *source = scripting_source_of(call->engine->scripting, call->argv[1]);
    const struct served_command *eval =
        command_find_original(&call->engine->commands, SLICE("eval"));
    if (source == NULL || command_is_removed(eval) ||
        acl_check(call->client->user, eval, call->database, call->argv, call->argc).reason ==
            DENIED_COMMAND)
        return false;
    reply_array(out, call->argc);
    reply_text(out, eval->name_in_use);
    reply_bulk(out, *source);
    for (size_t i = 2; i < call->argc; i++)
        reply_bulk(out, call->argv[i]);
    return true;
}

static void encode(struct reply *out, const struct call *call)
{
    const struct served_command *command = call->command;
    if (command->group == &GROUP_SCRIPTING) {
        if (command_is(command, "evalsha") && encode_with_source(out, call))
            return;
        if (command_is(command, "eval") || command_is(command, "eval_ro"))
            scripting_remember(call->engine->scripting, call, call->argv[1]);
        else if (command_is(command, "script|load"))
            scripting_remember(call->engine->scripting, call, call->argv[2]);
    }
    reply_bulks(out, call->argv, call->argc);
}

/* Leaves the watched keys, which count until the reply comes. */
static void close_transaction(struct transaction *transaction)
{
    transaction->open = transaction->refused = false;
    queue_clear(&transaction->queue);
}

/* All that comes before EXEC. Returns how many requests that is. */
static size_t encode_transaction(struct reply *out, const struct call *exec)
{
    struct transaction *transaction = &exec->client->transaction;
    size_t count = queue_count(&transaction->queue);
    const struct queued_command *queued =
        BUFFER_ITEMS(&transaction->queue.commands, struct queued_command);
    reply_array(out, 1);
    reply_text(out, command_find_original(&exec->engine->commands, SLICE("multi"))->name_in_use);
    struct call call = *exec;
    for (size_t i = 0; i < count; i++) {
        call.argv = i == 0 ? queue_arguments(&transaction->queue) : call.argv + call.argc;
        call.argc = queued[i].argc;
        call.command = queued[i].command;
        encode(out, &call);
    }
    close_transaction(transaction);
    return 1 + count;
}

void outbox_add(struct outbox *outbox, struct call *call)
{
    struct client *client = outbox->client;
    struct reply out = {.bytes = outbox->requests};
    struct item item = {ITEM_PLAIN, .request_count = 1};
    if (call->command->group == &GROUP_TRANSACTION)
        item.kind = client->transaction.open ? ITEM_TRANSACTION : ITEM_WATCH;
    if (item.kind == ITEM_TRANSACTION)
        item.request_count += encode_transaction(&out, call);
    encode(&out, call);
    bool has_grown = out.bytes.capacity > outbox->requests.capacity;
    outbox->requests = out.bytes;
    client->forwarded_len = item.end = out.bytes.len;
    *BUFFER_PUSH(&outbox->items, struct item) = item;

    /* Nothing follows a command that may wait, and the end of the client's input cancels it. */
    bool may_wait =
        (call->command->flags & CMD_BLOCKING) != 0 ||
        (call->command->group == &GROUP_KEYSPACE && command_is(call->command, "migrate"));
    client->state = may_wait ? CLIENT_WAITING : CLIENT_FORWARDING;
    client->burst_is_open = outbox_count(outbox) < outbox->burst_max;
    if (has_grown)
        client_budget_note_growth(client);
}

/* Keys that were watched here, while this node was the primary, mean nothing to the next. */
struct record outbox_record(const struct outbox *outbox)
{
    const struct client *client = outbox->client;
    const struct transaction *transaction = &client->transaction;
    bool is_broken = transaction->watch_broken || transaction->watched.count > 0;
    return (struct record){
        .kind = RECORD_REQUESTS,
        .session = outbox->session,
        .flags = (client->reply.resp3 ? RECORD_RESP3 : 0) |
                 (client->no_touch ? RECORD_NO_TOUCH : 0) |
                 (transaction->watches_elsewhere ? RECORD_WATCHES : 0) |
                 (is_broken ? RECORD_WATCH_BROKEN : 0),
        .database = client->database,
        .body = slice_after(buffer_slice(&outbox->requests), outbox->answered_len),
    };
}

/* Answering */

void outbox_clear(struct outbox *outbox)
{
    struct client *client = outbox->client;
    size_t fitting_count = BURST_REPLY_BYTES * outbox->answered_count / MAX(outbox->reply_len, 1);
    outbox->burst_max =
        MAX(MIN(MIN(fitting_count, 8 * outbox->answered_count), BURST_MAX), BURST_MIN);
    outbox->reply_len = 0;
    outbox->requests.len = outbox->items.len = 0;
    outbox->answered_count = outbox->answered_len = outbox->skipped_count = 0;
    if (outbox->requests.capacity > KEPT_BYTES) {
        buffer_free(&outbox->requests);
        buffer_free(&outbox->items);
    }
    client->forwarded_len = 0;
    client->burst_is_open = false;
    client->active_at_us = client->clients->state->now_us;
    if (client->state == CLIENT_FORWARDING ||
        (client->state == CLIENT_WAITING && client->wait == NULL))
        client->state = CLIENT_READY;
    client_replied(client);
    client_throttle_if_behind(client);
}

static void pass_item(struct outbox *outbox)
{
    outbox->answered_len = next_item(outbox)->end;
    outbox->answered_count++;
    outbox->skipped_count = 0;
}

/* Its reply is in the client's output, from mark on. */
static void finish_item(struct outbox *outbox, size_t mark)
{
    struct client *client = outbox->client;
    enum item_kind kind = next_item(outbox)->kind;
    bool is_error = client->reply.bytes.data[mark] == '-';
    if (is_error)
        clients_count_error(client->clients, slice_after(buffer_slice(&client->reply.bytes), mark));
    if (kind == ITEM_TRANSACTION)
        transaction_unwatch(client);
    else if (kind == ITEM_WATCH && !is_error)
        client->transaction.watches_elsewhere = true;
    if (client->reply_mode != REPLY_ON)
        client_mute_reply(client, mark);
    pass_item(outbox);
}

bool outbox_answer(struct outbox *outbox, const struct record *record)
{
    struct client *client = outbox->client;
    client_limit_reply(client);
    outbox->reply_len += record->body.len;
    for (struct slice rest = record->body; rest.len > 0;) {
        struct slice reply = {rest.data, record_reply_len(rest)};
        if (reply.len == 0 || outbox_count(outbox) == 0)
            return false;
        rest = slice_after(rest, reply.len);
        if (++outbox->skipped_count < next_item(outbox)->request_count)
            continue;
        if (next_item(outbox)->kind == ITEM_TRANSACTION)
            client->database = record->database;
        size_t mark = client->reply.bytes.len;
        buffer_append(&client->reply.bytes, reply);
        finish_item(outbox, mark);
    }
    if (outbox_count(outbox) == 0)
        outbox_clear(outbox);
    else
        client_replied(client);
    return true;
}

void outbox_fail(struct outbox *outbox, const char *error)
{
    struct client *client = outbox->client;
    while (outbox_count(outbox) > 0) {
        size_t mark = client->reply.bytes.len;
        client->transaction.watch_broken |= next_item(outbox)->kind == ITEM_WATCH;
        reply_error(&client->reply, error);
        finish_item(outbox, mark);
    }
    outbox_clear(outbox);
}

void outbox_lose_session(struct outbox *outbox)
{
    struct transaction *transaction = &outbox->client->transaction;
    transaction->watch_broken |= transaction->watches_elsewhere;
    transaction->watches_elsewhere = false;
    outbox->has_session = outbox->is_recalled = false;
    outbox->skipped_count = 0;
}

/* Running here */

/* False if it has to wait, which leaves no trace. */
static bool run_item(struct outbox *outbox, struct engine *engine, struct request_parser *parser)
{
    struct client *client = outbox->client;
    enum reply_mode reply_mode = client->reply_mode;
    struct slice rest = outbox_record(outbox).body;
    bool has_run = true;
    for (size_t left = next_item(outbox)->request_count; left > 0 && has_run; left--) {
        size_t len = 0;
        request_parser_reset(parser);
        request_parse(parser, &(struct request_progress){0}, rest, &len);
        rest = slice_after(rest, len);
        client->reply_mode = left > 1 ? REPLY_OFF : reply_mode;
        if (client->state == CLIENT_THROTTLED)
            client->state = CLIENT_READY;
        has_run = dispatch_one(engine, client, BUFFER_ITEMS(&parser->arguments, struct slice),
                               BUFFER_COUNT(&parser->arguments, struct slice));
        /* Its bytes were counted when they came. */
        client->consumed_before_len -= has_run;
        /* Without MULTI, the commands would run one by one. */
        if (left > 1 && has_run && !client->transaction.open) {
            transaction_begin(client);
            client->transaction.refused = true;
        }
    }
    if (!has_run) {
        client->reply_mode = reply_mode;
        close_transaction(&client->transaction);
        client_unpark(client);
    }
    return has_run;
}

void outbox_run_here(struct outbox *outbox, struct engine *engine)
{
    struct client *client = outbox->client;
    struct request_parser parser = {.argument_len_max = SIZE_MAX / 2};
    enum client_state state = client->state;
    client->state = CLIENT_READY;
    client->burst_is_open = false;
    client_limit_reply(client);
    engine_read_time(engine);
    while (outbox_count(outbox) > 0 && run_item(outbox, engine, &parser))
        pass_item(outbox);
    request_parser_free(&parser);
    if (outbox_count(outbox) == 0 || client->state != CLIENT_READY)
        outbox_clear(outbox);
    else
        client->state = state;
}
