#include "node/types/call/help.h"

static void reply_usage(struct reply *reply, const char *name, const char *syntax)
{
    struct buffer line = {0};
    command_append_upper_case(&line, slice_of(name));
    buffer_printf(&line, "%s%s", syntax != NULL ? " " : "", syntax != NULL ? syntax : "");
    reply_status(reply, line.data);
    buffer_free(&line);
}

void help_run(struct call *call)
{
    const struct served_command *parent = call->command->parent;
    reply_array(call->reply, 1 + 2 * parent->subcommand_count);
    reply_usage(call->reply, parent->full_name,
                "<subcommand> [<arg> [value] [opt] ...]. Subcommands are:");
    for (size_t i = 1; i <= parent->subcommand_count; i++) {
        const struct command *row = parent[i].row;
        reply_usage(call->reply, row->name, row->syntax);
        buffer_printf(&call->reply->bytes, "+    %s\r\n", row->summary != NULL ? row->summary : "");
    }
}
