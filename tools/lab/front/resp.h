/* Finding the ends and the parts of RESP2 and RESP3 replies, in place. */
#pragma once

#include "proto/slice.h"

enum resp_status {
    RESP_COMPLETE,
    RESP_INCOMPLETE,
    RESP_MALFORMED
};

/* A scalar, or the head of an aggregate. */
struct resp_item {
    char type; /* its first byte; '_' for every kind of null */
    struct slice text;
    int64_t children; /* the values that follow as its parts: twice a map's pairs */
};

/* Takes one item off the front of `rest`. */
enum resp_status resp_take(struct slice *rest, struct resp_item *item);

/* How far an incomplete value was checked. All zeroes at its start. */
struct resp_progress {
    size_t checked_len;
    int64_t values_left;
};

/* Once the value at the start of `input` is complete, checked_len is its size. */
enum resp_status resp_scan(struct resp_progress *progress, struct slice input);
