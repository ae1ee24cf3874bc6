/* The checker's application: a writer, and a reader on each node, each in a thread of its own. */
#pragma once

#include "tools/common/failure.h"
#include "tools/lab/check/history.h"

#include <jansson.h>

struct recording {
    struct buffer writes;
    struct buffer reads;
    int64_t refused_reads; /* answered with an error */
    int64_t failovers;
};

struct workload *workload_start(const json_t *status, int64_t seed);
/* Frees the workload. The caller frees the recording's buffers. */
struct recording workload_stop(struct workload *workload);
/* Asks the primaries which writes they still know of. */
bool workload_find_survivors(struct recording *recording, const json_t *status,
                             struct failure *failure);
