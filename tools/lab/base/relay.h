/* A TCP relay in front of one node that delays, stalls or cuts the links through it. */
#pragma once

#include <ev.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* What is wrong with one end of a link. A link suffers the faults of both its ends. */
struct faults {
    int64_t lag_ms;   /* delays the bytes from the node behind the relay to the caller */
    bool partitioned; /* nothing passes, and nobody is told */
    bool cut;         /* links are closed, and new ones refused */
    bool ignores_lag; /* as a caller */
};

/* The faults of whoever opened that connection. NULL is an outsider, who suffers none. */
typedef const struct faults *relay_identify_fn(void *context, int fd);

struct relay {
    struct ev_loop *loop;
    const struct faults *target;
    int target_port;
    relay_identify_fn *identify;
    void *context;
    /* Set by relay_open. */
    int port;
    ev_io listener;
    LIST_HEAD(, link) links;
};

/* Listens on a free port. False, with errno, if it cannot. */
bool relay_open(struct relay *relay);
/* To be called after any faults have changed. */
void relay_review(struct relay *relay);
void relay_close(struct relay *relay);
