/* Deletes the keys of stale slots, in slices. Only a primary may. */
#pragma once

#include "node/store/keyspace/slot_state.h"

/* Deletes a few, and forgets the stale slots after the last. False if there were none. */
bool slot_sweep_step(struct store *store);

/* Whether memory is held by stale keys, or by those of a move that can still be given up. */
bool slot_sweep_can_free(const struct store *store);
/* A step that gives such a move up if need be: no key is evicted for one that is not served. */
bool slot_sweep_make_room(struct store *store);
