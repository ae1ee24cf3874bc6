#include "tools/lab/base/channel.h"

#include "tools/lab/base/loopback.h"

#include <hiredis/adapters/libev.h>

/* hiredis frees the connection after either of these. */
static void on_disconnected(const redisAsyncContext *connection, int status)
{
    (void)status;
    struct channel *channel = connection->data;
    channel->connection = NULL;
}

static void on_connected(const redisAsyncContext *connection, int status)
{
    if (status != REDIS_OK)
        on_disconnected(connection, status);
}

static void channel_connect(struct channel *channel)
{
    redisAsyncContext *connection = channel->socket_path != NULL
                                        ? redisAsyncConnectUnix(channel->socket_path)
                                        : redisAsyncConnect(LOOPBACK, channel->port);
    if (connection == NULL)
        return;
    if (connection->err != 0) {
        redisAsyncFree(connection);
        return;
    }
    connection->data = channel;
    redisLibevAttach(channel->loop, connection);
    redisAsyncSetConnectCallback(connection, on_connected);
    redisAsyncSetDisconnectCallback(connection, on_disconnected);
    channel->connection = connection;
    if (channel->login.password[0] != '\0')
        redisAsyncCommand(connection, NULL, NULL, "AUTH " LAB_USER " %s", channel->login.password);
}

void channel_send_request(struct channel *channel, redisCallbackFn *done, void *context,
                          struct slice request)
{
    if (channel->connection == NULL)
        channel_connect(channel);
    if (channel->connection != NULL && request.len > 0 &&
        redisAsyncFormattedCommand(channel->connection, done, context, request.data, request.len) ==
            REDIS_OK)
        channel->sent_count++;
    else if (done != NULL)
        done(NULL, NULL, context);
}

void channel_vsend(struct channel *channel, redisCallbackFn *done, void *context,
                   const char *format, va_list arguments)
{
    char *request = NULL;
    int len = redisvFormatCommand(&request, format, arguments);
    channel_send_request(channel, done, context,
                         (struct slice){request, len > 0 ? (size_t)len : 0});
    redisFreeCommand(request);
}

void channel_send(struct channel *channel, redisCallbackFn *done, void *context, const char *format,
                  ...)
{
    va_list arguments;
    va_start(arguments, format);
    channel_vsend(channel, done, context, format, arguments);
    va_end(arguments);
}

bool channel_is_receiving(const struct channel *channel)
{
    const redisReader *reader = channel->connection != NULL ? channel->connection->c.reader : NULL;
    return reader != NULL && (reader->pos < reader->len || reader->ridx > 0);
}

void channel_close(struct channel *channel)
{
    if (channel->connection != NULL)
        redisAsyncFree(channel->connection);
    channel->connection = NULL;
}
