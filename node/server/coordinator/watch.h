/* A snapshot of the keys under the prefix, and then their changes. After any break the watch starts
 * from a new snapshot: revisions alone cannot show that the store is still the same. */
#pragma once

#include "node/server/coordinator/members.h"

struct watch {
    struct gateway *gateway;
    void (*on_snapshot)(struct watch *watch);
    struct gateway_call page, stream, audit;
    json_t *entries; /* of the snapshot that is being read */
    bool has_snapshot;
    int64_t revision;         /* of the snapshot, or of the last change after it */
    int64_t outcome_revision; /* the latest that the listener has heard of by a transaction */
    unsigned failures;        /* since a stream last lasted until a probe */

    /* A stream can die without a sign, so it is compared with the store when that is ahead. */
    ev_timer audit_timer;
    int64_t audited_revision;
    int64_t revision_at_audit;
};

void watch_init(struct watch *watch, struct gateway *gateway, void (*on_snapshot)(struct watch *));
/* Until the next news. */
void watch_stop(struct watch *watch);
void watch_take_news(struct watch *watch, struct probe_news news);
