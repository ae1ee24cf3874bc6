/* What is wrong with the connections of applications. */
#pragma once

#include "tools/lab/front/commands.h"

/* Of one node's clients, or of the clients with one name. All zeroes is none. */
struct client_faults {
    int64_t delay_ms;         /* of replies */
    int64_t bytes_per_second; /* of each connection, each way */
    bool stalled;
    int64_t replies_to_lose; /* of writes; counts down */
    struct rejection rejection;
};

static inline bool client_faults_any(const struct client_faults *faults)
{
    return faults->delay_ms > 0 || faults->bytes_per_second > 0 || faults->stalled ||
           faults->replies_to_lose > 0 || faults->rejection.text[0] != '\0';
}
