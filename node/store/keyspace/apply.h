/* Makes a change that another store emitted. */
#pragma once

#include "node/store/keyspace/store.h"

/* Reads no time, and emits the change again. False if it does not fit the data, which means that
 * the two stores have diverged. While store->loading, a change to an absent key is skipped. */
bool store_apply(struct store *store, const struct change *change);
