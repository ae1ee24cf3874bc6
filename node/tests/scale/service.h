/* Three members of etcd with so much CPU each, and the HTTP to them: this takes the place of
 * node/server/coordinator/transfer.c, so everything that a node's client sends is counted.
 *
 * A member works through one queue. A request passes it twice, on its way in and on its way out.
 * A watch has one revision in it at a time, and is never sent several in one line. */
#pragma once

#include "node/tests/scale/gateway.h"

#include <sys/queue.h>

#define SERVICE_URLS "http://etcd0:2379,http://etcd1:2379,http://etcd2:2379"

enum {
    SERVICE_MEMBERS = 3
};

/* Since the start. Bytes are those of the bodies, both ways. */
struct service_load {
    uint64_t probes, pages, audits, transactions, watches;
    uint64_t events;
    uint64_t bytes;
    uint64_t cpu_us;
};

struct service_member {
    TAILQ_HEAD(, transfer) queue;
    int64_t credit_us; /* of CPU; negative while it finishes something */
};

struct service {
    struct model_gateway gateway;
    int cores; /* of each member */
    struct service_member members[SERVICE_MEMBERS];
    TAILQ_HEAD(, transfer) travelling;
    TAILQ_HEAD(, transfer) streams;
    int64_t notified_revision;
    struct service_load load;
};

/* There is one at a time. `clock` gives it the time and its random numbers. */
void service_init(struct service *service, struct sim *clock, int cores);
/* After all clients. */
void service_free(struct service *service);
void service_step(struct service *service, int64_t elapsed_us);
/* Ends the watches of one member, as its restart would. */
void service_break_watches(struct service *service, int member);
bool service_is_idle(const struct service *service);
