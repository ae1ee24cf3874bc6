/* One server process: its ports, folder and life. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* Fills an empty place in lab->nodes. Takes over a socket from loopback_reserve. */
bool node_prepare(struct node *node, struct lab *lab, enum node_kind kind, int port_holder_fd,
                  struct failure *failure);
/* Ends the process, and empties the place. */
void node_release(struct node *node);

/* Starts the process. Without etcd, a node other than the lab's primary starts as its replica. */
bool node_launch(struct node *node, struct failure *failure);
/* Waits for the first answer of a launched node. */
bool node_await_start(struct node *node, struct failure *failure);
/* These return once the signal has acted. */
void node_kill(struct node *node);
void node_set_paused(struct node *node, bool paused);
bool node_stop(struct node *node, struct failure *failure);
