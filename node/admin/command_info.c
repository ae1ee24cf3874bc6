#include "node/admin/command_info.h"

#include "node/admin/internal.h"
#include "node/clients/acl_selector.h"
#include "proto/field.h"

static size_t range_count(const struct command *row)
{
    return row->keys[0].first == 0 ? 0 : row->keys[1].first == 0 ? 1 : 2;
}

static bool is_counted(struct key_range range)
{
    return range.first > 0 && range.last == 0;
}

/* The keys that a first, a last and a step can describe. */
static struct key_range plain_range(const struct command *row)
{
    struct key_range range = is_counted(row->keys[0]) ? (struct key_range){0} : row->keys[0];
    struct key_range next = row->keys[1];
    if (range.step == 1 && range.last > 0 && next.first == range.last + 1 && !is_counted(next))
        range.last = next.last;
    return range;
}

static void reply_command_flags(struct reply *reply, const struct served_command *command)
{
    const struct command *row = command->row;
    bool is_container = row->run == NULL || strcmp(row->name, "help") == 0;
    const struct named_flag flags[] = {
        {"write", (row->flags & CMD_WRITE) != 0},
        {"readonly", (row->flags & CMD_READ) != 0},
        {"denyoom", (row->flags & CMD_GROWS) != 0},
        {"admin", (row->flags & CMD_ADMIN) != 0},
        {"pubsub", command->group == &GROUP_PUBSUB && !is_container},
        {"noscript", (row->flags & CMD_NO_SCRIPT) != 0},
        {"blocking", (row->flags & CMD_BLOCKING) != 0},
        {"loading", (row->flags & CMD_LOADING) != 0},
        {"stale", (row->flags & CMD_STALE) != 0},
        {"skip_monitor", (row->flags & CMD_SKIP_MONITOR) != 0},
        {"skip_slowlog", (row->flags & CMD_SKIP_SLOWLOG) != 0},
        {"fast", (row->flags & CMD_FAST) != 0},
        {"no_auth", (row->flags & CMD_NO_AUTH) != 0},
        {"no_multi", (row->flags & CMD_NO_MULTI) != 0},
        {"movablekeys",
         row->find_keys != NULL || is_counted(row->keys[0]) || is_counted(row->keys[1])},
        {"allow_busy", (row->flags & CMD_BUSY) != 0},
    };
    reply_flags(reply, flags, COUNT_OF(flags), reply_status);
}

static void reply_categories(struct reply *reply, const struct served_command *command)
{
    size_t mark = reply->bytes.len;
    size_t count = 0;
    struct acl_categories all;
    acl_categories_list(&all);
    for (const struct acl_category *each = all.items; each < all.items + all.count; each++) {
        if (acl_category_has(each, command)) {
            buffer_printf(&reply->bytes, "+@%s\r\n", each->name);
            count++;
        }
    }
    reply_aggregate_at(reply, mark, AGGREGATE_SET, count);
}

void command_reply_key_flags(struct reply *reply, enum key_access access)
{
    const struct named_flag flags[] = {
        {(access & KEY_WRITE) != 0 ? "RW" : "RO", true},
        {"access", (access & KEY_READ) != 0},
        {"update", (access & KEY_WRITE) != 0},
    };
    reply_flags(reply, flags, COUNT_OF(flags), reply_status);
}

/* The fields of the spec must follow. */
static void begin_search_step(struct reply *reply, const char *step, const char *type,
                              size_t fields)
{
    reply_text(reply, step);
    reply_map(reply, 2);
    field_text(reply, "type", type);
    reply_text(reply, "spec");
    reply_map(reply, fields);
}

static void begin_key_spec(struct reply *reply, enum key_access access)
{
    reply_map(reply, 3);
    reply_text(reply, "flags");
    command_reply_key_flags(reply, access);
}

static void reply_key_spec(struct reply *reply, struct key_range range)
{
    begin_key_spec(reply, range.access);
    begin_search_step(reply, "begin_search", "index", 1);
    field_integer(reply, "index", range.first);
    begin_search_step(reply, "find_keys", is_counted(range) ? "keynum" : "range", 3);
    if (is_counted(range)) {
        field_integer(reply, "keynumidx", 0);
        field_integer(reply, "firstkey", 1);
        field_integer(reply, "keystep", range.step);
    } else {
        field_integer(reply, "lastkey", range.last < 0 ? range.last : range.last - range.first);
        field_integer(reply, "keystep", range.step);
        field_integer(reply, "limit", 0);
    }
}

static void reply_key_specs(struct reply *reply, const struct command *row)
{
    reply_set(reply, range_count(row) + (row->find_keys != NULL));
    for (size_t i = 0; i < range_count(row); i++)
        reply_key_spec(reply, row->keys[i]);
    /* Sends the client to COMMAND GETKEYS. */
    if (row->find_keys != NULL) {
        begin_key_spec(reply, (row->flags & CMD_WRITE) != 0 ? KEY_READ_WRITE : KEY_READ);
        begin_search_step(reply, "begin_search", "unknown", 0);
        begin_search_step(reply, "find_keys", "unknown", 0);
    }
}

/* The subcommands must follow. */
static void begin_info(struct reply *reply, const struct served_command *command)
{
    struct key_range range = plain_range(command->row);
    reply_array(reply, 10);
    reply_text(reply, command->full_name);
    reply_integer(reply, command->row->arity);
    reply_command_flags(reply, command);
    reply_integer(reply, range.first);
    reply_integer(reply, range.last);
    reply_integer(reply, range.step);
    reply_categories(reply, command);
    reply_set(reply, 0);
    reply_key_specs(reply, command->row);
    reply_aggregate(reply, command->subcommand_count > 0 ? AGGREGATE_ARRAY : AGGREGATE_SET,
                    command->subcommand_count);
}

void command_reply_info(struct reply *reply, const struct served_command *command)
{
    for (size_t i = 0; i <= command->subcommand_count; i++)
        begin_info(reply, &command[i]);
}
