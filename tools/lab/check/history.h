/* What one writer and some readers saw, and what the judge makes of it. Times are the monotonic
 * clock's. */
#pragma once

#include "proto/buffer.h"

enum {
    /* A longer wait between two acknowledgements is time without a primary. */
    OUTAGE_US = 100000,
    HISTORY_KEYS = 256,
    READ_MISSED = -1,
};

/* Writes do not overlap. A write's index in the history is also the value it stores. */
struct write_record {
    int64_t sent_us;
    int64_t answered_us;
    int32_t key;
    int32_t ttl_ms;
    bool acknowledged;
    bool survived; /* the last primary has it */
};

struct read_record {
    int64_t sent_us;
    int64_t answered_us;
    int32_t key;
    int32_t value; /* or READ_MISSED */
};

struct findings {
    int64_t reads;
    int64_t expired_reads;
    int64_t expired_worst_us;
    int64_t stale_reads;
    int64_t stale_worst_us;
    int64_t false_misses;
    int64_t foreign_reads; /* of a value that was never written to that key */
    int64_t acknowledged_writes;
    int64_t failed_writes;
    int64_t lost_writes;
    int64_t outage_us;
    int64_t outage_worst_us;
};

/* Both buffers are arrays of records, the writes in the order they were sent. Sorts the reads. */
struct findings history_judge(const struct buffer *writes, struct buffer *reads);
