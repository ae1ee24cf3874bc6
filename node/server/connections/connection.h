/* The half of a connection that holds the client. It runs the socket's requests, hands it the
 * replies, and ends it. */
#pragma once

#include "node/server/sockets/channel.h"
#include "node/server/state/server.h"

/* Takes over the connection of a client whose state is CLIENT_HANDED_OVER, once its replies are
 * written. If the client goes before that, take gets a descriptor of -1. */
struct hand_over {
    void (*take)(struct hand_over *hand_over, struct channel channel, struct slice unread_input);
};

/* Makes server->io_threads. */
void connections_start(struct server *server);
/* Closes every connection, and ends the I/O threads. */
void connections_stop(struct server *server);
/* A script is busy: lets the other senders of its batch go on without it. */
void connections_leave_batch(struct server *server);

struct client *connection_open(struct server *server, struct channel channel, const char *address,
                               const char *local_address);
/* Sends the client's replies, and ends or resumes its socket as its state asks. */
void connection_attend(struct client *client);
/* The engine's send_string. */
bool connection_send_string(struct client *client, struct slice string);
