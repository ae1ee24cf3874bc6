/* A connection to a node on the event loop, made again whenever it is needed. */
#pragma once

#include "proto/slice.h"
#include "tools/lab/base/login.h"

#include <ev.h>
#include <hiredis/async.h>

struct channel {
    struct ev_loop *loop;
    int port;
    const char *socket_path; /* used in place of the port, unless it is NULL */
    struct login login;
    redisAsyncContext *connection;
    long long sent_count;
};

/* The format is hiredis's. `done` may be NULL; otherwise it is called exactly once, with a NULL
 * reply if the connection failed, and must not use the channel. */
void channel_send(struct channel *channel, redisCallbackFn *done, void *context, const char *format,
                  ...);
void channel_vsend(struct channel *channel, redisCallbackFn *done, void *context,
                   const char *format, va_list arguments);
/* The same for a request that is already in RESP. */
void channel_send_request(struct channel *channel, redisCallbackFn *done, void *context,
                          struct slice request);
/* Whether a part of a reply has come, and the rest has not. */
bool channel_is_receiving(const struct channel *channel);
void channel_close(struct channel *channel);
