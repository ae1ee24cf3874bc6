/* Moves the times in a change by a fixed amount, for data that passes from one clock to another. */
#pragma once

#include "node/store/keyspace/store.h"

/* The store is the one that the change is about to be applied to. */
void change_shift_deadline(struct store *store, struct change *change, int64_t shift_ms);
/* Also the times inside a value. The change may then point into `room`. */
void change_shift_times(struct store *store, struct change *change, int64_t shift_ms,
                        struct buffer *room);
