/* The target's side of moves. It takes one at a time, and other sources wait. */
#pragma once

#include "node/engine/moves/records.h"

struct import;

struct imports {
    struct engine *engine;
    TAILQ_HEAD(, import) all; /* oldest first */
    struct import *active;    /* whose slots are arriving */
    /* The last revision of this shard's record that a source was told to compare, or 0. What has
     * arrived must be kept until the record has another. */
    int64_t promised_revision;
};

void imports_init(struct imports *imports, struct engine *engine);
void imports_free(struct imports *imports);
/* For a connection that has sent LAPSE.SYNC MOVE. */
struct link *imports_accept(struct imports *imports, const struct address *source);
/* Ends those that cannot go on, and starts the next. Call it between commands. */
void imports_review(struct imports *imports);
/* Takes one message. False if there is none, or it must wait. */
bool imports_step(struct imports *imports);
/* Whether a source waits for the append-only file to be synced. */
bool imports_want_sync(const struct imports *imports);
/* Tells the sources what is safe by now. True if it has sent anything. */
bool imports_answer(struct imports *imports);
