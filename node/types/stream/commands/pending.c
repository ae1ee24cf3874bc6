/* Commands about entries that a group has delivered and that nobody has acknowledged yet. */
#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/commands.h"

#include <sys/param.h>

static void cmd_xack(struct call *call)
{
    struct group_ref ref;
    if (!call_find_group(call, call->argv[1], call->argv[2], &ref) ||
        (ref.group != NULL && !call_stream_ids(call, 3)))
        return;
    int64_t count = 0;
    for (size_t i = 3; ref.group != NULL && i < call->argc; i++)
        count += stream_acknowledge(&ref.key, ref.group, stream_id_at(call, i));
    reply_integer(call->reply, count);
}

static void reply_summary(struct reply *reply, const struct stream_group *group)
{
    const struct stream_pending *first = ordered_at(&group->pending, (struct ordered_place){0});
    reply_array(reply, 4);
    reply_integer(reply, (int64_t)group->pending.count);
    if (first == NULL) {
        reply_null(reply);
        reply_null(reply);
        reply_null_array(reply);
        return;
    }
    reply_stream_id(reply, first->id);
    reply_stream_id(reply, ((const struct stream_pending *)ordered_last(&group->pending))->id);
    size_t mark = reply->bytes.len;
    size_t count = 0;
    struct ordered_place place = {0};
    for (const struct stream_consumer *each;
         (each = stream_next_consumer(group, &place)) != NULL;) {
        if (each->pending.count == 0)
            continue;
        reply_array(reply, 2);
        reply_bulk(reply, each->name);
        reply_bulk_integer(reply, (int64_t)each->pending.count);
        count++;
    }
    reply_aggregate_at(reply, mark, AGGREGATE_ARRAY, count);
}

struct pending_query {
    int64_t idle_min_ms;
    struct stream_range range;
    size_t consumer_at; /* 0 for all consumers */
};

static bool parse_query(struct call *call, struct pending_query *query)
{
    if (call->argc < 6 || call->argc > 9)
        return call_fail(call, ERR_SYNTAX);
    size_t at = slice_is(call->argv[3], "idle") ? 5 : 3;
    if (at == 5 && !call_integer(call, 4, &query->idle_min_ms))
        return false;
    if (at + 3 > call->argc)
        return call_fail(call, ERR_SYNTAX);
    int64_t count;
    if (!call_integer(call, at + 2, &count))
        return false;
    query->range.limit = (size_t)MAX(count, 0);
    query->consumer_at = at + 3 < call->argc ? at + 3 : 0;
    return call_stream_start(call, at, &query->range.start) &&
           call_stream_end(call, at + 1, &query->range.end);
}

/* Returns how many it replied. */
static size_t reply_matches(struct call *call, const struct stream_group *group,
                            const struct pending_query *query)
{
    const struct stream_consumer *consumer = NULL;
    if (query->consumer_at > 0 &&
        (consumer = stream_find_consumer(group, call->argv[query->consumer_at])) == NULL)
        return 0;
    struct ordered_place place = stream_seek_pending(group, consumer, query->range.start);
    size_t count = 0;
    while (count < query->range.limit) {
        const struct stream_pending *pending = stream_next_pending(group, consumer, &place);
        if (pending == NULL || stream_id_before(query->range.end, pending->id))
            break;
        int64_t idle_ms = call_ms_since(call, pending->delivered_ms);
        if (idle_ms < query->idle_min_ms)
            continue;
        reply_array(call->reply, 4);
        reply_stream_id(call->reply, pending->id);
        reply_bulk(call->reply, pending->consumer->name);
        reply_integer(call->reply, idle_ms);
        reply_integer(call->reply, (int64_t)pending->delivery_count);
        count++;
    }
    return count;
}

static void cmd_xpending(struct call *call)
{
    struct pending_query query = {0};
    struct group_ref ref;
    if ((call->argc > 3 && !parse_query(call, &query)) || !call_require_key_and_group(call, &ref))
        return;
    size_t mark = call->reply->bytes.len;
    if (call->argc == 3)
        reply_summary(call->reply, ref.group);
    else
        reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY,
                           reply_matches(call, ref.group, &query));
}

static const struct command rows[] = {
    {"xack", cmd_xack, -4, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE), "key group id [id ...]",
     .summary = "Tells a group that entries have been dealt with."},
    {"xpending", cmd_xpending, -3, CMD_READ, ONE_KEY(KEY_READ),
     "key group [[IDLE min-idle-time] start end count [consumer]]",
     .summary = "Describes the entries that a group has delivered and nobody has acknowledged."},
    {0},
};

const struct command_family stream_pending_commands = {&GROUP_STREAM, rows};
