/* XGROUP. */
#include "node/types/call/help.h"
#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/commands.h"
#include "node/types/stream/commands/idempotence.h"

#define ERR_NEEDS_KEY                                                                            \
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to " \
    "use the MKSTREAM option to create an empty stream automatically."

enum {
    CREATE_ARGC_MAX = 8,
    SETID_ARGC_MAX = 7
};

/* makes_key is NULL where MKSTREAM is no option. */
static bool parse_options(struct call *call, int64_t *entries_read, bool *makes_key)
{
    *entries_read = STREAM_READ_UNKNOWN;
    for (size_t at = 5; at < call->argc; at++) {
        if (makes_key != NULL && slice_is(call->argv[at], "mkstream"))
            *makes_key = true;
        else if (at + 1 == call->argc || !slice_is(call->argv[at], "entriesread"))
            return call_fail_subcommand(call);
        else if (!call_integer(call, ++at, entries_read))
            return false;
        else if (*entries_read < STREAM_READ_UNKNOWN)
            return call_fail(call, "ERR value for ENTRIESREAD must be positive or -1");
    }
    return true;
}

static bool find_stream(struct call *call, bool may_be_absent, struct group_ref *ref)
{
    return call_find_group(call, call->argv[2], call->argv[3], ref) &&
           (ref->key.entry != NULL || may_be_absent || call_fail(call, ERR_NEEDS_KEY));
}

static void put_group(struct call *call, struct group_ref *ref, struct stream_position position)
{
    uint64_t added = ref->stream->counters.entries_added;
    if (position.entries_read > 0 && (uint64_t)position.entries_read > added &&
        !call->replays_redis_7)
        position.entries_read = (int64_t)added;
    stream_put_group(&ref->key, call->argv[3], position);
}

static void cmd_create(struct call *call)
{
    struct stream_position position;
    bool makes_key = false;
    struct group_ref ref;
    if (!parse_options(call, &position.entries_read, &makes_key) ||
        !find_stream(call, makes_key, &ref) ||
        (call->argc > CREATE_ARGC_MAX && !call_fail_subcommand(call)))
        return;
    position.last_id = ref.stream->counters.last_id;
    if (!is_symbol(call->argv[4], '$') && !call_stream_id(call, 4, &position.last_id))
        return;
    if (ref.group != NULL) {
        call_fail(call, "BUSYGROUP Consumer Group name already exists");
        return;
    }
    if (ref.key.entry == NULL)
        call_create_stream(call, &ref.key);
    put_group(call, &ref, position);
    key_announce(&ref.key, EVENT_XGROUP_CREATE);
    reply_ok(call->reply);
}

static void cmd_setid(struct call *call)
{
    struct stream_position position;
    struct group_ref ref;
    if (!parse_options(call, &position.entries_read, NULL) ||
        !call_require_group(call, ERR_NEEDS_KEY, &ref) ||
        (call->argc > SETID_ARGC_MAX && !call_fail_subcommand(call)))
        return;
    position.last_id = ref.stream->counters.last_id;
    if (!is_symbol(call->argv[4], '$') && !call_stream_bound(call, 4, &position.last_id))
        return;
    put_group(call, &ref, position);
    key_announce(&ref.key, EVENT_XGROUP_SETID);
    reply_ok(call->reply);
}

static void cmd_destroy(struct call *call)
{
    struct group_ref ref;
    if (!find_stream(call, false, &ref))
        return;
    bool existed = stream_drop_group(&ref.key, call->argv[3]);
    if (existed)
        key_announce(&ref.key, EVENT_XGROUP_DESTROY);
    reply_integer(call->reply, existed);
}

static void cmd_createconsumer(struct call *call)
{
    struct group_ref ref;
    if (!call_require_group(call, ERR_NEEDS_KEY, &ref))
        return;
    bool is_new = stream_find_consumer(ref.group, call->argv[4]) == NULL;
    if (is_new)
        call_greet_consumer(call, &ref, call->argv[4]);
    reply_integer(call->reply, is_new);
}

static void cmd_delconsumer(struct call *call)
{
    struct group_ref ref;
    if (!call_require_group(call, ERR_NEEDS_KEY, &ref))
        return;
    struct stream_consumer *consumer = stream_find_consumer(ref.group, call->argv[4]);
    reply_integer(call->reply, consumer != NULL ? (int64_t)consumer->pending.count : 0);
    if (consumer != NULL) {
        stream_drop_consumer(&ref.key, ref.group, consumer);
        key_announce(&ref.key, EVENT_XGROUP_DELCONSUMER);
    }
}

// clang-format off
#define GROUP_KEY(access) {{2, 2, 1, access}}
// clang-format on

static const struct command subcommands[] = {
    {"create", cmd_create, -5, CMD_WRITE | CMD_GROWS, GROUP_KEY(KEY_INSERT),
     "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read]", .summary = "Adds a consumer group."},
    {"setid", cmd_setid, -5, CMD_WRITE, GROUP_KEY(KEY_WRITE),
     "key group <id|$> [ENTRIESREAD entries-read]",
     .summary = "Sets the id after which a group goes on reading."},
    {"destroy", cmd_destroy, 4, CMD_WRITE, GROUP_KEY(KEY_DELETE), "key group",
     .summary = "Removes a consumer group."},
    {"createconsumer", cmd_createconsumer, 5, CMD_WRITE | CMD_GROWS, GROUP_KEY(KEY_INSERT),
     "key group consumer", .summary = "Adds a consumer to a group."},
    {"delconsumer", cmd_delconsumer, 5, CMD_WRITE, GROUP_KEY(KEY_DELETE), "key group consumer",
     .summary = "Removes a consumer and forgets its pending entries."},
    HELP_ROW,
    {0},
};

static const struct command rows[] = {
    {"xgroup", NULL, -2, .summary = "Manages a stream's consumer groups.",
     .subcommands = subcommands},
    {0},
};

const struct command_family stream_group_commands = {&GROUP_STREAM, rows};
