/* What the listener has yet to hear. It waits for the end of the turn, since the loop also runs in
 * the middle of a long script. Entries are arrays of etcd's key-values, which are taken over; one
 * without a `version` stands for a deletion. */
#pragma once

#include "node/config/config.h"
#include "replication/membership/coordinator.h"

#include <jansson.h>

/* Of several troubles, the listener hears the first. */
enum trouble_source {
    TROUBLE_MEMBERS,
    TROUBLE_WATCH,
    TROUBLE_TRANSACTIONS,
    TROUBLE_SOURCE_COUNT
};

/* All zeroes is an empty one. */
struct inbox {
    struct buffer notices;
    struct buffer troubles[TROUBLE_SOURCE_COUNT];
    struct buffer told_trouble;
};

void inbox_add_snapshot(struct inbox *inbox, json_t *entries, const char *local_host);
void inbox_add_changes(struct inbox *inbox, json_t *entries);
void inbox_add_outcome(struct inbox *inbox, uint64_t id, enum transaction_outcome outcome,
                       json_t *entries);
/* Returns the source's text, emptied, for the caller to write the trouble into, if there is one. */
struct buffer *inbox_reset_trouble(struct inbox *inbox, enum trouble_source source);

void inbox_deliver(struct inbox *inbox, const struct config *config,
                   const struct coordinator_listener *listener);
void inbox_free(struct inbox *inbox);

static inline bool inbox_has_notices(const struct inbox *inbox)
{
    return inbox->notices.len > 0;
}
