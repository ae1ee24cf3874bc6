/* The port on which the lab answers what clients ask of a Sentinel. */
#pragma once

#include "tools/lab/cluster/control.h"

/* Takes over a listening socket. SENTINEL FAILOVER becomes an order to `control`. */
struct discovery *discovery_open(struct lab *lab, struct control *control, int listener_fd);
/* Accepts NULL, as in a lab with real Sentinels. */
void discovery_close(struct discovery *discovery);
