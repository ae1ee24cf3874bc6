#include "node/types/stream/commands/trim.h"

#include <sys/param.h>

enum {
    /* Unless told otherwise, a rough trim removes at most so many nodes' worth of entries. */
    ROUGH_TRIM_NODES = 100,
    ROUGH_TRIM_ENTRIES_MAX = 1000000,
    DEFAULT_NODE_ENTRIES = 100,
};

bool trim_is_option(const struct call *call, size_t at)
{
    struct slice option = call->argv[at];
    return at + 1 < call->argc &&
           (slice_is(option, "maxlen") || slice_is(option, "minid") || slice_is(option, "limit"));
}

bool trim_parse_option(struct call *call, size_t *at, struct trim *trim)
{
    struct slice option = call->argv[(*at)++];
    if (slice_is(option, "limit"))
        return call_stream_amount(call, *at, "ERR The LIMIT argument must be >= 0.", &trim->limit);
    if (trim->kind != TRIM_NOTHING)
        return call_fail(
            call, "ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
    if (*at + 1 < call->argc) {
        trim->is_rough = is_symbol(call->argv[*at], '~');
        *at += trim->is_rough || is_symbol(call->argv[*at], '=');
    }
    trim->kind = option.len == SLICE("minid").len ? TRIM_TO_ID : TRIM_TO_LENGTH;
    return trim->kind == TRIM_TO_ID
               ? call_stream_id(call, *at, &trim->min_id)
               : call_stream_amount(call, *at, "ERR The MAXLEN argument must be >= 0.",
                                    &trim->length);
}

bool trim_check(struct call *call, const struct trim *trim, bool is_required)
{
    if (trim->limit > 0 && trim->kind == TRIM_NOTHING)
        return call_fail(
            call, "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    if (is_required && trim->kind == TRIM_NOTHING)
        return call_fail(call, "ERR syntax error, XTRIM must be called with a trimming strategy");
    /* Redis makes a rough trim exact before it passes it on, and leaves the LIMIT in. */
    return trim->limit < 0 || trim->is_rough || call->is_replayed ||
           call_fail(call, "ERR syntax error, LIMIT cannot be used without the special ~ option");
}

static size_t excess_of(const struct stream_entries *entries, const struct trim *trim, size_t limit)
{
    if (trim->kind == TRIM_TO_ID)
        return stream_count_before(entries, trim->min_id, limit);
    return MIN(entries->count - MIN((size_t)trim->length, entries->count), limit);
}

/* A rough trim takes whole blocks, or whole nodes as Redis would have them where that is more. */
static size_t rough_excess_of(const struct stream_entries *entries, const struct trim *trim,
                              int64_t node_setting)
{
    size_t node = node_setting > 0 ? MIN((size_t)node_setting, (size_t)ROUGH_TRIM_ENTRIES_MAX)
                                   : DEFAULT_NODE_ENTRIES;
    size_t limit = trim->limit >= 0 ? stream_limit(trim->limit)
                                    : MIN(node * ROUGH_TRIM_NODES, (size_t)ROUGH_TRIM_ENTRIES_MAX);
    size_t excess = excess_of(entries, trim, limit);
    size_t in_blocks = stream_count_in_whole_blocks(entries, excess);
    return excess < node ? in_blocks : MAX(in_blocks, excess - excess % node);
}

static struct stream_id last_of_first(const struct stream_entries *entries, size_t count)
{
    struct stream_iterator iterator = stream_seek(entries, STREAM_ID_MIN);
    struct stream_entry entry = {0};
    while (count-- > 0)
        stream_next(&iterator, &entry);
    return entry.id;
}

/* Removes up to so many entries that no group needs, and goes on past those that one does. */
static size_t trim_acknowledged(struct key_ref *ref, const struct trim *trim, size_t wanted)
{
    const struct stream *stream = stream_of(ref->entry);
    struct stream_counters counters = stream->counters;
    struct stream_id last = references_delivered_to_all(stream);
    struct stream_iterator iterator = stream_seek(&stream->entries, STREAM_ID_MIN);
    size_t leading_count = 0;
    size_t deleted_count = 0;
    bool has_passed_one = false;
    for (struct stream_entry entry;
         leading_count + deleted_count < wanted && stream_next(&iterator, &entry) &&
         !stream_id_before(last, entry.id) &&
         (trim->kind != TRIM_TO_ID || stream_id_before(entry.id, trim->min_id));) {
        if (references_exist(stream, entry.id)) {
            has_passed_one = true;
        } else if (has_passed_one) {
            deleted_count += stream_delete(ref, entry.id);
            iterator = stream_seek(&stream->entries, entry.id);
        } else {
            leading_count++;
        }
    }
    /* Unlike a deletion, a trim leaves the highest deleted id as it was. */
    if (deleted_count > 0)
        stream_set_counters(ref, counters);
    stream_trim(ref, leading_count, EVENT_XTRIM);
    if (leading_count == 0 && deleted_count > 0)
        key_announce(ref, EVENT_XTRIM);
    return leading_count + deleted_count;
}

size_t trim_apply(struct call *call, struct key_ref *ref, const struct trim *trim)
{
    const struct stream_entries *entries = &stream_of(ref->entry)->entries;
    size_t count = trim->is_rough
                       ? rough_excess_of(entries, trim, call->host->config->stream_node_max_entries)
                       : excess_of(entries, trim, SIZE_MAX);
    if (count > 0 && trim->references == REFERENCES_PROTECT)
        return trim_acknowledged(ref, trim, count);
    if (count > 0 && trim->references == REFERENCES_GO)
        references_drop_up_to(ref, last_of_first(entries, count));
    stream_trim(ref, count, EVENT_XTRIM);
    return count;
}
