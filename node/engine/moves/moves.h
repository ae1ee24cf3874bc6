/* A node's part in moves of slots, and which slots it serves. docs/architecture.md describes them.
 */
#pragma once

#include "node/engine/moves/assignment.h"
#include "node/engine/moves/reconcile.h"

/* What the slots that a node serves depend on. */
struct slot_causes {
    uint64_t slots_version;
    int64_t revision; /* of the shard's record */
    uint64_t directory_change_count;
};

struct moves {
    struct export export;
    struct imports imports;
    struct assignments assignments;
    struct reconciler reconciler;
    int64_t checked_revision; /* of the record, as a replica */
    struct slot_causes published;
    struct slot_causes reconciled; /* zeroes while there is more to do */
};

void moves_create(struct engine *engine);
/* After its clients are released. */
void moves_destroy(struct moves *moves);

/* Call between the membership's tick and replication's. It may log changes. */
void moves_review(struct engine *engine);
/* Works out the slots that are served and held. Call it once the stream has been applied, and
 * before a fresh read is given its answer. */
void moves_publish(struct engine *engine);
/* A short piece of copying, staging or sweeping. False if there is none to do now. */
bool moves_step(struct engine *engine);
/* Call once the files have had the turn's changes. True if the links have more to send. */
bool moves_flush(struct engine *engine);
