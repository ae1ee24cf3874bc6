/* Copies a store that keeps changing, in slices, without holding up any writer.
 *
 * The receiver is a loading store. It must get the walk's changes and every live change from the
 * walk's start on, in the order in which they were emitted. When the walk is done, the two stores
 * are equal. Keys that are past their deadline are sent too. */
#pragma once

#include "node/store/keyspace/store.h"
#include "proto/slots.h"

enum walk_status {
    WALK_MORE,
    WALK_DONE,
    WALK_BROKEN, /* store_adopt replaced the data */
};

struct walk;

struct walk_counts {
    uint64_t visited;
    uint64_t taken;
};

struct walk *walk_start(struct store *store);
/* Only the keys in these slots, which must outlast it, and so only their live changes. */
struct walk *walk_start_in_slots(struct store *store, const struct slot_set *slots);
/* How many keys it has looked at, and how many of those it has sent or will send. */
struct walk_counts walk_counts(const struct walk *walk);
/* Emits about so many bytes of changes. Call it between commands, never inside one. */
enum walk_status walk_step(struct walk *walk, size_t bytes, change_fn *emit, void *context);
void walk_destroy(struct walk *walk);
