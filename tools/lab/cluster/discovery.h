/* The port on which the lab answers what clients ask of a Sentinel. */
#pragma once

#include "tools/lab/cluster/control.h"

/* Takes over a listening socket. SENTINEL FAILOVER becomes an order to `control`. */
struct discovery *discovery_open(struct lab *lab, struct control *control, int listener_fd);
/* Both accept NULL, as in a lab with real Sentinels. */
void discovery_close(struct discovery *discovery);
void discovery_announce_switch(struct discovery *discovery, const struct node *former,
                               const struct node *successor);
