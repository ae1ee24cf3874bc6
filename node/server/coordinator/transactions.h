/* Transactions. One that goes to a bad member can only end as unknown, so a write waits until a
 * member has just answered, and for a snapshot of that member's store. */
#pragma once

#include "node/server/coordinator/watch.h"

#include <sys/queue.h>

struct transactions {
    struct gateway *gateway;
    struct watch *watch;
    TAILQ_HEAD(, transaction) all; /* the oldest first */
    ev_timer check;                /* runs while there are any */
    ev_timer pause;                /* after a failure, since the caller may try again at once */
    ev_timer trouble_expiry;
    ev_tstamp answered_at;
};

void transactions_init(struct transactions *transactions, struct gateway *gateway,
                       struct watch *watch);
/* Without outcomes. */
void transactions_free(struct transactions *transactions);

void transactions_add(struct transactions *transactions, uint64_t id,
                      const struct coordinator_write *writes, size_t count);
/* Gives up those that the news leave without hope. */
void transactions_take_news(struct transactions *transactions, struct probe_news news);
/* The chosen member has just answered. */
void transactions_send(struct transactions *transactions);
