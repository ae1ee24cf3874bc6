/* Which of a move's messages the target has made safe: its in-sync replicas and its append-only
 * file have what they brought. */
#pragma once

#include "node/engine/moves/records.h"
#include "replication/moves/link.h"

/* All zeroes is a move without messages. */
struct receipts {
    uint64_t taken_bytes;
    struct buffer waiting;
};

struct confirmation {
    uint64_t bytes; /* of all messages that are safe, or 0 if no more are */
    bool is_settled;
    bool is_finished;
};

/* Once a message of so many bytes has been applied. */
void receipts_add(struct receipts *receipts, struct engine *engine, enum move_message kind,
                  size_t bytes);
bool receipts_want_sync(const struct receipts *receipts, const struct engine *engine);
struct confirmation receipts_take_safe(struct receipts *receipts, const struct engine *engine);
