/* Commands on a key of any type. */
#include "node/types/call/call.h"
#include "node/types/generic/commands.h"

#define ERR_SAME_KEY "ERR source and destination objects are the same"

static void cmd_del(struct call *call)
{
    int64_t count = 0;
    for (size_t i = 1; i < call->argc; i++) {
        call_look_ahead(call, i, 1);
        struct key_ref ref = call_peek(call, call->argv[i]);
        if (ref.entry != NULL) {
            key_delete(&ref, EVENT_DEL);
            count++;
        }
    }
    reply_integer(call->reply, count);
}

static inline void count_found(struct call *call,
                               struct key_ref (*find)(struct call *, struct slice))
{
    int64_t count = 0;
    for (size_t i = 1; i < call->argc; i++) {
        call_look_ahead(call, i, 1);
        count += find(call, call->argv[i]).entry != NULL;
    }
    reply_integer(call->reply, count);
}

static void cmd_exists(struct call *call)
{
    count_found(call, call_peek);
}

static void cmd_touch(struct call *call)
{
    bool no_touch = call->no_touch;
    call->no_touch = false;
    count_found(call, call_find);
    call->no_touch = no_touch;
}

static void cmd_type(struct call *call)
{
    const struct entry *entry = call_peek(call, call->argv[1]).entry;
    reply_status(call->reply, entry != NULL ? value_ops_of(entry->type)->name : "none");
}

static void rename_key(struct call *call, bool replaces)
{
    struct key_ref source = call_find(call, call->argv[1]);
    if (source.entry == NULL) {
        reply_error(call->reply, ERR_NO_SUCH_KEY);
        return;
    }
    bool renames = !slice_equal(call->argv[1], call->argv[2]);
    if (renames) {
        struct key_ref target = call_peek(call, call->argv[2]);
        renames = replaces || target.entry == NULL;
        if (renames)
            key_rename(&source, &target, EVENT_RENAME_FROM);
    }
    if (replaces)
        reply_ok(call->reply);
    else
        reply_integer(call->reply, renames);
}

static void cmd_rename(struct call *call)
{
    rename_key(call, true);
}

static void cmd_renamenx(struct call *call)
{
    rename_key(call, false);
}

static void cmd_move(struct call *call)
{
    unsigned database;
    if (!call_is_outside_cluster(call) || !call_database(call, 2, &database))
        return;
    if (database == call->database) {
        reply_error(call->reply, ERR_SAME_KEY);
        return;
    }
    struct key_ref source = call_find(call, call->argv[1]);
    bool moves = source.entry != NULL;
    if (moves) {
        struct key_ref target = key_find(call->store, database, call->argv[1]);
        moves = target.entry == NULL;
        if (moves)
            key_rename(&source, &target, EVENT_MOVE_FROM);
    }
    reply_integer(call->reply, moves);
}

static bool read_copy_options(struct call *call, unsigned *database, bool *replaces)
{
    for (size_t i = 3; i < call->argc; i++) {
        if (slice_is(call->argv[i], "replace"))
            *replaces = true;
        else if (!slice_is(call->argv[i], "db") || i + 1 == call->argc)
            return call_fail(call, ERR_SYNTAX);
        else if (!call_database(call, ++i, database))
            return false;
    }
    return *database != call->database || !slice_equal(call->argv[1], call->argv[2]) ||
           call_fail(call, ERR_SAME_KEY);
}

static void cmd_copy(struct call *call)
{
    unsigned database = call->database;
    bool replaces = false;
    if (!read_copy_options(call, &database, &replaces))
        return;
    struct key_ref source = call_find(call, call->argv[1]);
    bool copies = source.entry != NULL;
    if (copies) {
        struct key_ref target = key_find(call->store, database, call->argv[2]);
        copies = replaces || target.entry == NULL;
        if (copies)
            key_copy(&source, &target);
    }
    reply_integer(call->reply, copies);
}

// clang-format off
static const struct command rows[] = {
    {"del", cmd_del, -2, CMD_WRITE | CMD_BRIEF, ALL_KEYS(KEY_REMOVE),
     .syntax = "key [key ...]", .summary = "Deletes keys."},
    {"unlink", cmd_del, -2, CMD_WRITE | CMD_FAST, ALL_KEYS(KEY_REMOVE),
     .syntax = "key [key ...]", .summary = "Deletes keys."},
    {"exists", cmd_exists, -2, CMD_READ | CMD_FAST, ALL_KEYS(KEY_PEEK),
     .syntax = "key [key ...]", .summary = "Counts the keys that exist."},
    {"touch", cmd_touch, -2, CMD_READ | CMD_FAST, ALL_KEYS(KEY_PEEK),
     .syntax = "key [key ...]", .summary = "Marks keys as used."},
    {"type", cmd_type, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK),
     .syntax = "key", .summary = "Returns the type of a key's value."},
    {"rename", cmd_rename, 3, CMD_WRITE | CMD_BRIEF, TWO_KEYS(KEY_TAKE, KEY_OVERWRITE),
     .syntax = "key newkey", .summary = "Renames a key."},
    {"renamenx", cmd_renamenx, 3, CMD_WRITE | CMD_FAST, TWO_KEYS(KEY_TAKE, KEY_CREATE),
     .syntax = "key newkey", .summary = "Renames a key if the new name is free."},
    {"move", cmd_move, 3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key db", .summary = "Moves a key to another database."},
    {"copy", cmd_copy, -3, CMD_WRITE | CMD_GROWS, TWO_KEYS(KEY_READ, KEY_OVERWRITE),
     .syntax = "source destination [DB destination-db] [REPLACE]", .summary = "Copies a key."},
    {0},
};
// clang-format on

const struct command_family key_commands = {&GROUP_KEYSPACE, rows};
