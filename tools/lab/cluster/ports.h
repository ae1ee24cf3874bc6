/* The lab listens in each node's place, and hands a connection to the relay if another of its
 * processes made it, and otherwise to the front. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* Takes over a socket from loopback_reserve as the public port, and reserves the others. */
bool ports_reserve(struct node *node, int public_fd, struct failure *failure);
void ports_release(struct node *node);
/* While the node is down, its ports refuse connections. */
bool ports_listen(struct node *node, struct failure *failure);
void ports_refuse(struct node *node);

/* Says why loopback_reserve or loopback_listen failed, and which option chooses another port. */
void ports_explain(int port, const char *option, struct failure *failure);
