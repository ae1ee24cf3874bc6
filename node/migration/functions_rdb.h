#pragma once

#include "node/store/keyspace/store.h"

/* Fills an empty buffer with an RDB file that has the store's functions and no key. */
void functions_rdb_write(const struct store *store, struct buffer *out);
