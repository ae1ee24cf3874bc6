/* The end of a node: the only time that the keyspace's thread waits for the disk. */
#pragma once

#include "node/engine/state/engine.h"

/* Syncs the log and saves as SHUTDOWN's flags ask. False, with a log line, if that failed. */
bool last_save(struct engine *engine, unsigned shutdown_flags);
