/* Commands about entries that a group has delivered and that nobody has acknowledged yet. */
#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/commands.h"

#include <sys/param.h>

static void cmd_xack(struct call *call)
{
    struct group_ref ref;
    if (!call_find_group(call, call->argv[1], call->argv[2], &ref) ||
        (ref.group != NULL && !call_stream_ids(call, 3, call->argc)))
        return;
    int64_t count = 0;
    for (size_t i = 3; ref.group != NULL && i < call->argc; i++)
        count += stream_acknowledge(&ref.key, ref.group, stream_id_at(call, i));
    reply_integer(call->reply, count);
}

/* What becomes of the count of deliveries. */
enum release_mode {
    RELEASE_SILENT, /* the last one does not count */
    RELEASE_FAIL,
    RELEASE_FATAL, /* it is as high as can be */
    RELEASE_MODES
};

struct release {
    enum release_mode mode;
    size_t first_id;
    size_t ids_end;
    int64_t delivery_count; /* -1 if not given */
    bool is_forced;
};

/* Moves *at to the option's last argument. */
static bool parse_release_option(struct call *call, size_t *at, struct release *release)
{
    struct slice option = call->argv[*at];
    bool has_value = *at + 1 < call->argc;
    int64_t count;
    if (has_value && slice_is(option, "ids")) {
        if (!call_integer_in(call, ++*at, 1, INT64_MAX, "ERR numids must be a positive integer",
                             &count))
            return false;
        release->first_id = *at + 1;
        *at += (size_t)count;
        release->ids_end = *at + 1;
        return *at < call->argc || call_fail(call, "ERR number of IDs doesn't match numids");
    }
    if (has_value && slice_is(option, "retrycount"))
        return call_stream_amount(call, ++*at, "ERR Invalid RETRYCOUNT value, must be >= 0",
                                  &release->delivery_count);
    release->is_forced = slice_is(option, "force");
    if (!release->is_forced)
        reply_errorf(call->reply, "ERR Unrecognized XNACK option '%.*s'", SLICE_FORMAT(option));
    return release->is_forced;
}

static bool parse_release(struct call *call, struct release *release)
{
    static const char *const MODES[RELEASE_MODES] = {"silent", "fail", "fatal"};
    *release = (struct release){.delivery_count = -1};
    while (release->mode < RELEASE_MODES && !slice_is(call->argv[3], MODES[release->mode]))
        release->mode++;
    if (release->mode == RELEASE_MODES)
        return call_fail(call, "ERR mode must be SILENT, FAIL, or FATAL");
    for (size_t at = 4; at < call->argc; at++) {
        if (!parse_release_option(call, &at, release))
            return false;
    }
    return release->first_id > 0 ? call_stream_ids(call, release->first_id, release->ids_end)
                                 : call_fail(call, "ERR syntax error, expected IDS keyword");
}

static bool release_one(struct group_ref *ref, const struct release *release, struct stream_id id)
{
    const struct stream_pending *pending = stream_find_pending(ref->group, id);
    struct stream_entry entry;
    if (pending == NULL && !(release->is_forced && stream_find(&ref->stream->entries, id, &entry)))
        return false;
    uint64_t count = pending != NULL ? pending->delivery_count : 0;
    if (release->delivery_count >= 0)
        count = (uint64_t)release->delivery_count;
    else if (release->mode == RELEASE_FATAL)
        count = INT64_MAX;
    else if (release->mode == RELEASE_SILENT && count > 0)
        count--;
    stream_put_pending(
        &ref->key, ref->group,
        (struct stream_pending){id, NULL, STREAM_RELEASED_MS, .delivery_count = count});
    return true;
}

static void cmd_xnack(struct call *call)
{
    struct group_ref ref;
    struct release release;
    if (!call_require_key_and_group(call, &ref) || !parse_release(call, &release))
        return;
    int64_t count = 0;
    for (size_t i = release.first_id; i < release.ids_end; i++)
        count += release_one(&ref, &release, stream_id_at(call, i));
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
        reply_bulk(call->reply, stream_owner_name(pending));
        reply_integer(call->reply, pending->consumer != NULL ? idle_ms : -1);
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
    {"xnack", cmd_xnack, -7, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key group <SILENT|FAIL|FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
     .summary = "Gives pending entries back to their group, for any consumer to claim."},
    {"xpending", cmd_xpending, -3, CMD_READ, ONE_KEY(KEY_READ),
     "key group [[IDLE min-idle-time] start end count [consumer]]",
     .summary = "Describes the entries that a group has delivered and nobody has acknowledged."},
    {0},
};

const struct command_family stream_pending_commands = {&GROUP_STREAM, rows};
