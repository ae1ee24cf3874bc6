/* How many of the entries ever added a group has read. Deletions can make that unknowable, and the
 * answer is STREAM_READ_UNKNOWN then. */
#pragma once

#include "node/types/stream/storage/stream.h"

/* Where a group stands once it has read the next entry, which has this id. */
struct stream_position stream_position_after(const struct stream *stream,
                                             struct stream_position position, struct stream_id id);
/* False if the number of entries that it has yet to read is unknown. */
bool stream_lag(const struct stream *stream, struct stream_position position, int64_t *lag);
