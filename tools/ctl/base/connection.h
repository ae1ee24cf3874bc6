/* A blocking connection to a node, over TCP, TLS or a Unix socket. */
#pragma once

#include "tools/ctl/base/ctl.h"

#include <hiredis/hiredis.h>

struct connection {
    redisContext *context; /* NULL while it is closed */
    SSL *tls;
    int64_t timeout_ms;
    /* Why the last call failed. If the node refused a command, this is its error. */
    struct failure failure;
};

/* Connects and logs in. Only reads the ctl, so that any thread may call it. */
bool connection_open(struct connection *connection, const struct ctl *ctl,
                     const struct endpoint *endpoint);
void connection_close(struct connection *connection);
/* How long the node may be silent from now on. At first that is -t. */
void connection_set_timeout(struct connection *connection, int64_t timeout_ms);

/* The format is hiredis's. Any failure but an error reply closes the connection. */
bool connection_send(struct connection *connection, const char *format, ...);
/* The next reply, for freeReplyObject. NULL if it is an error, or none comes. */
redisReply *connection_receive(struct connection *connection);
redisReply *connection_call(struct connection *connection, const char *format, ...);
/* For a command whose reply says nothing but that it worked. */
bool connection_receive_ok(struct connection *connection);
bool connection_order(struct connection *connection, const char *format, ...);
bool connection_order_words(struct connection *connection, const char **words, size_t count);
/* The text of INFO, for free(), or NULL. */
char *connection_info(struct connection *connection);
/* Bytes that are no reply. 0 is a failure. */
size_t connection_read(struct connection *connection, char *bytes, size_t len_max);

/* After a failed call: whether the node answered, with an error that starts so. */
bool connection_was_refused(const struct connection *connection, const char *start);
