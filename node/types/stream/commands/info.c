/* XINFO. */
#include "node/types/call/help.h"
#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/commands.h"
#include "node/types/stream/commands/lag.h"
#include "node/types/stream/storage/producers.h"

#include <sys/param.h>

enum {
    FULL_COUNT = 10
};

static void reply_number_field(struct reply *reply, const char *name, int64_t number)
{
    reply_text(reply, name);
    reply_integer(reply, number);
}

static void reply_count_field(struct reply *reply, const char *name, size_t count)
{
    reply_number_field(reply, name, (int64_t)count);
}

static void reply_field_if_known(struct reply *reply, const char *name, bool is_known,
                                 int64_t number)
{
    reply_text(reply, name);
    if (is_known)
        reply_integer(reply, number);
    else
        reply_null(reply);
}

static void reply_id_field(struct reply *reply, const char *name, struct stream_id id)
{
    reply_text(reply, name);
    reply_stream_id(reply, id);
}

static void reply_map_with_name(struct reply *reply, size_t field_count, struct slice name)
{
    reply_map(reply, field_count);
    reply_text(reply, "name");
    reply_bulk(reply, name);
}

/* Three fields. */
static void reply_position(struct reply *reply, const struct stream *stream,
                           struct stream_position position)
{
    int64_t lag;
    bool knows_lag = stream_lag(stream, position, &lag);
    reply_id_field(reply, "last-delivered-id", position.last_id);
    reply_field_if_known(reply, "entries-read", position.entries_read != STREAM_READ_UNKNOWN,
                         position.entries_read);
    reply_field_if_known(reply, "lag", knows_lag, lag);
}

/* Two fields about the consumer, or else three about the whole group. */
static void reply_pending(struct reply *reply, const struct store *store,
                          const struct stream_group *group, const struct stream_consumer *consumer,
                          size_t limit)
{
    size_t count = consumer != NULL ? consumer->pending.count : group->pending.count;
    reply_count_field(reply, "pel-count", count);
    if (consumer == NULL)
        reply_count_field(reply, "nacked-count", group->released_count);
    reply_text(reply, "pending");
    reply_array(reply, MIN(count, limit));
    struct ordered_place place = {0};
    for (size_t i = 0; i < MIN(count, limit); i++) {
        const struct stream_pending *pending = stream_next_pending(group, consumer, &place);
        reply_array(reply, consumer != NULL ? 3 : 4);
        reply_stream_id(reply, pending->id);
        if (consumer == NULL)
            reply_bulk(reply, stream_owner_name(pending));
        reply_integer(reply, date_from_time(store, pending->delivered_ms));
        reply_integer(reply, (int64_t)pending->delivery_count);
    }
}

static void reply_full_group(struct reply *reply, const struct store *store,
                             const struct stream *stream, const struct stream_group *group,
                             size_t limit)
{
    reply_map_with_name(reply, 8, group->name);
    reply_position(reply, stream, group->position);
    reply_pending(reply, store, group, NULL, limit);
    reply_text(reply, "consumers");
    reply_array(reply, group->consumers.count);
    struct ordered_place place = {0};
    for (const struct stream_consumer *each;
         (each = stream_next_consumer(group, &place)) != NULL;) {
        reply_map_with_name(reply, 5, each->name);
        reply_number_field(reply, "seen-time", date_from_time(store, each->seen_ms));
        reply_number_field(reply, "active-time", stream_active_date(store, each));
        reply_pending(reply, store, group, each, limit);
    }
}

/* Thirteen fields. There is no radix tree: its two count the blocks, and those with the index. */
static void reply_counters(struct reply *reply, const struct stream *stream)
{
    reply_count_field(reply, "length", stream->entries.count);
    reply_count_field(reply, "radix-tree-keys", stream->entries.blocks.count);
    reply_count_field(reply, "radix-tree-nodes", stream->entries.blocks.count + 1);
    reply_id_field(reply, "last-generated-id", stream->counters.last_id);
    reply_id_field(reply, "max-deleted-entry-id", stream->counters.max_deleted_id);
    reply_count_field(reply, "entries-added", stream->counters.entries_added);
    reply_id_field(reply, "recorded-first-entry-id", stream->entries.first_id);
    const struct stream_producers *producers = stream_producers_of(stream);
    reply_count_field(reply, "idmp-duration", producers->state.duration_s);
    reply_count_field(reply, "idmp-maxsize", producers->state.records_max);
    reply_count_field(reply, "pids-tracked", producers->by_name.count);
    reply_count_field(reply, "iids-tracked", producers->record_count);
    reply_count_field(reply, "iids-added", producers->state.added_count);
    reply_count_field(reply, "iids-duplicates", producers->state.duplicate_count);
}

static void reply_entry_field(struct reply *reply, const char *name, const struct stream *stream,
                              struct stream_id id)
{
    struct stream_entry entry;
    reply_text(reply, name);
    if (stream_find(&stream->entries, id, &entry))
        reply_stream_entry(reply, &entry);
    else
        reply_null(reply);
}

static const struct stream *find_stream(struct call *call)
{
    struct key_ref ref;
    return call_find_typed(call, call->argv[2], TYPE_STREAM, &ref) &&
                   (ref.entry != NULL || call_fail(call, ERR_NO_SUCH_KEY))
               ? stream_of(ref.entry)
               : NULL;
}

static void describe_in_full(struct call *call, const struct stream *stream)
{
    bool has_count = call->argc == 6 && slice_is(call->argv[4], "count");
    if (!slice_is(call->argv[3], "full") || (call->argc > 4 && !has_count)) {
        call_fail_subcommand(call);
        return;
    }
    int64_t count = FULL_COUNT;
    if (has_count && !call_integer(call, 5, &count))
        return;
    size_t limit = count < 0 ? FULL_COUNT : stream_limit(count);
    reply_map(call->reply, 15);
    reply_counters(call->reply, stream);
    reply_text(call->reply, "entries");
    reply_stream_range(call->reply, stream,
                       (struct stream_range){.end = STREAM_ID_MAX, .limit = limit});
    reply_text(call->reply, "groups");
    reply_array(call->reply, stream->groups.count);
    for (size_t rank = 0; rank < stream->groups.count; rank++)
        reply_full_group(call->reply, call->store, stream, stream_group_at(stream, rank), limit);
}

static void cmd_stream(struct call *call)
{
    const struct stream *stream = find_stream(call);
    if (stream == NULL)
        return;
    if (call->argc > 3) {
        describe_in_full(call, stream);
        return;
    }
    reply_map(call->reply, 16);
    reply_counters(call->reply, stream);
    reply_count_field(call->reply, "groups", stream->groups.count);
    reply_entry_field(call->reply, "first-entry", stream, stream->entries.first_id);
    reply_entry_field(call->reply, "last-entry", stream, stream_top_id(&stream->entries));
}

static void cmd_groups(struct call *call)
{
    const struct stream *stream = find_stream(call);
    if (stream == NULL)
        return;
    reply_array(call->reply, stream->groups.count);
    for (size_t rank = 0; rank < stream->groups.count; rank++) {
        const struct stream_group *group = stream_group_at(stream, rank);
        reply_map_with_name(call->reply, 6, group->name);
        reply_count_field(call->reply, "consumers", group->consumers.count);
        reply_count_field(call->reply, "pending", group->pending.count);
        reply_position(call->reply, stream, group->position);
    }
}

static void cmd_consumers(struct call *call)
{
    struct group_ref ref;
    if (!call_require_group(call, ERR_NO_SUCH_KEY, &ref))
        return;
    reply_array(call->reply, ref.group->consumers.count);
    struct ordered_place place = {0};
    for (const struct stream_consumer *each;
         (each = stream_next_consumer(ref.group, &place)) != NULL;) {
        reply_map_with_name(call->reply, 4, each->name);
        reply_count_field(call->reply, "pending", each->pending.count);
        reply_number_field(call->reply, "idle", call_ms_since(call, each->seen_ms));
        reply_number_field(
            call->reply, "inactive",
            each->active_ms == STREAM_NEVER_ACTIVE ? -1 : call_ms_since(call, each->active_ms));
    }
}

// clang-format off
#define STREAM_KEY {{2, 2, 1, KEY_READ}}
// clang-format on

static const struct command subcommands[] = {
    {"stream", cmd_stream, -3, CMD_READ, STREAM_KEY, "key [FULL [COUNT count]]",
     .summary = "Describes a stream."},
    {"groups", cmd_groups, 3, CMD_READ, STREAM_KEY, "key",
     .summary = "Describes a stream's consumer groups."},
    {"consumers", cmd_consumers, 4, CMD_READ, STREAM_KEY, "key group",
     .summary = "Describes a group's consumers."},
    HELP_ROW,
    {0},
};

static const struct command rows[] = {
    {"xinfo", NULL, -2, .summary = "Describes streams, groups and consumers.",
     .subcommands = subcommands},
    {0},
};

const struct command_family stream_info_commands = {&GROUP_STREAM, rows};
