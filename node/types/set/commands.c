/* Commands on the members of one set. Combinations are in algebra_commands.c. */
#include "node/types/set/commands.h"
#include "node/types/members/commands/collection.h"
#include "node/types/set/set.h"

/* Returns how many of the arguments from first on were new. */
static inline size_t add_members(struct call *call, const struct key_ref *ref, size_t first)
{
    struct edit edit = {.ref = *ref, .event = EVENT_SADD};
    for (size_t i = first; i < call->argc; i++) {
        struct member member;
        collection_look_ahead(call, &edit.ref, first, i, 1);
        if (!members_find(edit.ref.entry, call->argv[i], &member))
            edit_put(&edit, &member, i + 1 == call->argc);
    }
    edit_end(&edit);
    return edit.count;
}

static void cmd_sadd(struct call *call)
{
    struct key_ref ref;
    if (call_find_or_create(call, call->argv[1], TYPE_SET, &ref))
        reply_integer(call->reply, (int64_t)add_members(call, &ref, 2));
}

static void cmd_srem(struct call *call)
{
    collection_remove(call, TYPE_SET, EVENT_SREM);
}

static void cmd_smove(struct call *call)
{
    struct edit source = {.ref = call_find(call, call->argv[1]), .event = EVENT_SREM};
    struct key_ref target = call_find(call, call->argv[2]);
    if (source.ref.entry != NULL && (source.ref.entry->type != TYPE_SET ||
                                     (target.entry != NULL && target.entry->type != TYPE_SET))) {
        call_fail(call, ERR_WRONG_TYPE);
        return;
    }
    struct member member;
    bool exists = members_get(&source.ref, call->argv[3], &member);
    reply_integer(call->reply, exists);
    if (!exists || source.ref.entry == target.entry)
        return;
    edit_remove(&source, &member, true);
    edit_end(&source);
    if (target.entry == NULL)
        key_create(&target, TYPE_SET, NO_DEADLINE);
    add_members(call, &target, 3);
}

static void cmd_spop(struct call *call)
{
    bool is_counted = call->argc == 3;
    int64_t wanted = 1;
    struct edit edit = {.event = EVENT_SPOP};
    if (call->argc > 3) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    if ((is_counted && !call_integer_in(call, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &wanted)) ||
        !call_find_typed(call, call->argv[1], TYPE_SET, &edit.ref))
        return;
    size_t size = collection_size(&edit.ref);
    if (is_counted && (size_t)wanted >= size) {
        collection_reply_all(call, &edit.ref, AGGREGATE_SET, list_name);
        if (size > 0)
            edit_remove_all(&edit);
        return;
    }
    call_expect(call, (size_t)wanted);
    if (is_counted)
        reply_set(call->reply, (size_t)wanted);
    else if (size == 0)
        reply_null(call->reply);
    for (; size > 0 && wanted > 0; wanted--) {
        struct member member;
        members_draw_one(edit.ref.entry, &call->store->random, &member);
        reply_bulk(call->reply, member.name);
        edit_remove(&edit, &member, wanted == 1);
    }
    edit_end(&edit);
}

static void cmd_sismember(struct call *call)
{
    struct key_ref ref;
    if (call_find_typed(call, call->argv[1], TYPE_SET, &ref))
        reply_integer(call->reply, set_has(ref.entry, call->argv[2]));
}

static void cmd_smismember(struct call *call)
{
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_SET, &ref))
        return;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        collection_look_ahead(call, &ref, 2, i, 1);
        reply_integer(call->reply, set_has(ref.entry, call->argv[i]));
    }
}

static void cmd_smembers(struct call *call)
{
    struct key_ref ref;
    if (call_find_typed(call, call->argv[1], TYPE_SET, &ref))
        collection_reply_all(call, &ref, AGGREGATE_SET, list_name);
}

static void cmd_scard(struct call *call)
{
    collection_count(call, TYPE_SET);
}

static void cmd_srandmember(struct call *call)
{
    collection_draw(call, TYPE_SET, NULL);
}

static void cmd_sscan(struct call *call)
{
    collection_scan(call, TYPE_SET);
}

static const struct command rows[] = {
    {"sadd", cmd_sadd, -3, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_INSERT),
     "key member [member ...]", .summary = "Adds members to a set."},
    {"srem", cmd_srem, -3, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_DELETE), "key member [member ...]",
     .summary = "Removes members from a set."},
    {"smove", cmd_smove, 4, CMD_WRITE | CMD_FAST, TWO_KEYS(KEY_TAKE, KEY_INSERT),
     "source destination member", .summary = "Moves a member from one set to another."},
    {"spop", cmd_spop, -2, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_TAKE), "key [count]",
     .summary = "Takes members out of a set by chance."},
    {"sismember", cmd_sismember, 3, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK), "key member",
     .summary = "Tells whether a set has a member."},
    {"smismember", cmd_smismember, -3, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ),
     "key member [member ...]", .summary = "Tells for each member whether a set has it."},
    {"smembers", cmd_smembers, 2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ), "key",
     .summary = "Returns all members of a set."},
    {"scard", cmd_scard, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK), "key",
     .summary = "Counts the members of a set."},
    {"srandmember", cmd_srandmember, -2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ), "key [count]",
     .summary = "Returns members chosen by chance."},
    {"sscan", cmd_sscan, -3, CMD_READ, ONE_KEY(KEY_READ),
     "key cursor [MATCH pattern] [COUNT count]",
     .summary = "Returns the next page of a set's members."},
    {0},
};

const struct command_family set_commands = {&GROUP_SET, rows};
