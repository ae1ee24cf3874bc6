/* Slows down a replica whose full syncs keep failing, as when it is too old to load the data: each
 * try costs this node an RDB file. */
#pragma once

#include "replication/link.h"

enum {
    RETRIES_REPLICAS_MAX = 32
};

/* All zeroes is no failure. */
struct retries {
    struct retry {
        struct address address;
        unsigned failure_count; /* in a row */
        int64_t failed_at_us;
    } replicas[RETRIES_REPLICAS_MAX];
};

/* Returns the pause before its next try. The replica that failed longest ago makes room. */
int64_t retries_note_failure(struct retries *retries, const struct address *address,
                             int64_t now_us);
void retries_note_success(struct retries *retries, const struct address *address);
/* When the replica may be given another file; 0 if it has not failed. */
int64_t retries_next_at_us(struct retries *retries, const struct address *address);
