/* A snapshot of the keys that a node needs, and then their changes. After any break the watch
 * starts from a new snapshot: revisions alone cannot show that the store is still the same. */
#pragma once

#include "node/server/coordinator/members.h"

/* Most changes are to reports, and etcd pays for each node that it tells of one. So a node watches
 * only those of its own shard, in a second stream. */
enum scope {
    SCOPE_RECORDS,
    SCOPE_REPORTS,
    SCOPE_COUNT
};

struct watch_stream {
    struct watch *watch;
    enum scope scope;
    struct gateway_call events, audit;
    int64_t revision;   /* of the snapshot, or of the last change after it */
    size_t entry_count; /* as of that revision */

    /* A stream can die without a sign, so it is compared with the store when that is ahead. */
    ev_timer audit_timer;
    int64_t audited_revision;
    int64_t revision_at_probe;
};

struct watch {
    struct gateway *gateway;
    void (*on_snapshot)(struct watch *watch);
    struct watch_stream streams[SCOPE_COUNT];
    bool has_snapshot;
    int64_t outcome_revision; /* the latest that the listener has heard of by a transaction */
    unsigned failures;        /* since the streams last lasted until a probe */

    /* The snapshot that is being read. */
    struct gateway_call page;
    json_t *entries;
    enum scope page_scope;
    int64_t snapshot_revision;
};

void watch_init(struct watch *watch, struct gateway *gateway, void (*on_snapshot)(struct watch *));
/* Until the next news. */
void watch_stop(struct watch *watch);
void watch_take_news(struct watch *watch, struct probe_news news);
