#pragma once

#include "node/clients/tracking/table.h"

/* Tells the client, or the one that it redirects to. NULL keys stand for all. */
void tracking_send(struct client *client, const struct slice *keys, size_t count);
