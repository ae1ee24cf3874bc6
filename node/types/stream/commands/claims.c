/* Commands that give pending entries to another consumer. */
#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/commands.h"

#include <sys/param.h>

enum {
    AUTOCLAIM_COUNT = 100,
    AUTOCLAIM_LOOKS_PER_CLAIM = 10
};

struct claim {
    struct group_ref ref;
    struct stream_consumer *consumer;
    int64_t idle_min_ms;
    int64_t delivered_ms;
    int64_t delivery_count; /* negative: count on */
    bool is_forced;
    bool replies_ids;
    size_t claimed_count;
};

/* Replies the entry if it changes hands. False if it was pending but has been deleted. */
static bool claim_one(struct call *call, struct claim *claim, struct stream_id id)
{
    struct group_ref *ref = &claim->ref;
    struct stream_entry entry;
    if (!stream_find(&ref->stream->entries, id, &entry))
        return !stream_acknowledge(&ref->key, ref->group, id);
    const struct stream_pending *pending = stream_find_pending(ref->group, id);
    if (pending != NULL ? call_ms_since(call, pending->delivered_ms) < claim->idle_min_ms
                        : !claim->is_forced)
        return true;
    uint64_t deliveries = pending != NULL ? pending->delivery_count : 1;
    if (claim->delivery_count >= 0)
        deliveries = (uint64_t)claim->delivery_count;
    else if (!claim->replies_ids)
        deliveries = stream_one_more_delivery(deliveries);
    stream_put_pending(&ref->key, ref->group,
                       (struct stream_pending){id, claim->consumer, claim->delivered_ms,
                                               .delivery_count = deliveries});
    if (claim->replies_ids)
        reply_stream_id(call->reply, id);
    else
        reply_stream_entry(call->reply, &entry);
    claim->claimed_count++;
    return true;
}

/* Puts the header before the entries that claim_one replied. */
static void finish_claim(struct call *call, struct claim *claim, size_t mark)
{
    int64_t now_ms = call->store->now_ms;
    if (claim->claimed_count > 0)
        stream_put_consumer(&claim->ref.key, claim->ref.group, call->argv[3], now_ms, now_ms);
    reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, claim->claimed_count);
}

static bool parse_number(struct call *call, size_t at, const char *what, const char *command,
                         int64_t *number)
{
    if (number_parse_integer(call->argv[at], number))
        return true;
    reply_errorf(call->reply, "ERR Invalid %s argument for %s", what, command);
    return false;
}

/* Moves *at to the option's last argument. */
static bool parse_claim_option(struct call *call, size_t *at, struct claim *claim,
                               struct stream_id *last_id, int64_t *date_ms)
{
    struct slice option = call->argv[*at];
    bool has_value = *at + 1 < call->argc;
    int64_t idle_ms;
    if (has_value && slice_is(option, "time"))
        return parse_number(call, ++*at, "TIME option", "XCLAIM", date_ms);
    if (has_value && slice_is(option, "retrycount"))
        return parse_number(call, ++*at, "RETRYCOUNT option", "XCLAIM", &claim->delivery_count);
    if (has_value && slice_is(option, "lastid"))
        return call_stream_id(call, ++*at, last_id);
    if (has_value && slice_is(option, "idle")) {
        if (!parse_number(call, ++*at, "IDLE option", "XCLAIM", &idle_ms))
            return false;
        *date_ms = date_now(call->store) - MAX(idle_ms, 0);
    } else if (slice_is(option, "force")) {
        claim->is_forced = true;
    } else if (slice_is(option, "justid")) {
        claim->replies_ids = true;
    } else {
        reply_errorf(call->reply, "ERR Unrecognized XCLAIM option '%.*s'", SLICE_FORMAT(option));
        return false;
    }
    return true;
}

static void cmd_xclaim(struct call *call)
{
    int64_t date_ms = date_now(call->store);
    struct claim claim = {.delivery_count = -1};
    if (!call_require_key_and_group(call, &claim.ref) ||
        !parse_number(call, 4, "min-idle-time", "XCLAIM", &claim.idle_min_ms))
        return;
    size_t ids_end = 5;
    for (struct stream_id id; ids_end < call->argc && stream_id_parse(call->argv[ids_end], 0, &id);)
        ids_end++;
    struct stream_position position = {.entries_read = claim.ref.group->position.entries_read};
    for (size_t at = ids_end; at < call->argc; at++) {
        if (!parse_claim_option(call, &at, &claim, &position.last_id, &date_ms))
            return;
    }
    if (date_ms < 0 || date_ms > date_now(call->store))
        date_ms = date_now(call->store);
    claim.delivered_ms = date_to_time(call->store, date_ms);
    if (stream_id_before(claim.ref.group->position.last_id, position.last_id))
        stream_put_group(&claim.ref.key, call->argv[2], position);
    claim.consumer = call_greet_consumer(call, &claim.ref, call->argv[3]);
    size_t mark = call->reply->bytes.len;
    for (size_t at = 5; at < ids_end; at++)
        claim_one(call, &claim, stream_id_at(call, at));
    finish_claim(call, &claim, mark);
}

static bool parse_autoclaim(struct call *call, struct claim *claim, struct stream_id *start,
                            int64_t *count)
{
    if (!parse_number(call, 4, "min-idle-time", "XAUTOCLAIM", &claim->idle_min_ms) ||
        !call_stream_start(call, 5, start))
        return false;
    for (size_t at = 6; at < call->argc; at++) {
        if (slice_is(call->argv[at], "justid"))
            claim->replies_ids = true;
        else if (at + 1 == call->argc || !slice_is(call->argv[at], "count"))
            return call_fail(call, ERR_SYNTAX);
        else if (!call_integer_in(call, ++at, 1, INT64_MAX / 16, "ERR COUNT must be > 0", count))
            return false;
    }
    return true;
}

/* Returns the id from which to go on, or zero at the end. Adds deleted entries' ids to the list. */
static struct stream_id claim_from(struct call *call, struct claim *claim, struct stream_id start,
                                   size_t count, struct buffer *deleted)
{
    const struct stream_group *group = claim->ref.group;
    struct ordered_place place = stream_seek_pending(group, NULL, start);
    for (size_t looks = 0;; looks++) {
        const struct stream_pending *pending = stream_next_pending(group, NULL, &place);
        if (pending == NULL)
            return STREAM_ID_MIN;
        struct stream_id id = pending->id;
        if (looks == count * AUTOCLAIM_LOOKS_PER_CLAIM ||
            claim->claimed_count + BUFFER_COUNT(deleted, struct stream_id) == count)
            return id;
        if (!claim_one(call, claim, id)) {
            *BUFFER_PUSH(deleted, struct stream_id) = id;
            place = stream_seek_pending(group, NULL, id);
        }
    }
}

static void cmd_xautoclaim(struct call *call)
{
    struct claim claim = {.delivered_ms = call->store->now_ms, .delivery_count = -1};
    struct stream_id start;
    int64_t count = AUTOCLAIM_COUNT;
    if (!parse_autoclaim(call, &claim, &start, &count) ||
        !call_require_key_and_group(call, &claim.ref))
        return;
    claim.consumer = call_greet_consumer(call, &claim.ref, call->argv[3]);
    reply_array(call->reply, 3);
    size_t mark = call->reply->bytes.len;
    struct buffer deleted = {0};
    struct reply next = {0};
    reply_stream_id(&next, claim_from(call, &claim, start, (size_t)count, &deleted));
    finish_claim(call, &claim, mark);
    buffer_insert(&call->reply->bytes, mark, buffer_slice(&next.bytes));
    reply_array(call->reply, BUFFER_COUNT(&deleted, struct stream_id));
    for (size_t i = 0; i < BUFFER_COUNT(&deleted, struct stream_id); i++)
        reply_stream_id(call->reply, BUFFER_ITEMS(&deleted, struct stream_id)[i]);
    buffer_free(&next.bytes);
    buffer_free(&deleted);
}

static const struct command rows[] = {
    {"xclaim", cmd_xclaim, -6, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] "
     "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
     .summary = "Gives pending entries to another consumer."},
    {"xautoclaim", cmd_xautoclaim, -6, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_DELETE),
     "key group consumer min-idle-time start [COUNT count] [JUSTID]",
     .summary = "Finds entries that have been pending too long, and gives them to a consumer."},
    {0},
};

const struct command_family stream_claim_commands = {&GROUP_STREAM, rows};
