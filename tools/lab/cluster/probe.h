/* Asking nodes how they are, and giving them commands. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* Asks for a new report, unless an answer is still due. Safe inside a callback. */
void probe_start(struct node *node);
/* These wait for fresh reports, but not long for a node that is stuck. */
void probe_refresh(struct node *node);
void probe_refresh_all(struct lab *lab);
bool probe_is_responsive(const struct node *node);

typedef void probe_reply_fn(void *context, const redisReply *reply);
/* Sends a command in hiredis's format, and fails unless a reply comes that is not an error. `take`
 * gets that reply, and may be NULL. */
bool probe_query(struct node *node, probe_reply_fn *take, void *context, struct failure *failure,
                 const char *format, ...);
#define probe_command(node, ...) probe_query(node, NULL, NULL, __VA_ARGS__)
