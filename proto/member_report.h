/* What a node says of itself under PREFIX/members/SHARD/NAME, as JSON. It shows which process has
 * the name, and while the shard has no primary, how far that process has come. */
#pragma once

#include "proto/buffer.h"

struct member_report {
    uint64_t id;
    uint64_t cluster_id; /* under which its data was written, or 0 */
    bool has_data;
    bool follows_outsider; /* a primary that has no coordinator yet */
    bool is_fenced;
    bool is_stopping;

    /* The rest is 0 unless it misses the primary of this epoch, or is fenced. */
    uint64_t epoch;
    bool is_orphaned; /* it has seen that every in-sync node has restarted, so this is final */
    bool is_whole;
    uint64_t data_epoch;
    uint64_t offset;
    int priority;
};

void report_encode(const struct member_report *report, struct buffer *json);
bool report_decode(struct slice json, struct member_report *report);
bool report_equal(const struct member_report *a, const struct member_report *b);
