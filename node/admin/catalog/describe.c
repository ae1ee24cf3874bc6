#include "node/admin/catalog/describe.h"

#include "node/access/selector.h"
#include "node/admin/catalog/routing.h"
#include "node/admin/common/internal.h"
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
static struct key_range plain_range(const struct served_command *command)
{
    const struct command *row = command->row;
    const struct key_search *search;
    if (range_count(row) == 0 && command_key_searches(command, &search) > 0 &&
        search->keyword == NULL)
        return (struct key_range){search->start, search->last < 0 ? search->last : search->start, 1,
                                  search->access};
    struct key_range range = is_counted(row->keys[0]) ? (struct key_range){0} : row->keys[0];
    struct key_range next = row->keys[1];
    if (range.step == 1 && range.last > 0 && next.first == range.last + 1 && !is_counted(next))
        range.last = next.last;
    return range;
}

static bool has_movable_keys(const struct served_command *command)
{
    const struct key_search *search;
    return is_counted(command->row->keys[0]) || is_counted(command->row->keys[1]) ||
           (command_key_searches(command, &search) > 0 && !search->is_channel);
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
        {"asking", strcmp(row->name, "restore-asking") == 0},
        {"fast", (row->flags & CMD_FAST) != 0},
        {"no_auth", (row->flags & CMD_NO_AUTH) != 0},
        {"no_mandatory_keys", command->group == &GROUP_SCRIPTING && is_counted(row->keys[0])},
        {"no_multi", (row->flags & CMD_NO_MULTI) != 0},
        {"movablekeys", has_movable_keys(command)},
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

static const char *effect_on_key(enum key_access access)
{
    if ((access & KEY_WHOLE) != 0)
        return (access & KEY_DELETES) != 0 ? "RM" : "OW";
    return (access & (KEY_WRITE | KEY_RECODES)) != 0 ? "RW" : "RO";
}

/* `remark` is a further flag, or NULL. */
static void reply_key_flags(struct reply *reply, enum key_access access, const char *remark)
{
    const struct named_flag flags[] = {
        {effect_on_key(access), true},
        {"access", (access & KEY_READ) != 0},
        {"update",
         (access & KEY_UPDATES) != 0 || (access & (KEY_INSERT | KEY_DELETE)) == KEY_WRITE},
        {"insert", (access & KEY_INSERTS) != 0},
        {"delete", (access & KEY_DELETES) != 0},
        {remark, remark != NULL},
    };
    reply_flags(reply, flags, COUNT_OF(flags), reply_status);
}

void command_reply_key_flags(struct reply *reply, enum key_access access)
{
    reply_key_flags(reply, access, NULL);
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

/* The flags must follow. */
static void begin_key_spec(struct reply *reply)
{
    reply_map(reply, 3);
    reply_text(reply, "flags");
}

static void reply_find_range(struct reply *reply, int last, int step, int limit)
{
    begin_search_step(reply, "find_keys", "range", 3);
    field_integer(reply, "lastkey", last);
    field_integer(reply, "keystep", step);
    field_integer(reply, "limit", limit);
}

static void reply_range_spec(struct reply *reply, const struct command *row, struct key_range range)
{
    begin_key_spec(reply);
    reply_key_flags(reply, range.access, row->access_for != NULL ? "variable_flags" : NULL);
    begin_search_step(reply, "begin_search", "index", 1);
    field_integer(reply, "index", range.first);
    if (!is_counted(range)) {
        reply_find_range(reply, range.last < 0 ? range.last : range.last - range.first, range.step,
                         0);
        return;
    }
    begin_search_step(reply, "find_keys", "keynum", 3);
    field_integer(reply, "keynumidx", 0);
    field_integer(reply, "firstkey", 1);
    field_integer(reply, "keystep", range.step);
}

static void reply_search_spec(struct reply *reply, const struct key_search *search)
{
    begin_key_spec(reply);
    if (search->is_channel)
        reply_flags(reply, &(struct named_flag){"not_key", true}, 1, reply_status);
    else
        reply_key_flags(reply, search->access, search->is_incomplete ? "incomplete" : NULL);
    if (search->start == 0) {
        begin_search_step(reply, "begin_search", "unknown", 0);
        begin_search_step(reply, "find_keys", "unknown", 0);
        return;
    }
    if (search->keyword != NULL) {
        begin_search_step(reply, "begin_search", "keyword", 2);
        field_text(reply, "keyword", search->keyword);
        field_integer(reply, "startfrom", search->start);
    } else {
        begin_search_step(reply, "begin_search", "index", 1);
        field_integer(reply, "index", search->start);
    }
    reply_find_range(reply, search->last, 1, search->limit);
}

static void reply_key_specs(struct reply *reply, const struct served_command *command)
{
    const struct command *row = command->row;
    const struct key_search *searches;
    size_t search_count = command_key_searches(command, &searches);
    reply_set(reply, range_count(row) + search_count);
    for (size_t i = 0; i < range_count(row); i++)
        reply_range_spec(reply, row, row->keys[i]);
    for (size_t i = 0; i < search_count; i++)
        reply_search_spec(reply, &searches[i]);
}

static void reply_tips(struct reply *reply, const struct served_command *command)
{
    const char *const *tips;
    size_t count = command_tips(command, &tips);
    reply_set(reply, count);
    for (size_t i = 0; i < count; i++)
        reply_text(reply, tips[i]);
}

/* The subcommands must follow. */
static void begin_info(struct reply *reply, const struct served_command *command)
{
    struct key_range range = plain_range(command);
    reply_array(reply, 10);
    reply_text(reply, command->full_name);
    reply_integer(reply, command->row->arity);
    reply_command_flags(reply, command);
    reply_integer(reply, range.first);
    reply_integer(reply, range.last);
    reply_integer(reply, range.step);
    reply_categories(reply, command);
    reply_tips(reply, command);
    reply_key_specs(reply, command);
    reply_aggregate(reply, command->subcommand_count > 0 ? AGGREGATE_ARRAY : AGGREGATE_SET,
                    command->subcommand_count);
}

void command_reply_info(struct reply *reply, const struct served_command *command)
{
    for (size_t i = 0; i <= command->subcommand_count; i++)
        begin_info(reply, &command[i]);
}
