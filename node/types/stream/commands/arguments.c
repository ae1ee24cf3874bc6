#include "node/types/stream/commands/arguments.h"

#include <errno.h>
#include <stdlib.h>

/* Redis also takes what strtoull does, such as a sign or leading spaces, short of a plain negative
 * number. */
static __attribute__((noinline)) bool parse_odd_half(struct slice text, uint64_t *half)
{
    enum {
        ODD_LEN_MAX = 127
    };
    char terminated[ODD_LEN_MAX + 1];
    if (text.len == 0 || text.len > ODD_LEN_MAX || number_parse_integer(text, &(int64_t){0}))
        return false;
    *slice_copy_to(terminated, text) = '\0';
    char *end;
    errno = 0;
    *half = strtoull(terminated, &end, 10);
    return errno == 0 && end == terminated + text.len;
}

static inline bool parse_half(struct slice text, uint64_t *half)
{
    return number_parse_unsigned(text, half) || parse_odd_half(text, half);
}

bool stream_id_parse(struct slice text, uint64_t sequence, struct stream_id *id)
{
    const char *dash = text.len > 0 ? memchr(text.data, '-', text.len) : NULL;
    struct slice ms = {text.data, dash != NULL ? (size_t)(dash - text.data) : text.len};
    id->sequence = sequence;
    return parse_half(ms, &id->ms) &&
           (dash == NULL || parse_half(slice_after(text, ms.len + 1), &id->sequence));
}

struct slice stream_id_format(char room[STREAM_ID_TEXT_MAX], struct stream_id id)
{
    size_t len = number_format_unsigned(room, id.ms).len;
    room[len++] = '-';
    return (struct slice){room, len + number_format_unsigned(room + len, id.sequence).len};
}

bool call_stream_id(struct call *call, size_t position, struct stream_id *id)
{
    return stream_id_parse(call->argv[position], 0, id) || call_fail(call, ERR_STREAM_ID);
}

bool call_stream_ids(struct call *call, size_t first, size_t end)
{
    struct stream_id id;
    for (size_t i = first; i < end; i++) {
        if (!call_stream_id(call, i, &id))
            return false;
    }
    return true;
}

struct stream_id stream_id_at(const struct call *call, size_t position)
{
    struct stream_id id = {0};
    stream_id_parse(call->argv[position], 0, &id);
    return id;
}

static bool parse_bound(struct call *call, struct slice text, uint64_t sequence,
                        struct stream_id *id)
{
    *id = is_symbol(text, '+') ? STREAM_ID_MAX : STREAM_ID_MIN;
    return is_symbol(text, '+') || is_symbol(text, '-') || stream_id_parse(text, sequence, id) ||
           call_fail(call, ERR_STREAM_ID);
}

bool call_stream_bound(struct call *call, size_t position, struct stream_id *id)
{
    return parse_bound(call, call->argv[position], 0, id);
}

static bool parse_range_end(struct call *call, struct slice text, bool is_start,
                            struct stream_id *id)
{
    uint64_t sequence = is_start ? 0 : UINT64_MAX;
    if (text.len < 2 || text.data[0] != '(')
        return parse_bound(call, text, sequence, id);
    if (!stream_id_parse(slice_after(text, 1), sequence, id))
        return call_fail(call, ERR_STREAM_ID);
    if (is_start)
        return stream_id_increment(id) || call_fail(call, "ERR invalid start ID for the interval");
    return stream_id_decrement(id) || call_fail(call, "ERR invalid end ID for the interval");
}

bool call_stream_start(struct call *call, size_t position, struct stream_id *id)
{
    return parse_range_end(call, call->argv[position], true, id);
}

bool call_stream_end(struct call *call, size_t position, struct stream_id *id)
{
    return parse_range_end(call, call->argv[position], false, id);
}

bool call_stream_amount(struct call *call, size_t at, const char *error, int64_t *amount)
{
    return call_integer(call, at, amount) && (*amount >= 0 || call_fail(call, error));
}

bool call_find_group(struct call *call, struct slice key, struct slice name, struct group_ref *ref)
{
    if (!call_find_typed(call, key, TYPE_STREAM, &ref->key))
        return false;
    ref->stream = stream_of(ref->key.entry);
    ref->group = stream_find_group(ref->stream, name);
    return true;
}

bool call_require_key_and_group(struct call *call, struct group_ref *ref)
{
    if (!call_find_group(call, call->argv[1], call->argv[2], ref))
        return false;
    if (ref->group == NULL)
        reply_errorf(call->reply, "NOGROUP No such key '%.*s' or consumer group '%.*s'",
                     SLICE_FORMAT(call->argv[1]), SLICE_FORMAT(call->argv[2]));
    return ref->group != NULL;
}

bool call_require_group(struct call *call, const char *error_without_key, struct group_ref *ref)
{
    if (!call_find_group(call, call->argv[2], call->argv[3], ref))
        return false;
    if (ref->key.entry == NULL)
        return call_fail(call, error_without_key);
    if (ref->group == NULL)
        reply_errorf(call->reply, "NOGROUP No such consumer group '%.*s' for key name '%.*s'",
                     SLICE_FORMAT(call->argv[3]), SLICE_FORMAT(call->argv[2]));
    return ref->group != NULL;
}

struct stream_consumer *call_greet_consumer(struct call *call, struct group_ref *ref,
                                            struct slice name)
{
    int64_t now_ms = call->store->now_ms;
    struct stream_consumer *consumer = stream_find_consumer(ref->group, name);
    if (consumer == NULL) {
        consumer = stream_put_consumer(&ref->key, ref->group, name, now_ms, STREAM_NEVER_ACTIVE);
        key_announce(&ref->key, EVENT_XGROUP_CREATECONSUMER);
    }
    key_before_edit(&ref->key);
    consumer->seen_ms = now_ms;
    return consumer;
}

void reply_stream_id(struct reply *reply, struct stream_id id)
{
    char room[STREAM_ID_TEXT_MAX];
    reply_bulk(reply, stream_id_format(room, id));
}

void reply_stream_entry(struct reply *reply, const struct stream_entry *entry)
{
    reply_array(reply, 2);
    reply_stream_entry_parts(reply, entry);
}

void reply_stream_entry_parts(struct reply *reply, const struct stream_entry *entry)
{
    reply_stream_id(reply, entry->id);
    reply_array(reply, 2 * entry->field_count);
    const char *names = entry->names.data;
    const char *values = entry->values;
    char room[NUMBER_TEXT_MAX];
    for (size_t i = 0; i < entry->field_count; i++) {
        reply_bulk(reply, stream_take_text(&names, room));
        reply_bulk(reply, stream_take_text(&values, room));
    }
}

void reply_stream_range(struct reply *reply, const struct stream *stream, struct stream_range range)
{
    struct stream_iterator iterator = range.is_reversed
                                          ? stream_seek_after(&stream->entries, range.end)
                                          : stream_seek(&stream->entries, range.start);
    size_t mark = reply->bytes.len;
    size_t count = 0;
    struct stream_entry entry;
    for (; count < range.limit; count++) {
        if (!(range.is_reversed ? stream_previous : stream_next)(&iterator, &entry) ||
            stream_id_before(entry.id, range.start) || stream_id_before(range.end, entry.id))
            break;
        reply_stream_entry(reply, &entry);
    }
    reply_aggregate_at(reply, mark, AGGREGATE_ARRAY, count);
}
