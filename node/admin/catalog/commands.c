#include "node/access/selector.h"
#include "node/admin/catalog/describe.h"
#include "node/admin/common/internal.h"
#include "proto/glob.h"

typedef void describe_fn(struct reply *reply, const struct served_command *command);

static bool is_listed(const struct served_command *command)
{
    return command->parent == NULL && !command_is_removed(command);
}

static size_t top_level_count(const struct command_table *table)
{
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++)
        count += is_listed(&table->commands[i]);
    return count;
}

static void describe_all(struct call *call, enum aggregate kind, describe_fn *describe)
{
    const struct command_table *table = &call->engine->commands;
    reply_aggregate(call->reply, kind, top_level_count(table));
    for (size_t i = 0; i < table->count; i++) {
        if (is_listed(&table->commands[i]))
            describe(call->reply, &table->commands[i]);
    }
}

static void cmd_info(struct call *call)
{
    if (call->argc <= 2) {
        describe_all(call, AGGREGATE_ARRAY, command_reply_info);
        return;
    }
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc && !call->reply->is_cut; i++) {
        const struct served_command *command =
            command_find_full(&call->engine->commands, call->argv[i]);
        if (command != NULL)
            command_reply_info(call->reply, command);
        else
            reply_null(call->reply);
    }
}

static void cmd_docs(struct call *call)
{
    if (call->argc == 2) {
        describe_all(call, AGGREGATE_MAP, command_reply_docs);
        return;
    }
    size_t mark = call->reply->bytes.len;
    size_t count = 0;
    for (size_t i = 2; i < call->argc && !call->reply->is_cut; i++) {
        const struct served_command *command =
            command_find_full(&call->engine->commands, call->argv[i]);
        if (command != NULL) {
            command_reply_docs(call->reply, command);
            count++;
        }
    }
    reply_aggregate_at(call->reply, mark, AGGREGATE_MAP, count);
}

static void cmd_count(struct call *call)
{
    reply_integer(call->reply, (int64_t)top_level_count(&call->engine->commands));
}

static bool passes_filter(const struct call *call, const struct served_command *command)
{
    if (call->argc == 2)
        return true;
    if (slice_is(call->argv[3], "pattern"))
        return glob_match_any_case(call->argv[4], slice_of(command->full_name));
    struct acl_category category;
    return slice_is(call->argv[3], "aclcat") && acl_category_find(call->argv[4], &category) &&
           acl_category_has(&category, command);
}

static void cmd_list(struct call *call)
{
    const struct slice *argv = call->argv;
    if (call->argc != 2 && (call->argc != 5 || !slice_is(argv[2], "filterby") ||
                            !(slice_is(argv[3], "pattern") || slice_is(argv[3], "aclcat") ||
                              slice_is(argv[3], "module")))) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    const struct command_table *table = &call->engine->commands;
    size_t mark = call->reply->bytes.len;
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (!command_is_removed(&table->commands[i]) && passes_filter(call, &table->commands[i])) {
            reply_text(call->reply, table->commands[i].full_name);
            count++;
        }
    }
    reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, count);
}

struct key_listing {
    struct reply *reply;
    const struct slice *argv;
    bool with_flags;
    size_t count;
};

static void list_key(void *context, size_t position, enum key_access access)
{
    struct key_listing *listing = context;
    if (listing->with_flags)
        reply_array(listing->reply, 2);
    reply_bulk(listing->reply, listing->argv[position]);
    if (listing->with_flags)
        command_reply_key_flags(listing->reply, access);
    listing->count++;
}

static bool counts_no_keys(const struct command *row, const struct slice *argv)
{
    for (size_t i = 0; i < COUNT_OF(row->keys); i++)
        if (row->keys[i].first > 0 && row->keys[i].last == 0 &&
            slice_is(argv[row->keys[i].first], "0"))
            return true;
    return false;
}

static bool list_keys(struct call *call, bool with_flags)
{
    struct key_listing listing = {call->reply, call->argv + 2, with_flags, 0};
    size_t argc = call->argc - 2;
    const struct served_command *command =
        command_resolve(&call->engine->commands, listing.argv, argc);
    if (command == NULL)
        return call_fail(call, "ERR Invalid command specified");
    const struct command *row = command->row;
    if ((row->keys[0].first == 0 && row->find_keys == NULL) || command->group == &GROUP_PUBSUB)
        return call_fail(call, "ERR The command has no key arguments");
    if (!command_takes(row, argc))
        return call_fail(call, "ERR Invalid number of arguments specified for command");
    size_t mark = call->reply->bytes.len;
    bool valid = command_each_key(row, listing.argv, argc, list_key, &listing);
    if (command->group != &GROUP_SCRIPTING &&
        (!valid || listing.count == 0 || counts_no_keys(row, listing.argv))) {
        call->reply->bytes.len = mark;
        return call_fail(call, "ERR Invalid arguments specified for command");
    }
    reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, listing.count);
    return true;
}

static void cmd_getkeys(struct call *call)
{
    list_keys(call, false);
}

static void cmd_getkeysandflags(struct call *call)
{
    list_keys(call, true);
}

static const struct command SUBCOMMANDS[] = {
    {"info", cmd_info, -2, CMD_ANY_STATE, .syntax = "[name [name ...]]",
     .summary = "Gives the arity, flags and key positions of commands."},
    {"docs", cmd_docs, -2, CMD_ANY_STATE, .syntax = "[name [name ...]]",
     .summary = "Gives the summary and arguments of commands."},
    {"count", cmd_count, 2, CMD_ANY_STATE, .summary = "Counts the commands."},
    {"list", cmd_list, -2, CMD_ANY_STATE,
     .syntax = "[FILTERBY <MODULE name|ACLCAT category|PATTERN pattern>]",
     .summary = "Gives the names of commands."},
    {"getkeys", cmd_getkeys, -3, CMD_ANY_STATE, .syntax = "command [arg [arg ...]]",
     .summary = "Picks the keys out of a command."},
    {"getkeysandflags", cmd_getkeysandflags, -3, CMD_ANY_STATE, .syntax = "command [arg [arg ...]]",
     .summary = "Picks the keys out of a command, with what it does to each."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"command", cmd_info, -1, CMD_ANY_STATE, .summary = "Describes every command.",
     .subcommands = SUBCOMMANDS},
    {0},
};

const struct command_family command_commands = {&GROUP_CONNECTION, ROWS};
