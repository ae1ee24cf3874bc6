#include "node/admin/settings/renames.h"

#include "node/admin/common/internal.h"
#include "node/config/renames.h"
#include "node/types/call/absent.h"

static const char *apply(struct command_table *table, const struct config *config,
                         const struct config_rename *rename)
{
    struct served_command *command = command_find(table, slice_of(rename->from));
    if (command == NULL)
        return command_is_absent(config_original_name(config, slice_of(rename->from)))
                   ? NULL
                   : "No such command in rename-command";
    const struct served_command *holder = command_find(table, slice_of(rename->to));
    if (holder != NULL && holder != command)
        return "Target command name already exists";
    command_rename(table, command, rename->to);
    return NULL;
}

/* A file that hides Redis's two ways to copy all data does not mean to leave a third. */
static void remove_sync_with_its_likes(struct command_table *table)
{
    struct served_command *own = command_find(table, SLICE("lapse.sync"));
    if (own != NULL && command_find(table, SLICE("sync")) == NULL &&
        command_find(table, SLICE("psync")) == NULL)
        command_rename(table, own, "");
}

bool admin_rename_commands(struct admin *admin, struct buffer *error)
{
    struct command_table *table = &admin->engine->commands;
    const struct buffer *lines = &admin->config->renames;
    for (size_t i = 0; i < BUFFER_COUNT(lines, struct config_rename); i++) {
        const struct config_rename *rename = &BUFFER_ITEMS(lines, struct config_rename)[i];
        const char *refusal = apply(table, admin->config, rename);
        if (refusal != NULL) {
            buffer_printf(error, "%s: %s", rename->origin, refusal);
            return false;
        }
    }
    remove_sync_with_its_likes(table);
    return true;
}
