/* Commands that block until a key has something for them. They run again, oldest first, after a
 * change to one of their keys, until they reply. */
#pragma once

#include "node/clients/waiting.h"

/* For a call that has ended with OUTCOME_BLOCK. The later runs get a copy of its arguments. */
void blocking_begin(struct call *call, struct block block);

void blocking_note_change(struct hub *hub, const struct change *change);
/* Has the next blocking_serve try those again that had a key ready, but were not admitted. */
void blocking_unpark(struct hub *hub);
/* Runs the commands whose keys have changed. Dispatch does this after each command; whoever changes
 * the store otherwise does it after each unit. */
void blocking_serve(struct hub *hub);
/* Gives every blocked command an error. */
void blocking_interrupt_all(struct hub *hub, const char *error);
bool client_is_blocked_on_keys(const struct client *client);
/* Of the command that it is blocked in, if any. */
size_t blocking_memory_bytes(const struct client *client);
