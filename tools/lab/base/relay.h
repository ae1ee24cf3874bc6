/* Carries the links that other processes of the lab open to one of them, and delays, stalls or
 * cuts them. */
#pragma once

#include "tools/lab/base/faults.h"

#include <ev.h>
#include <sys/queue.h>

struct relay {
    struct ev_loop *loop;
    const struct faults *target;
    LIST_HEAD(, link) links;
};

/* Takes over a connection, for that port of LOOPBACK_INNER. A NULL caller suffers no fault. */
void relay_accept(struct relay *relay, int fd, const struct faults *caller, int target_port);
/* To be called after any faults have changed. */
void relay_review(struct relay *relay);
void relay_drop_caller(struct relay *relay, const struct faults *caller);
void relay_close(struct relay *relay);
