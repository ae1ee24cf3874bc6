#include "node/access/selector.h"
#include "node/admin/common/internal.h"
#include "node/admin/common/random_hex.h"
#include "node/admin/settings/acl_file.h"
#include "node/clients/auth/acl_log.h"
#include "proto/field.h"

enum {
    DEFAULT_LOG_ENTRIES = 10,
    DEFAULT_PASSWORD_BITS = 256,
    PASSWORD_BITS_MAX = 4096,
};

static void reply_and_free(struct reply *reply, struct buffer *text)
{
    reply_bulk(reply, buffer_slice(text));
    buffer_free(text);
}

static void cmd_setuser(struct call *call)
{
    struct acl *acl = call->engine->acl;
    const char *refusal = acl_refuse_name(call->argv[2]);
    if (refusal != NULL) {
        reply_errorf(call->reply, "ERR %s", refusal);
        return;
    }
    struct acl_vocabulary vocabulary = acl_vocabulary(acl);
    const struct acl_user *known = acl_find_user(acl, call->argv[2]);
    struct acl_user *user =
        known != NULL ? acl_user_copy(known) : acl_user_create(call->argv[2], &vocabulary);
    struct buffer error = {0};
    bool valid = acl_user_apply(user, &vocabulary, call->argv + 3, call->argc - 3, &error);
    if (valid)
        acl_put_user(acl, user);
    else
        acl_user_destroy(user);
    reply_outcome(call->reply, valid, &error);
}

static void cmd_deluser(struct call *call)
{
    struct acl *acl = call->engine->acl;
    for (size_t i = 2; i < call->argc; i++) {
        if (acl_find_user(acl, call->argv[i]) == acl->default_user) {
            call_fail(call, "ERR The 'default' user cannot be removed");
            return;
        }
    }
    int64_t count = 0;
    for (size_t i = 2; i < call->argc; i++) {
        struct acl_user *user = acl_find_user(acl, call->argv[i]);
        if (user != NULL) {
            acl_delete_user(acl, user);
            count++;
        }
    }
    reply_integer(call->reply, count);
}

static size_t selector_field_count(const struct acl_selector *selector)
{
    return selector->all_databases ? 3 : 4;
}

static void reply_selector_fields(struct reply *reply, const struct acl_selector *selector)
{
    struct buffer text = {0};
    reply_text(reply, "commands");
    acl_describe_commands(selector, &text);
    reply_and_free(reply, &text);
    reply_text(reply, "keys");
    acl_describe_keys(selector, &text);
    reply_and_free(reply, &text);
    reply_text(reply, "channels");
    acl_describe_channels(selector, &text);
    reply_and_free(reply, &text);
    if (selector->all_databases)
        return;
    reply_text(reply, "databases");
    acl_describe_databases(selector, &text);
    reply_and_free(reply, &text);
}

static void cmd_getuser(struct call *call)
{
    struct reply *reply = call->reply;
    const struct acl_user *user = acl_find_user(call->engine->acl, call->argv[2]);
    if (user == NULL) {
        reply_null(reply);
        return;
    }
    reply_map(reply, 3 + selector_field_count(acl_user_selectors(user)));
    reply_text(reply, "flags");
    reply_set(reply, user->no_password ? 3 : 2);
    reply_text(reply, user->enabled ? "on" : "off");
    if (user->no_password)
        reply_text(reply, "nopass");
    reply_text(reply, user->skips_sanitizing ? "skip-sanitize-payload" : "sanitize-payload");

    reply_text(reply, "passwords");
    reply_array(reply, BUFFER_COUNT(&user->passwords, struct password_hash));
    for (size_t i = 0; i < BUFFER_COUNT(&user->passwords, struct password_hash); i++) {
        struct buffer text = {0};
        acl_describe_hash(&BUFFER_ITEMS(&user->passwords, struct password_hash)[i], &text);
        reply_and_free(reply, &text);
    }
    reply_selector_fields(reply, acl_user_selectors(user));
    reply_text(reply, "selectors");
    reply_array(reply, acl_user_selector_count(user) - 1);
    for (size_t i = 1; i < acl_user_selector_count(user); i++) {
        reply_map(reply, selector_field_count(&acl_user_selectors(user)[i]));
        reply_selector_fields(reply, &acl_user_selectors(user)[i]);
    }
}

static void cmd_list(struct call *call)
{
    const struct acl *acl = call->engine->acl;
    reply_array(call->reply, acl_user_count(acl));
    for (size_t i = 0; i < acl_user_count(acl); i++) {
        struct buffer text = {0};
        buffer_append(&text, SLICE("user "));
        acl_user_describe(acl_users(acl)[i], &text);
        reply_and_free(call->reply, &text);
    }
}

static void cmd_users(struct call *call)
{
    const struct acl *acl = call->engine->acl;
    reply_array(call->reply, acl_user_count(acl));
    for (size_t i = 0; i < acl_user_count(acl); i++)
        reply_text(call->reply, acl_users(acl)[i]->name);
}

static void cmd_whoami(struct call *call)
{
    reply_text(call->reply, call->client->user->name);
}

static void cmd_cat(struct call *call)
{
    if (!call_takes_at_most(call, 3))
        return;
    size_t mark = call->reply->bytes.len;
    size_t count = 0;
    if (call->argc == 2) {
        struct acl_categories all;
        acl_categories_list(&all);
        for (; count < all.count; count++)
            reply_text(call->reply, all.items[count].name);
        reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, count);
        return;
    }
    struct acl_category category;
    if (!acl_category_find(call->argv[2], &category)) {
        reply_errorf(call->reply, "ERR Unknown category '%.*s'", SLICE_FORMAT(call->argv[2]));
        return;
    }
    const struct command_table *table = &call->engine->commands;
    for (size_t i = 0; i < table->count; i++) {
        if (acl_category_has(&category, &table->commands[i])) {
            reply_text(call->reply, table->commands[i].full_name);
            count++;
        }
    }
    reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, count);
}

static void cmd_genpass(struct call *call)
{
    int64_t bits = DEFAULT_PASSWORD_BITS;
    if (!call_takes_at_most(call, 3) || (call->argc == 3 && !call_integer(call, 2, &bits)))
        return;
    if (bits <= 0 || bits > PASSWORD_BITS_MAX) {
        call_fail(call, "ERR ACL GENPASS argument must be the number of bits for the output "
                        "password, a positive number up to 4096");
        return;
    }
    struct buffer text = {0};
    random_hex(&text, (size_t)(bits + 3) / 4);
    reply_and_free(call->reply, &text);
}

static void cmd_log(struct call *call)
{
    int64_t count = DEFAULT_LOG_ENTRIES;
    if (!call_takes_at_most(call, 3))
        return;
    if (call->argc == 3 && slice_is(call->argv[2], "reset")) {
        acl_log_trim(call->engine->acl->log, 0);
        reply_ok(call->reply);
    } else if (call->argc == 2 || call_integer(call, 2, &count)) {
        acl_log_reply(call->engine->acl->log, call, count > 0 ? (size_t)count : 0);
    }
}

static void reply_denial(struct reply *reply, const struct acl_user *user, struct acl_denial denial,
                         struct slice object)
{
    static const char *const kinds[] = {
        [DENIED_COMMAND] = "command", [DENIED_KEY] = "key", [DENIED_CHANNEL] = "channel"};
    struct buffer text = {0};
    if (denial.reason == DENIED_DATABASE) {
        buffer_printf(&text, "User %s has no permissions to access database ", user->name);
        buffer_append(&text, object);
        reply_and_free(reply, &text);
        return;
    }
    buffer_printf(&text, "User %s has no permissions to %s the '", user->name,
                  denial.reason == DENIED_COMMAND ? "run" : "access");
    buffer_append(&text, object);
    buffer_printf(&text, "' %s", kinds[denial.reason]);
    reply_and_free(reply, &text);
}

static void cmd_dryrun(struct call *call)
{
    const struct acl_user *user = acl_find_user(call->engine->acl, call->argv[2]);
    const struct slice *argv = call->argv + 3;
    size_t argc = call->argc - 3;
    const struct served_command *command = command_resolve(&call->engine->commands, argv, argc);
    if (user == NULL) {
        reply_errorf(call->reply, "ERR User '%.*s' not found", SLICE_FORMAT(call->argv[2]));
    } else if (command == NULL) {
        reply_errorf(call->reply, "ERR Command '%.*s' not found", SLICE_FORMAT(argv[0]));
    } else if (!command_takes(command->row, argc)) {
        reply_errorf(call->reply, "ERR wrong number of arguments for '%s' command",
                     command->full_name);
    } else {
        struct acl_denial denial = acl_check(user, command, call->database, argv, argc);
        if (denial.reason == DENIED_NOTHING)
            reply_ok(call->reply);
        else
            reply_denial(call->reply, user, denial,
                         denial.position > 0 ? argv[denial.position]
                                             : slice_of(command->full_name));
    }
}

static bool has_aclfile(struct call *call)
{
    return call->engine->config->aclfile[0] != '\0' ||
           call_fail(call, "ERR This Redis instance is not configured to use an ACL file. Set "
                           "aclfile, or keep users in the configuration file with CONFIG REWRITE.");
}

static void cmd_load(struct call *call)
{
    struct buffer error = {0};
    if (has_aclfile(call))
        reply_outcome(call->reply, acl_file_load(call->engine->acl, &error), &error);
}

static void cmd_save(struct call *call)
{
    struct buffer error = {0};
    if (has_aclfile(call))
        reply_outcome(call->reply, acl_file_save(call->engine->acl, &error), &error);
}

static const struct command SUBCOMMANDS[] = {
    {"setuser", cmd_setuser, -3, CMD_OPERATOR, .syntax = "username [rule [rule ...]]",
     .summary = "Makes or changes a user."},
    {"deluser", cmd_deluser, -3, CMD_OPERATOR, .syntax = "username [username ...]",
     .summary = "Deletes users, and closes their connections."},
    {"getuser", cmd_getuser, 3, CMD_OPERATOR, .syntax = "username", .summary = "Describes a user."},
    {"list", cmd_list, 2, CMD_OPERATOR, .summary = "Gives every user as a line of an ACL file."},
    {"users", cmd_users, 2, CMD_OPERATOR, .summary = "Gives the names of all users."},
    {"whoami", cmd_whoami, 2, CMD_OWN, .summary = "Gives the name of the connection's user."},
    {"cat", cmd_cat, -2, CMD_OWN, .syntax = "[category]",
     .summary = "Lists the categories, or the commands in one."},
    {"genpass", cmd_genpass, -2, CMD_OWN, .syntax = "[bits]",
     .summary = "Makes up a strong password."},
    {"log", cmd_log, -2, CMD_OPERATOR, .syntax = "[count|RESET]",
     .summary = "Gives or clears the recent denials."},
    {"dryrun", cmd_dryrun, -4, CMD_OPERATOR, .syntax = "username command [arg [arg ...]]",
     .summary = "Tells whether the user may run the command."},
    {"load", cmd_load, 2, CMD_OPERATOR, .summary = "Replaces all users with the ACL file's."},
    {"save", cmd_save, 2, CMD_OPERATOR, .summary = "Writes all users to the ACL file."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"acl", NULL, -2, .summary = "Manages users and their rights.", .subcommands = SUBCOMMANDS},
    {0},
};

const struct command_family acl_commands = {&GROUP_SERVER, ROWS};
