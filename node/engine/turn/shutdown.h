/* Stopping a node, on a signal or a command: pause writes, let replicas catch up, save, leave. */
#pragma once

#include "node/engine/state/engine.h"

/* The flags are config.h's. A client, if given, waits, and gets a reply only if it fails. */
void shutdown_begin(struct engine *engine, unsigned flags, struct client *client);
/* False if none is in progress. */
bool shutdown_abort(struct engine *engine);
/* 0 if none is in progress. */
int64_t shutdown_remaining_ms(const struct engine *engine);
/* A script that never ends must not keep the process alive. Its changes were never sent. */
void shutdown_while_busy(struct engine *engine);
/* Once a turn. Sets PHASE_STOPPED when it is done, and returns when it wants a turn. */
int64_t shutdown_work(struct engine *engine);
