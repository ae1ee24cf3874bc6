/* XREAD and XREADGROUP. */
#include "node/store/heap/scratch.h"
#include "node/types/call/call.h"
#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/commands.h"
#include "node/types/stream/commands/lag.h"
#include "proto/memory.h"

#include <sys/param.h>

struct reading {
    bool is_by_group;
    size_t group_at; /* the consumer follows it */
    size_t limit;
    bool awaits_acknowledgement;
    bool may_block;
    int64_t claim_idle_ms; /* -1 without CLAIM */
    struct block block;    /* the ids follow its keys */
};

/* One of the streams asked for. */
struct source {
    struct group_ref ref;
    struct stream_id after; /* for a group, STREAM_ID_MAX means what nobody has been given */
    char room[STREAM_ID_TEXT_MAX];
};

static bool allow_group_option(struct call *call, const struct reading *reading, const char *name)
{
    if (!reading->is_by_group)
        reply_errorf(call->reply,
                     "ERR The %s option is only supported by XREADGROUP. You called XREAD instead.",
                     name);
    return reading->is_by_group;
}

/* Moves *at to the option's last argument. */
static bool parse_option(struct call *call, size_t *at, struct reading *reading)
{
    struct slice option = call->argv[*at];
    size_t following = call->argc - *at - 1;
    if (following >= 2 && slice_is(option, "group")) {
        reading->group_at = *at + 1;
        *at += 2;
        return allow_group_option(call, reading, "GROUP");
    }
    if (following >= 1 && slice_is(option, "count")) {
        int64_t count;
        if (!call_integer(call, ++*at, &count))
            return false;
        reading->limit = stream_limit(count);
        return true;
    }
    if (following >= 1 && slice_is(option, "block")) {
        reading->may_block = true;
        return call_timeout_ms(call, ++*at, &reading->block.timeout_ms);
    }
    if (following >= 1 && slice_is(option, "claim"))
        return allow_group_option(call, reading, "CLAIM") &&
               call_integer_in(call, ++*at, INT64_MIN, INT64_MAX,
                               "ERR min-idle-time is not an integer or out of range",
                               &reading->claim_idle_ms) &&
               (reading->claim_idle_ms >= 0 ||
                call_fail(call, "ERR min-idle-time must be a positive integer"));
    reading->awaits_acknowledgement = false;
    return slice_is(option, "noack") ? allow_group_option(call, reading, "NOACK")
                                     : call_fail(call, ERR_SYNTAX);
}

static bool parse_reading(struct call *call, struct reading *reading)
{
    size_t at = 1;
    for (; at < call->argc && !(at + 1 < call->argc && slice_is(call->argv[at], "streams")); at++) {
        if (!parse_option(call, &at, reading))
            return false;
    }
    if (at == call->argc)
        return call_fail(call, ERR_SYNTAX);
    size_t following = call->argc - at - 1;
    reading->block.first_key = at + 1;
    reading->block.key_count = following / 2;
    if (following % 2 != 0) {
        reply_errorf(
            call->reply,
            "ERR Unbalanced '%s' list of streams: for each stream key an %s must be specified.",
            call->command->full_name, reading->is_by_group ? "ID or '>'" : "ID, '+', or '$'");
        return false;
    }
    return !reading->is_by_group || reading->group_at > 0 ||
           call_fail(call, "ERR Missing GROUP option for XREADGROUP");
}

static bool find_for_group(struct call *call, const struct reading *reading, size_t key_at,
                           struct source *source)
{
    struct slice group = call->argv[reading->group_at];
    if (!call_find_group(call, call->argv[key_at], group, &source->ref))
        return false;
    if (source->ref.group == NULL) {
        reply_errorf(
            call->reply,
            "NOGROUP No such key '%.*s' or consumer group '%.*s' in XREADGROUP with GROUP option",
            SLICE_FORMAT(call->argv[key_at]), SLICE_FORMAT(group));
        return false;
    }
    size_t id_at = key_at + reading->block.key_count;
    struct slice id = call->argv[id_at];
    if (is_symbol(id, '$') || is_symbol(id, '+')) {
        reply_errorf(call->reply,
                     "ERR The %c ID is meaningless in the context of XREADGROUP: you want to read "
                     "the history of this consumer by specifying a proper ID, or use the > ID to "
                     "get new messages. The %c ID would just return an empty result set.",
                     id.data[0], id.data[0]);
        return false;
    }
    source->after = STREAM_ID_MAX;
    return is_symbol(id, '>') || call_stream_id(call, id_at, &source->after);
}

static bool find_for_reader(struct call *call, const struct reading *reading, size_t key_at,
                            struct source *source)
{
    if (!call_find_typed(call, call->argv[key_at], TYPE_STREAM, &source->ref.key))
        return false;
    const struct stream *stream = source->ref.stream = stream_of(source->ref.key.entry);
    size_t id_at = key_at + reading->block.key_count;
    if (is_symbol(call->argv[id_at], '>'))
        return call_fail(call, "ERR The > ID can be specified only when calling XREADGROUP using "
                               "the GROUP <group> <consumer> option.");
    if (is_symbol(call->argv[id_at], '$')) {
        source->after = stream->counters.last_id;
    } else if (is_symbol(call->argv[id_at], '+')) {
        source->after = stream_top_id(&stream->entries);
        if (stream->entries.count > 0)
            stream_id_decrement(&source->after);
    } else {
        return call_stream_id(call, id_at, &source->after);
    }
    return true;
}

static void reply_source(struct reply *reply, const struct source *source)
{
    if (!reply->resp3)
        reply_array(reply, 2);
    reply_bulk(reply, source->ref.key.key);
}

/* What the consumer was given before and has not acknowledged. */
static void deliver_again(struct call *call, const struct reading *reading, struct source *source,
                          struct stream_consumer *consumer)
{
    struct group_ref *ref = &source->ref;
    stream_id_increment(&source->after);
    struct ordered_place place = stream_seek_pending(ref->group, consumer, source->after);
    size_t mark = call->reply->bytes.len;
    size_t count = 0;
    for (; count < reading->limit; count++) {
        const struct stream_pending *pending = stream_next_pending(ref->group, consumer, &place);
        struct stream_entry entry;
        if (pending == NULL)
            break;
        if (stream_find(&ref->stream->entries, pending->id, &entry)) {
            stream_put_pending(&ref->key, ref->group,
                               (struct stream_pending){entry.id, consumer, call->store->now_ms,
                                                       .delivery_count = stream_one_more_delivery(
                                                           pending->delivery_count)});
            reply_stream_entry(call->reply, &entry);
        } else {
            reply_array(call->reply, 2);
            reply_stream_id(call->reply, pending->id);
            reply_null_array(call->reply);
        }
    }
    reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, count);
}

/* With CLAIM an entry also says for how long it was idle, and how often it was delivered before. */
static void reply_with_history(struct reply *reply, const struct stream_entry *entry,
                               int64_t idle_ms, uint64_t delivery_count)
{
    reply_array(reply, 4);
    reply_stream_entry_parts(reply, entry);
    reply_integer(reply, idle_ms);
    reply_integer(reply, (int64_t)delivery_count);
}

/* A released entry counts as delivered in 1970. */
static int64_t idle_ms_of(const struct call *call, int64_t delivered_ms)
{
    return MIN(call_ms_since(call, delivered_ms), date_now(call->store));
}

/* The next pending entry by age that has not been deleted, or NULL. */
static const struct stream_age *next_by_age(const struct group_ref *ref,
                                            struct ordered_place *place, struct stream_entry *entry)
{
    const struct stream_age *age;
    do
        age = ordered_next(&ref->group->by_age, place);
    while (age != NULL && !stream_find(&ref->stream->entries, age->id, entry));
    return age;
}

/* Replies the entries that have been idle for long enough, longest first, and gives them to the
 * consumer. Returns how many. */
static size_t deliver_idle(struct call *call, const struct reading *reading, struct group_ref *ref,
                           struct stream_consumer *consumer)
{
    int64_t now_ms = call->store->now_ms;
    struct buffer claimed = {0};
    struct ordered_place place = {0};
    struct stream_entry entry;
    size_t count = 0;
    stream_index_ages(&ref->key, ref->group);
    for (const struct stream_age *age;
         count < reading->limit && (age = next_by_age(ref, &place, &entry)) != NULL &&
         idle_ms_of(call, age->delivered_ms) >= reading->claim_idle_ms;
         count++) {
        uint64_t deliveries = stream_find_pending(ref->group, entry.id)->delivery_count;
        reply_with_history(call->reply, &entry, idle_ms_of(call, age->delivered_ms), deliveries);
        *BUFFER_PUSH(&claimed, struct stream_pending) = (struct stream_pending){
            entry.id, consumer, now_ms, .delivery_count = stream_one_more_delivery(deliveries)};
    }
    for (size_t i = 0; i < count; i++)
        stream_put_pending(&ref->key, ref->group, BUFFER_ITEMS(&claimed, struct stream_pending)[i]);
    if (count > 0)
        stream_put_consumer(&ref->key, ref->group, consumer->name, now_ms, now_ms);
    buffer_free(&claimed);
    return count;
}

/* Replies up to so many entries after the id, and gives them to the consumer if there is one.
 * Returns how many. */
static size_t deliver_after(struct call *call, const struct reading *reading, struct source *source,
                            struct stream_consumer *consumer, size_t limit)
{
    struct group_ref *ref = &source->ref;
    if (!stream_id_before(source->after, ref->stream->counters.last_id))
        return 0;
    struct stream_iterator iterator = stream_seek_after(&ref->stream->entries, source->after);
    size_t count = 0;
    for (struct stream_entry entry; count < limit && stream_next(&iterator, &entry); count++) {
        if (reading->claim_idle_ms >= 0)
            reply_with_history(call->reply, &entry, 0, 0);
        else
            reply_stream_entry(call->reply, &entry);
        if (consumer != NULL)
            stream_deliver(&ref->key, ref->group,
                           &(struct stream_delivery){
                               stream_position_after(ref->stream, ref->group->position, entry.id),
                               consumer, call->store->now_ms, reading->awaits_acknowledgement});
    }
    return count;
}

/* False, with no reply, if there is nothing to deliver. */
static bool deliver_new(struct call *call, const struct reading *reading, struct source *source,
                        struct stream_consumer *consumer)
{
    size_t start = call->reply->bytes.len;
    reply_source(call->reply, source);
    size_t mark = call->reply->bytes.len;
    size_t count =
        reading->claim_idle_ms >= 0 ? deliver_idle(call, reading, &source->ref, consumer) : 0;
    count += deliver_after(call, reading, source, consumer, reading->limit - count);
    if (count > 0)
        reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, count);
    else
        call->reply->bytes.len = start;
    return count > 0;
}

static bool serve(struct call *call, const struct reading *reading, struct source *source)
{
    if (!reading->is_by_group)
        return deliver_new(call, reading, source, NULL);
    struct stream_consumer *consumer =
        call_greet_consumer(call, &source->ref, call->argv[reading->group_at + 1]);
    if (stream_id_equal(source->after, STREAM_ID_MAX)) {
        source->after = source->ref.group->position.last_id;
        return deliver_new(call, reading, source, consumer);
    }
    reply_source(call->reply, source);
    deliver_again(call, reading, source, consumer);
    return true;
}

/* When the next entry will have been idle for long enough. One that is delivered to another
 * consumer meanwhile wakes nobody, so at the latest when that one would have. */
static int64_t claimable_in_ms(const struct call *call, const struct reading *reading,
                               const struct source *sources)
{
    enum {
        EMPTY_RETRY_MIN_MS = 100
    };
    int64_t wait_ms = MAX(reading->claim_idle_ms, EMPTY_RETRY_MIN_MS);
    for (size_t i = 0; i < reading->block.key_count; i++) {
        struct stream_entry entry;
        const struct stream_age *age =
            next_by_age(&sources[i].ref, &(struct ordered_place){0}, &entry);
        if (age != NULL)
            wait_ms = MIN(wait_ms, reading->claim_idle_ms - idle_ms_of(call, age->delivered_ms));
    }
    return wait_ms;
}

/* In the later runs, $ must still mean the last id of now. */
static void block_with_fixed_ids(struct call *call, const struct reading *reading,
                                 const struct source *sources)
{
    struct block block = reading->block;
    if (reading->claim_idle_ms >= 0)
        block.retry_ms = claimable_in_ms(call, reading, sources);
    size_t argv_bytes = call->argc * sizeof *call->argv;
    block.argv = memcpy(memory_allocate(argv_bytes + block.key_count * sizeof sources->room),
                        call->argv, argv_bytes);
    struct slice *ids = block.argv + block.first_key + block.key_count;
    char *rooms = (char *)block.argv + argv_bytes;
    for (size_t i = 0; i < block.key_count; i++) {
        if (is_symbol(ids[i], '$'))
            ids[i] = stream_id_format(rooms + i * sizeof sources->room, sources[i].after);
    }
    call_block(call, block);
}

static void read_sources(struct call *call, const struct reading *reading, struct source *sources)
{
    for (size_t i = 0; i < reading->block.key_count; i++) {
        if (!(reading->is_by_group ? find_for_group : find_for_reader)(
                call, reading, reading->block.first_key + i, &sources[i]))
            return;
    }
    size_t mark = call->reply->bytes.len;
    size_t served = 0;
    for (size_t i = 0; i < reading->block.key_count && !call_reply_is_too_long(call); i++)
        served += serve(call, reading, &sources[i]);
    if (served > 0)
        reply_aggregate_at(call->reply, mark, call->reply->resp3 ? AGGREGATE_MAP : AGGREGATE_ARRAY,
                           served);
    else if (reading->may_block)
        block_with_fixed_ids(call, reading, sources);
    else
        reply_null_array(call->reply);
}

static void read_streams(struct call *call, bool is_by_group)
{
    struct reading reading = {.is_by_group = is_by_group,
                              .limit = SIZE_MAX,
                              .awaits_acknowledgement = true,
                              .claim_idle_ms = -1,
                              .block = {.type = TYPE_STREAM, .wakes_when_gone = is_by_group}};
    if (!parse_reading(call, &reading))
        return;
    struct scratch scratch;
    void *sources = scratch_open(&scratch, reading.block.key_count * sizeof(struct source));
    read_sources(call, &reading, sources);
    scratch_close(&scratch);
}

static void cmd_xread(struct call *call)
{
    read_streams(call, false);
}

static void cmd_xreadgroup(struct call *call)
{
    read_streams(call, true);
}

static void find_stream_keys(const struct slice *argv, size_t argc, key_argument_fn *visit,
                             void *context)
{
    /* The other options take only numbers. */
    size_t at = 1;
    while (at < argc && !slice_is(argv[at], "streams"))
        at += slice_is(argv[at], "group") ? 3 : 1;
    for (size_t i = 1; at + 2 * i < argc; i++)
        visit(context, at + i, KEY_READ);
}

#define STREAMS_SYNTAX "STREAMS key [key ...] id [id ...]"

static const struct command rows[] = {
    {"xread", cmd_xread, -4, CMD_READ | CMD_BLOCKING,
     .syntax = "[COUNT count] [BLOCK milliseconds] " STREAMS_SYNTAX,
     .summary = "Reads the entries after an id, or waits for them.", .find_keys = find_stream_keys},
    {"xreadgroup", cmd_xreadgroup, -7, CMD_WRITE | CMD_BLOCKING,
     .syntax = "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] "
               "[NOACK] " STREAMS_SYNTAX,
     .summary = "Reads entries as a consumer of a group, or waits for them.",
     .find_keys = find_stream_keys},
    {0},
};

const struct command_family stream_read_commands = {&GROUP_STREAM, rows};
