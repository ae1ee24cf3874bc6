/* Deletes the keys of stale slots, in slices. Only a primary may. */
#pragma once

#include "node/store/keyspace/slot_state.h"

/* Deletes a few, and forgets the stale slots after the last. False if there were none. */
bool slot_sweep_step(struct store *store);

/* Whether memory is held by stale keys, or by those of a move that is given up for it. */
bool slot_sweep_can_free(const struct store *store);
/* A step that gives such a move up if need be. */
bool slot_sweep_make_room(struct store *store);
