#include "node/server/peers/migrate.h"

#include "node/clients/keys/blocking.h"
#include "node/clients/keys/key_locks.h"
#include "node/engine/commands/dispatch.h"
#include "node/server/peers/remote_call.h"
#include "node/store/keyspace/date.h"
#include "node/types/rdb/dump.h"
#include "proto/memory.h"

#include <sys/param.h>

enum {
    KEY_AT = 3,
    OPTIONS_AT = 6,
    DEFAULT_TIMEOUT_MS = 1000,
};

struct migrator {
    struct server *server;
    struct connection_pool *pool;
    struct key_locks *key_locks;
    struct migration *finished; /* while its command runs again */
};

struct options {
    bool copies;
    bool replaces;
    size_t credentials_at;
    size_t credential_count;
    size_t keys_at;
    size_t key_count;
    int64_t port;
    int64_t database;
    int64_t timeout_ms;
};

struct migration {
    struct migrator *migrator;
    struct served_command *command;
    struct remote_call remote;
    struct wait wait;
    struct key_lock key_lock;
    uint64_t generation;
    bool copies;
    struct buffer texts; /* the host, and the keys' names */
};

/* Arguments */

static size_t credentials_after(struct slice word)
{
    return slice_is(word, "auth") ? 1 : slice_is(word, "auth2") ? 2 : 0;
}

static void find_keys(const struct slice *argv, size_t argc, key_argument_fn *visit, void *context)
{
    /* The run that ends a migration has no arguments. */
    if (argc < OPTIONS_AT)
        return;
    size_t at = OPTIONS_AT;
    while (at < argc && !slice_is(argv[at], "keys"))
        at += 1 + credentials_after(argv[at]);
    if (at >= argc)
        visit(context, KEY_AT, KEY_TAKE);
    while (++at < argc)
        visit(context, at, KEY_TAKE);
}

static bool read_options(struct call *call, struct options *options)
{
    *options = (struct options){.keys_at = KEY_AT, .key_count = 1};
    for (size_t i = OPTIONS_AT; i < call->argc && options->keys_at == KEY_AT; i++) {
        struct slice word = call->argv[i];
        size_t credential_count = credentials_after(word);
        if (slice_is(word, "copy")) {
            options->copies = true;
        } else if (slice_is(word, "replace")) {
            options->replaces = true;
        } else if (credential_count > 0 && i + credential_count < call->argc) {
            options->credentials_at = i + 1;
            options->credential_count = credential_count;
            i += credential_count;
        } else if (!slice_is(word, "keys")) {
            return call_fail(call, ERR_SYNTAX);
        } else if (call->argv[KEY_AT].len > 0) {
            return call_fail(call, "ERR When using MIGRATE KEYS option, the key argument must be "
                                   "set to the empty string");
        } else {
            options->keys_at = i + 1;
            options->key_count = call->argc - options->keys_at;
        }
    }
    return call_integer(call, 5, &options->timeout_ms) &&
           call_integer(call, 4, &options->database) &&
           call_integer_in(call, 2, 0, UINT16_MAX, "ERR Invalid port", &options->port);
}

/* Sending */

static void write_setup(const struct call *call, const struct options *options,
                        struct pipeline *setup)
{
    struct reply out = {0};
    if (options->credential_count > 0) {
        reply_array(&out, 1 + options->credential_count);
        reply_text(&out, "AUTH");
        for (size_t i = 0; i < options->credential_count; i++)
            reply_bulk(&out, call->argv[options->credentials_at + i]);
    }
    reply_bulks(&out, (struct slice[]){SLICE("SELECT"), call->argv[4]}, 2);
    *setup = (struct pipeline){out.bytes, 1U + (options->credential_count > 0)};
}

/* With the time that is left, since the two clocks may differ. */
static void write_restore(struct reply *out, const struct key_ref *ref, bool replaces)
{
    int64_t date_ms = date_from_time(ref->store, entry_deadline(ref->entry));
    reply_array(out, 4U + replaces);
    reply_text(out, "RESTORE");
    reply_bulk(out, ref->key);
    reply_bulk_integer(out, date_ms == NO_DEADLINE ? 0 : MAX(date_ms - date_now(ref->store), 1));
    size_t mark = out->bytes.len;
    rdb_dump_payload(&out->bytes, ref->store, ref->entry, key_hiding_time(ref->store));
    reply_bulk_at(out, mark);
    if (replaces)
        reply_text(out, "REPLACE");
}

/* Keeps each key that exists, once. */
static void pack_keys(struct call *call, const struct options *options, struct migration *migration)
{
    struct key_lock *key_lock = &migration->key_lock;
    struct locked_key *keys = key_lock->keys = memory_zeroed(options->key_count + 1, sizeof *keys);
    size_t texts_len = call->argv[1].len + 1;
    for (size_t i = 0; i < options->key_count; i++) {
        keys[i].name = call->argv[options->keys_at + i];
        texts_len += keys[i].name.len;
    }
    qsort(keys, options->key_count, sizeof *keys, locked_key_compare);
    char *texts = buffer_extend(&migration->texts, texts_len);
    migration->remote.host = texts;
    texts = slice_copy_to(texts, call->argv[1]);
    *texts++ = '\0';

    struct reply out = {0};
    size_t count = 0;
    for (size_t i = 0; i < options->key_count; i++) {
        struct key_ref ref = call_find(call, keys[i].name);
        if (ref.entry == NULL || (count > 0 && slice_equal(keys[count - 1].name, ref.key)))
            continue;
        write_restore(&out, &ref, options->replaces);
        keys[count++].name = (struct slice){texts, ref.key.len};
        texts = slice_copy_to(texts, ref.key);
    }
    key_lock->key_count = count;
    migration->remote.commands = (struct pipeline){out.bytes, count};
}

static void migration_destroy(struct migration *migration)
{
    remote_call_free(&migration->remote);
    buffer_free(&migration->texts);
    free(migration->key_lock.keys);
    free(migration);
}

/* Finishing */

static struct slice take_line(struct slice *lines)
{
    const char *end = memmem(lines->data, lines->len, "\r\n", 2);
    struct slice line = {lines->data, (size_t)(end - lines->data)};
    *lines = slice_after(*lines, line.len + 2);
    return line;
}

/* False if the key has to stay. */
static bool delete_moved(const struct call *call, const struct migration *migration,
                         const struct locked_key *key)
{
    struct key_ref ref = key_find(call->store, migration->key_lock.database, key->name);
    if (ref.entry == NULL)
        return true;
    if (key->has_changed || call->store->generation != migration->generation)
        return false;
    key_delete(&ref, EVENT_DEL);
    return true;
}

static void delete_and_reply(struct call *call, const struct migration *migration)
{
    const struct remote_call *remote = &migration->remote;
    struct slice lines = buffer_slice(&remote->replies);
    struct slice error = SLICE("");
    bool are_all_gone = true;
    for (size_t i = 0; lines.len > 0; i++) {
        struct slice line = take_line(&lines);
        if (line.data[0] == '-' && error.len == 0)
            error = line;
        else if (line.data[0] == '+' && !remote->is_refused && !migration->copies)
            are_all_gone &= delete_moved(call, migration, &migration->key_lock.keys[i]);
    }
    if (error.len > 0)
        reply_errorf(call->reply, "ERR Target instance replied with error: %.*s",
                     SLICE_FORMAT(slice_after(error, 1)));
    else if (remote->failed_step != NULL)
        reply_errorf(call->reply, "IOERR error or timeout %s target instance: %s",
                     remote->failed_step, remote->cause);
    else if (!are_all_gone)
        call_fail(call,
                  "ERR The target has the keys, but some stay here too: they changed on the way");
    else
        reply_ok(call->reply);
}

static void end_migration(struct migration *migration)
{
    key_locks_remove(migration->migrator->key_locks, &migration->key_lock);
    migration_destroy(migration);
}

/* The deletions run as the client's command, so that they wait while writes do, and its reply
 * waits for replicas and disks. */
static void finish_migration(struct migration *migration)
{
    struct migrator *migrator = migration->migrator;
    struct client *client = migration->wait.client;
    engine_read_time(migrator->server->engine);
    migrator->finished = migration;
    bool has_replied =
        dispatch_again(migrator->server->engine, client, migration->command, &SLICE("migrate"), 1);
    migrator->finished = NULL;
    if (!has_replied)
        return;
    wait_end(client);
    end_migration(migration);
    dispatch_blocked(migrator->server->engine);
}

static struct migration *migration_of(struct key_lock *key_lock)
{
    return CONTAINER_OF(key_lock, struct migration, key_lock);
}

void migrator_finish_arrived(struct migrator *migrator)
{
    for (struct key_lock *each = TAILQ_FIRST(&migrator->key_locks->list), *next; each != NULL;
         each = next) {
        next = TAILQ_NEXT(each, link);
        if (remote_call_is_over(&migration_of(each)->remote))
            finish_migration(migration_of(each));
    }
}

bool migrator_has_work(const struct migrator *migrator)
{
    const struct node_state *state = &migrator->server->engine->state;
    struct key_lock *each;
    TAILQ_FOREACH (each, &migrator->key_locks->list, link) {
        if (remote_call_is_over(&migration_of(each)->remote))
            return state->may_write && !state->disk_is_behind;
    }
    return false;
}

static void on_cancel(struct wait *wait, struct client *client)
{
    (void)client;
    end_migration(CONTAINER_OF(wait, struct migration, wait));
}

static void run_migrate(struct call *call)
{
    struct migrator *migrator = call->context;
    struct options options;
    if (migrator->finished != NULL) {
        delete_and_reply(call, migrator->finished);
        return;
    }
    if (!read_options(call, &options))
        return;
    struct migration *migration = memory_allocate(sizeof *migration);
    *migration = (struct migration){
        .migrator = migrator,
        .command = call->command,
        .remote.port = (int)options.port,
        .remote.timeout_ms = options.timeout_ms > 0 ? options.timeout_ms : DEFAULT_TIMEOUT_MS,
        .wait.on_cancel = on_cancel,
        .key_lock.database = call->database,
        .generation = call->store->generation,
        .copies = options.copies,
    };
    write_setup(call, &options, &migration->remote.setup);
    pack_keys(call, &options, migration);
    if (migration->key_lock.key_count == 0) {
        reply_status(call->reply, "NOKEY");
        migration_destroy(migration);
    } else if (!call_may_wait(call)) {
        remote_call_run(migrator->pool, &migration->remote);
        delete_and_reply(call, migration);
        migration_destroy(migration);
    } else {
        key_locks_add(migrator->key_locks, &migration->key_lock);
        engine_refresh(call->engine);
        wait_begin(call->client, &migration->wait, NO_TIMEOUT);
        remote_call_start(migrator->pool, &migration->remote);
    }
}

// clang-format off
static const struct command ROWS[] = {
    {"migrate", run_migrate, -6, CMD_WRITE | CMD_DANGEROUS, .find_keys = find_keys,
     .syntax = "host port key destination-db timeout [COPY] [REPLACE] "
               "[AUTH password|AUTH2 username password] [KEYS key [key ...]]",
     .summary = "Moves keys to another server."},
    {0},
};
// clang-format on

struct migrator *migrator_create(struct server *server)
{
    static const struct command_family family = {&GROUP_KEYSPACE, ROWS};
    struct migrator *migrator = memory_allocate(sizeof *migrator);
    *migrator = (struct migrator){.server = server, .pool = connection_pool_create(server)};
    migrator->key_locks = &server->engine->key_locks;
    command_table_add(&server->engine->commands, &family, migrator);
    return migrator;
}

void migrator_destroy(struct migrator *migrator)
{
    while (!TAILQ_EMPTY(&migrator->key_locks->list))
        wait_cancel(migration_of(TAILQ_FIRST(&migrator->key_locks->list))->wait.client);
    connection_pool_destroy(migrator->pool);
    free(migrator);
}
