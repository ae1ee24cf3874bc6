/* Converts between the cluster time that is stored and the dates that clients and Redis use. */
#pragma once

#include "node/store/keyspace/store.h"

/* From here on, 290 million years ahead, a date and its cluster time are the same number. So no
 * offset overflows, and NO_DEADLINE and the largest dates, by which clients mean never, stay. */
#define DATE_NEVER_MS (INT64_MAX - (INT64_C(1) << 56))

/* Never negative: what lies before 1970 is given as 0. */
static inline int64_t date_from_time(const struct store *store, int64_t time_ms)
{
    if (time_ms >= DATE_NEVER_MS)
        return time_ms;
    return time_ms > -store->date_offset_ms ? time_ms + store->date_offset_ms : 0;
}

/* Negative for a date from before the cluster time's zero. */
static inline int64_t date_to_time(const struct store *store, int64_t date_ms)
{
    if (date_ms >= DATE_NEVER_MS)
        return date_ms;
    return (date_ms > 0 ? date_ms : 0) - store->date_offset_ms;
}

/* A stored deadline is never negative. */
static inline int64_t date_to_deadline(const struct store *store, int64_t date_ms)
{
    int64_t time_ms = date_to_time(store, date_ms);
    return time_ms > 0 ? time_ms : 0;
}

static inline int64_t date_now(const struct store *store)
{
    return store->now_ms + store->date_offset_ms;
}
