/* Brings the slots of a primary's data in line with its shard's record. Every move ends here, done
 * or undone, and so does what a failover or a restart has left of one. */
#pragma once

#include "node/engine/moves/export.h"
#include "node/engine/moves/import.h"

struct reconciler {
    uint64_t epoch;          /* in which it last succeeded */
    unsigned withheld_count; /* of slots that it has warned of */
};

/* Whether the data has been reconciled with this shard's record before. */
bool reconcile_knows_data(const struct engine *engine);
/* For a node that may write, with no write of the record under way. False if it has to be called
 * again even if nothing changes. */
bool reconcile(struct reconciler *reconciler, struct engine *engine, const struct export *export,
               const struct imports *imports);
/* For a node that has joined, and does not lead. Ends the process if, as the primary, it would take
 * or have other shards' keys. */
void reconcile_check_replica(struct engine *engine);
/* For a node without cluster-enabled whose data has been in a cluster. */
void reconcile_leave_cluster(struct engine *engine);
