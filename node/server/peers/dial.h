/* Connects to a host by name or address without holding up the loop. */
#pragma once

#include "node/server/sockets/channel.h"
#include "node/server/state/server.h"

struct dial;

/* `problem` is NULL if the channel is connected; it is then the callee's. The dial is over. */
typedef void dial_fn(void *context, struct channel channel, const char *problem);

/* Tries each address of the host, over TLS if tls-replication is on. The timeout is for a host that
 * does not answer at all: a slow lookup or handshake goes on until the dial is cancelled.
 * `done` is called once, from `loop`. */
struct dial *dial_start(struct server *server, struct ev_loop *loop, const char *host, int port,
                        double timeout_seconds, dial_fn *done, void *context);
/* Only before `done` is called. */
void dial_cancel(struct dial *dial);
