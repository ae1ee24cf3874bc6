/* Asking nodes how they are, and giving them commands. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* Asks for a new report, unless an answer is still due. Safe inside a callback. */
void probe_start(struct node *node);
/* These wait for fresh reports, but not long for a node that is stuck. */
void probe_refresh(struct node *node);
void probe_refresh_all(struct lab *lab);
bool probe_is_responsive(const struct node *node);

/* Sends a command in hiredis's format, and fails unless a reply comes that is not an error. */
bool probe_command(struct node *node, struct failure *failure, const char *format, ...);
