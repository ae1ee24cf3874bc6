#include "node/persist/redis/replay.h"

#include "node/clients/auth/acl.h"
#include "node/clients/pubsub/commands.h"
#include "node/config/renames.h"
#include "node/scripting/scripting.h"
#include "node/types/call/lookahead.h"
#include "node/types/types.h"
#include "proto/memory.h"
#include "proto/words.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    SHOWN_NAME_BYTES = 32,
    KEPT_BYTES = 1 << 20,
};

struct parsed {
    size_t argc; /* 0 for a line that is no command */
    size_t len;
    struct served_command *command;
};

static void run_select(struct call *call)
{
    unsigned database;
    if (call_database(call, 1, &database)) {
        call->database = database;
        reply_ok(call->reply);
    }
}

/* The node's own SELECT stands with the commands about connections, which are not here. */
static const struct command ROWS[] = {{.name = "select", run_select, 2, CMD_READ}, {0}};
static const struct command_family FAMILY = {&GROUP_CONNECTION, ROWS};

/* Redis has accepted these writes under its own limits. */
static void refresh_config(struct redis_replay *replay)
{
    replay->config = *replay->node_config;
    replay->config.maxmemory.bytes = 0;
    replay->config.proto_max_bulk_len = MAX(replay->config.proto_max_bulk_len, RDB_STRING_LEN_MAX);
}

static void ignore_timing(struct call *call)
{
    (void)call;
}

static void ignore_miss(struct call *call, struct slice key)
{
    (void)call, (void)key;
}

static bool may_read_every_key(const struct call *call)
{
    (void)call;
    return true;
}

/* A script never counts as busy. */
static int64_t read_stopped_clock(struct script_host *host)
{
    (void)host;
    return 0;
}

static bool run_handler(struct call *call)
{
    call->context = call->command->context;
    call->command->row->run(call);
    return false;
}

static void set_up_commands(struct redis_replay *replay, const struct log *log)
{
    replay->call_host = (struct call_host){.config = &replay->config,
                                           .state = &replay->state,
                                           .start_timing = ignore_timing,
                                           .announce_miss = ignore_miss,
                                           .may_read_every_key = may_read_every_key};
    replay->script_host = (struct script_host){.store = replay->store,
                                               .config = &replay->config,
                                               .log = log,
                                               .state = &replay->state,
                                               .heap = replay->clients.heap,
                                               .commands = &replay->table,
                                               .read_clock_us = read_stopped_clock,
                                               .run = run_handler};
    types_add_commands(&replay->table);
    command_table_add(&replay->table, &pubsub_commands, &replay->pubsub);
    command_table_add(&replay->table, &FAMILY, NULL);
    replay->scripting = scripting_create(&replay->script_host);
}

struct redis_replay *redis_replay_create(struct store *store, const struct config *config,
                                         const struct log *log)
{
    struct redis_replay *replay = memory_zeroed(1, sizeof *replay);
    replay->node_config = config;
    refresh_config(replay);
    replay->store = store;
    clients_init(&replay->clients, store, &replay->config, log, &replay->state);
    pubsub_init(&replay->pubsub, &replay->clients);
    replay->acl = acl_create(&replay->clients, &replay->table);
    replay->clients.default_user = replay->acl->default_user;
    client_init(&replay->client, &replay->clients, "", "");
    set_up_commands(replay, log);
    replay->parser.argument_len_max = RDB_STRING_LEN_MAX;
    return replay;
}

void redis_replay_destroy(struct redis_replay *replay)
{
    if (replay == NULL)
        return;
    refresh_config(replay);
    scripting_destroy(replay->scripting);
    client_free(&replay->client);
    acl_destroy(replay->acl);
    clients_free(&replay->clients);
    command_table_free(&replay->table);
    request_parser_free(&replay->parser);
    buffer_free(&replay->problem);
    buffer_free(&replay->commands);
    free(replay);
}

/* Running */

static bool fail(struct redis_replay *replay, struct slice name, struct slice cause)
{
    replay->problem.len = 0;
    buffer_printf(&replay->problem, "lapse cannot run the command ");
    words_quote(&replay->problem, (struct slice){name.data, MIN(name.len, SHOWN_NAME_BYTES)});
    buffer_printf(&replay->problem, ": %.*s", SLICE_FORMAT(cause));
    return false;
}

static bool run(struct redis_replay *replay, struct served_command *command,
                const struct slice *argv, size_t argc)
{
    if (command == NULL)
        return fail(replay, argv[0], SLICE("it has no such command"));
    if (command->row->run == NULL || !command_takes(command->row, argc) ||
        ((command->flags & (CMD_READ | CMD_WRITE | CMD_MAY_REPLICATE)) == 0 &&
         command->group != &GROUP_SCRIPTING))
        return fail(replay, argv[0], SLICE("it is not in a form that Redis writes"));
    struct client *client = &replay->client;
    struct call call = {
        .argv = argv,
        .argc = argc,
        .reply = &client->reply,
        .store = replay->store,
        .database = replay->database,
        .origin = ORIGIN_TRANSACTION, /* so that nothing blocks */
        .is_replayed = true,
        .replays_redis_7 = !replay->is_from_redis_8,
        .client = client,
        .host = &replay->call_host,
        .command = command,
    };
    client->reply.bytes.len = 0;
    run_handler(&call);
    replay->database = call.database;
    struct slice reply = buffer_slice(&client->reply.bytes);
    return reply.len == 0 || reply.data[0] != '-' ||
           fail(replay, argv[0], (struct slice){reply.data + 1, reply.len - 3});
}

/* Redis does not say why a key goes, so its deadline has to. */
static void delete_keys(struct redis_replay *replay, const struct slice *argv, size_t argc)
{
    struct store *store = replay->store;
    for (size_t i = 1; i < argc; i++) {
        struct key_ref ref = key_find_stored(store, replay->database, argv[i]);
        if (ref.entry != NULL)
            key_delete(&ref, store->now_ms > entry_deadline(ref.entry) ? EVENT_EXPIRED : EVENT_DEL);
    }
}

/* True for what no handler is to see: deletions, and what is about the stream itself. */
static bool take_directly(struct redis_replay *replay, const struct slice *argv, size_t argc)
{
    struct slice name = argv[0];
    if (argc > 1 && (slice_is(name, "del") || slice_is(name, "unlink")))
        delete_keys(replay, argv, argc);
    else if (argc > 1 && slice_is(name, "replconf"))
        replay->wants_ack |= slice_is(argv[1], "getack");
    else
        return slice_is(name, "multi") || slice_is(name, "exec") || slice_is(name, "ping");
    return true;
}

/* Looks up the commands from `next` on and prefetches their keys. Returns where it stopped. */
static struct parsed *prepare_window(struct redis_replay *replay, struct parsed *next,
                                     const struct parsed *end, struct slice *argv)
{
    struct lookahead ahead;
    ahead.count = 0;
    for (; next < end && !lookahead_is_full(&ahead); argv += next++->argc) {
        /* Redis passes on a renamed command as its client sent it, and writes the commands that it
         * makes up under their original names. */
        if (next->argc > 0 && replay->config.renames.len > 0)
            argv[0] = config_original_name(&replay->config, argv[0]);
        if (next->argc > 0)
            next->command = command_resolve(&replay->table, argv, next->argc);
        if (next->command != NULL)
            lookahead_add(&ahead, next->command->row, replay->database, argv, next->argc);
    }
    lookahead_prefetch(&ahead, replay->store);
    return next;
}

static bool run_parsed(struct redis_replay *replay, size_t count, struct slice *bytes)
{
    struct parsed *commands = BUFFER_ITEMS(&replay->commands, struct parsed);
    struct slice *argv = BUFFER_ITEMS(&replay->parser.arguments, struct slice);
    const struct parsed *prepared = commands;
    for (size_t i = 0; i < count; i++) {
        size_t argc = commands[i].argc;
        if (&commands[i] == prepared)
            prepared = prepare_window(replay, &commands[i], commands + count, argv);
        if (argc > 0 && !take_directly(replay, argv, argc) &&
            !run(replay, commands[i].command, argv, argc))
            return false;
        argv += argc;
        *bytes = slice_after(*bytes, commands[i].len);
    }
    return true;
}

/* Parsing */

/* Files may have lines of `#TS:` and a time, and streams empty lines. */
static enum request_status skip_line(struct redis_replay *replay, struct slice bytes, size_t *len)
{
    const char *end = memchr(bytes.data, '\n', MIN(bytes.len, REQUEST_LINE_MAX));
    bool is_line = bytes.data[0] == '#' || bytes.data[0] == '\n';
    if (!is_line || (end == NULL && bytes.len >= REQUEST_LINE_MAX)) {
        snprintf(replay->parser.error, sizeof replay->parser.error, "expected '*'");
        return REQUEST_MALFORMED;
    }
    *len = end != NULL ? (size_t)(end - bytes.data) + 1 : 0;
    return end != NULL ? REQUEST_COMPLETE : REQUEST_INCOMPLETE;
}

static enum request_status parse(struct redis_replay *replay, struct slice bytes,
                                 struct parsed *parsed, bool *is_in_transaction)
{
    *parsed = (struct parsed){0};
    if (bytes.len == 0)
        return REQUEST_INCOMPLETE;
    if (bytes.data[0] != '*')
        return skip_line(replay, bytes, &parsed->len);
    const struct buffer *arguments = &replay->parser.arguments;
    size_t first = BUFFER_COUNT(arguments, struct slice);
    enum request_status status =
        request_parse(&replay->parser, &replay->progress, bytes, &parsed->len);
    if (status != REQUEST_COMPLETE)
        return status;
    replay->progress = (struct request_progress){0};
    parsed->argc = BUFFER_COUNT(arguments, struct slice) - first;
    if (parsed->argc == 1 && slice_is(BUFFER_ITEMS(arguments, struct slice)[first],
                                      *is_in_transaction ? "exec" : "multi"))
        *is_in_transaction = !*is_in_transaction;
    return status;
}

/* Goes on through a transaction that is still arriving. False if it still is. */
static bool scan_for_exec(struct redis_replay *replay, struct slice bytes)
{
    enum request_status status = REQUEST_COMPLETE;
    for (bool is_in_transaction = true; is_in_transaction && status == REQUEST_COMPLETE;) {
        struct parsed parsed;
        request_parser_reset(&replay->parser);
        status =
            parse(replay, slice_after(bytes, replay->scanned_len), &parsed, &is_in_transaction);
        replay->scanned_len += status == REQUEST_COMPLETE ? parsed.len : 0;
    }
    if (status != REQUEST_INCOMPLETE)
        redis_replay_drop_rest(replay);
    return status != REQUEST_INCOMPLETE;
}

/* Parses and runs a window of commands, which never ends inside a transaction. */
static enum rdb_status run_window(struct redis_replay *replay, struct slice *bytes)
{
    request_parser_reset(&replay->parser);
    replay->commands.len = 0;
    struct slice rest = *bytes;
    size_t count = 0;
    size_t whole_count = 0;
    bool is_in_transaction = false;
    enum request_status status = REQUEST_COMPLETE;
    while (whole_count < PREFETCH_WINDOW) {
        struct parsed *parsed = BUFFER_PUSH(&replay->commands, struct parsed);
        status = parse(replay, rest, parsed, &is_in_transaction);
        if (status != REQUEST_COMPLETE)
            break;
        rest = slice_after(rest, parsed->len);
        count++;
        whole_count = is_in_transaction ? whole_count : count;
    }
    if (!run_parsed(replay, whole_count, bytes))
        return RDB_BAD;
    replay->scanned_len = bytes->len - rest.len;
    if (status != REQUEST_MALFORMED)
        return status == REQUEST_COMPLETE ? RDB_OK : RDB_INCOMPLETE;
    *bytes = rest;
    replay->problem.len = 0;
    buffer_printf(&replay->problem, "a command is damaged: %s", replay->parser.error);
    return RDB_BAD;
}

enum rdb_status redis_replay_run(struct redis_replay *replay, struct slice *bytes)
{
    if (replay->scanned_len > 0 && !scan_for_exec(replay, *bytes))
        return RDB_INCOMPLETE;
    refresh_config(replay);
    struct store *store = replay->store;
    enum expiry_rule rule = store->expiry_rule;
    struct store_stats stats = store->stats;
    store->expiry_rule = EXPIRY_SERVE;
    enum rdb_status status = RDB_OK;
    while (status == RDB_OK && bytes->len > 0)
        status = run_window(replay, bytes);
    store->expiry_rule = rule;
    store->stats = stats;
    if (replay->commands.capacity > KEPT_BYTES)
        buffer_free(&replay->commands);
    if (replay->client.reply.bytes.capacity > KEPT_BYTES)
        buffer_free(&replay->client.reply.bytes);
    return status == RDB_INCOMPLETE && bytes->len == 0 ? RDB_OK : status;
}

void redis_replay_drop_rest(struct redis_replay *replay)
{
    replay->scanned_len = 0;
    replay->progress = (struct request_progress){0};
}
