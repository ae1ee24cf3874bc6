/* Which clients have read which keys. */
#pragma once

#include "node/clients/tracking/table.h"
#include "node/types/call/call.h"

void tracking_remember_keys(struct tracking *tracking, const struct call *call);
/* They are then forgotten, until they read the key again. */
void tracking_tell_readers(struct tracking *tracking, struct slice key, uint64_t writer_id);
void tracking_tell_readers_matching(struct tracking *tracking, key_filter_fn *matches,
                                    const void *context);
/* Makes room by invalidating keys that have not changed. */
void tracking_trim_readers(struct tracking *tracking, size_t steps);
void tracking_forget_readers(struct tracking *tracking);
