#include "node/types/stream/commands/lag.h"

static bool has_deletions_from(const struct stream *stream, struct stream_id id)
{
    struct stream_id deleted = stream->counters.max_deleted_id;
    return stream->entries.count > 0 && !stream_id_is_zero(deleted) &&
           !stream_id_before(deleted, id);
}

/* It is known at the last id, and up to the first entry of a stream without holes. */
static int64_t added_up_to(const struct stream *stream, struct stream_id id)
{
    const struct stream_counters *counters = &stream->counters;
    struct stream_id first = stream->entries.first_id;
    if (counters->entries_added == 0)
        return 0;
    if (stream_id_before(counters->last_id, id))
        return STREAM_READ_UNKNOWN;
    if (stream->entries.count == 0)
        return (int64_t)counters->entries_added;
    if (!stream_id_is_zero(id) && stream_id_before(id, counters->max_deleted_id))
        return STREAM_READ_UNKNOWN;
    if (stream_id_equal(id, counters->last_id))
        return (int64_t)counters->entries_added;
    if (has_deletions_from(stream, first) || stream_id_before(first, id))
        return STREAM_READ_UNKNOWN;
    return (int64_t)(counters->entries_added - stream->entries.count + stream_id_equal(id, first));
}

static bool count_holds(const struct stream *stream, struct stream_position position)
{
    return position.entries_read != STREAM_READ_UNKNOWN &&
           !has_deletions_from(stream, position.last_id);
}

struct stream_position stream_position_after(const struct stream *stream,
                                             struct stream_position position, struct stream_id id)
{
    if (count_holds(stream, position) &&
        !stream_id_before(position.last_id, stream->entries.first_id))
        return (struct stream_position){id, (int64_t)((uint64_t)position.entries_read + 1)};
    return (struct stream_position){id, stream->counters.entries_added > 0 ? added_up_to(stream, id)
                                                                           : position.entries_read};
}

bool stream_lag(const struct stream *stream, struct stream_position position, int64_t *lag)
{
    struct stream_id first = stream->entries.first_id;
    *lag = 0;
    if (stream->counters.entries_added == 0 || stream->entries.count == 0)
        return true;
    *lag = (int64_t)stream->entries.count;
    if (stream_id_before(position.last_id, first) && !has_deletions_from(stream, first))
        return true;
    int64_t read = count_holds(stream, position) ? position.entries_read
                                                 : added_up_to(stream, position.last_id);
    *lag = (int64_t)(stream->counters.entries_added - (uint64_t)read);
    return read != STREAM_READ_UNKNOWN;
}
