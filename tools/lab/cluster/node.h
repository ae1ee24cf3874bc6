/* One server process: its port, folder and life. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* Takes over a socket from loopback_reserve. */
bool node_prepare(struct node *node, struct lab *lab, int port_holder_fd, struct failure *failure);
void node_release(struct node *node);

/* Starts the process, as a replica of the lab's primary unless it is that node. */
bool node_launch(struct node *node, struct failure *failure);
/* Waits for the first answer of a launched node. */
bool node_await_start(struct node *node, struct failure *failure);
/* Both return once the signal has acted. */
void node_kill(struct node *node);
void node_set_paused(struct node *node, bool paused);
