/* A blocking connection to a node, as an application would have. */
#pragma once

#include "tools/lab/base/login.h"

#include <hiredis/hiredis.h>
#include <stdbool.h>
#include <stdint.h>

struct client {
    int port;
    int64_t timeout_ms;
    redisContext *connection;
    struct login login;
};

/* The open connection, made again if the node has closed it. NULL if the node refuses. */
redisContext *client_connection(struct client *client);
/* The next reply, for freeReplyObject. NULL, with the connection closed, if none comes. */
redisReply *client_receive(struct client *client);
/* One command in hiredis's format, and its reply as from client_receive. */
redisReply *client_call(struct client *client, const char *format, ...);
/* Whether it is an error with that code. NULL is none. */
bool client_is_error(const redisReply *reply, const char *code);
void client_close(struct client *client);
