/* Under replica-reads fresh: holds each read until the primary has answered a question that left
 * after the read had arrived. */
#pragma once

#include "node/engine/state/engine.h"

/* For a command that looks at the data, while state.reads_are_fresh. If it may run, the store has
 * the primary's time for it. */
enum verdict fresh_reads_admit(struct call *call);
/* Lets the held clients go on whose answer has come or whose time is up. Call it after a tick. */
void fresh_reads_review(struct engine *engine);
void fresh_reads_forget(struct engine *engine, struct client *client);
