/* The source's side of a move. A node has one at a time. */
#pragma once

#include "node/engine/moves/export_state.h"

/* The slots must be the shard's own, and the target another shard with a record. */
void export_start(struct export *export, const struct directory_entry *target,
                  const struct slot_set *slots);
/* False if it is too late. */
bool export_cancel(struct export *export);
/* Goes on as far as it can without copying. Call it between commands. */
void export_review(struct export *export);
/* Copies a few keys. False if it cannot now. */
bool export_step(struct export *export);
void export_free(struct export *export);
