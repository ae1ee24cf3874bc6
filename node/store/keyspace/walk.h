/* Copies a store that keeps changing, in slices, without holding up any writer.
 *
 * The receiver is a loading store. It must get the walk's changes and every live change from the
 * walk's start on, in the order in which they were emitted. When the walk is done, the two stores
 * are equal. Keys that are past their deadline are sent too. */
#pragma once

#include "node/store/keyspace/store.h"

enum walk_status {
    WALK_MORE,
    WALK_DONE,
    WALK_BROKEN, /* store_adopt replaced the data */
};

struct walk;

struct walk *walk_start(struct store *store);
/* Emits about so many bytes of changes. Call it between commands, never inside one. */
enum walk_status walk_step(struct walk *walk, size_t bytes, change_fn *emit, void *context);
void walk_destroy(struct walk *walk);
