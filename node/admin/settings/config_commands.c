#include "node/admin/common/internal.h"
#include "node/admin/info/rates.h"
#include "node/admin/settings/acl_file.h"
#include "node/clients/auth/acl_log.h"
#include "proto/memory.h"

struct listing {
    struct reply *reply;
    size_t count;
};

static void list_value(void *context, struct slice name, struct slice value)
{
    struct listing *listing = context;
    reply_bulk(listing->reply, name);
    reply_bulk(listing->reply, value);
    listing->count++;
}

static void cmd_get(struct call *call)
{
    size_t mark = call->reply->bytes.len;
    struct listing listing = {call->reply, 0};
    config_get(call->engine->config, call->argv + 2, call->argc - 2, list_value, &listing);
    reply_aggregate_at(call->reply, mark, AGGREGATE_MAP, listing.count);
}

/* These cannot be undone, so they are no listeners, which may have to be. */
static void follow_settings(struct engine *engine, const char *earlier_password)
{
    const struct config *config = engine->config;
    if (strcmp(config->requirepass, earlier_password) != 0)
        acl_user_set_password(engine->acl->default_user, slice_of(config->requirepass));
    for (size_t i = 0; i < CALL_LOG_KINDS; i++)
        call_log_trim(&engine->call_logs[i], *engine->call_logs[i].count_max);
    acl_log_trim(engine->acl->log, config->acllog_max_len);
}

static void cmd_set(struct call *call)
{
    struct config *config = ((struct admin *)call->context)->config;
    if (call->argc % 2 != 0) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    char *earlier_password = memory_copy_text(slice_of(config->requirepass));
    struct buffer error = {0};
    bool done = config_set(config, call->argv + 2, call->argc - 2,
                           guard_admits(config->enable_protected_configs, call->client), &error);
    if (done)
        follow_settings(call->engine, earlier_password);
    free(earlier_password);
    reply_outcome(call->reply, done, &error);
}

static void cmd_rewrite(struct call *call)
{
    struct admin *admin = call->context;
    struct buffer error = {0};
    acl_file_update_config(admin->engine->acl, admin->config);
    bool done = config_rewrite(admin->config, &error);
    if (done)
        log_notice(call->engine->log, "Rewrote %s", admin->config->file);
    reply_outcome(call->reply, done, &error);
}

static void cmd_resetstat(struct call *call)
{
    admin_reset_stats(call->context);
    reply_ok(call->reply);
}

static const struct command SUBCOMMANDS[] = {
    {"get", cmd_get, -3, CMD_OPERATOR, .syntax = "pattern [pattern ...]",
     .summary = "Gives the directives that match, with their values."},
    {"set", cmd_set, -4, CMD_OPERATOR, .syntax = "directive value [directive value ...]",
     .summary = "Changes all these directives, or none."},
    {"rewrite", cmd_rewrite, 2, CMD_OPERATOR,
     .summary = "Writes the current settings to the configuration file."},
    {"resetstat", cmd_resetstat, 2, CMD_OPERATOR, .summary = "Sets the counters of INFO to zero."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"config", NULL, -2, .summary = "Reads and changes settings.", .subcommands = SUBCOMMANDS},
    {0},
};

const struct command_family config_commands = {&GROUP_SERVER, ROWS};
