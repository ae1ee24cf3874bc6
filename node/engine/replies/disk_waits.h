/* SAVE, BGSAVE and WAITAOF. */
#pragma once

#include "node/engine/replies/confirmations.h"

#define ERR_NO_LOCAL_LOG \
    "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."

/* These reply now or later. A timeout of zero is none. */
void wait_for_snapshot(struct confirmations *confirmations, struct call *call);
/* Until the end of the turn, when a snapshot takes its moment: the client's next commands must not
 * be in it. */
void wait_for_snapshot_start(struct confirmations *confirmations, struct call *call);
void wait_for_logs(struct confirmations *confirmations, struct call *call, bool local,
                   size_t replicas, int64_t timeout_ms);
/* Answers each that can be answered. */
void disk_waits_review(struct confirmations *confirmations, enum saver_outcome snapshot);
/* Whether a client waits for this node's log to be synced. */
bool disk_waits_want_sync(const struct confirmations *confirmations);
/* Gives every SAVE that waits an error. */
void disk_waits_fail_snapshot(struct confirmations *confirmations, const char *error);
