#include "tools/lab/base/client.h"

#include "tools/lab/base/loopback.h"

#include <poll.h>
#include <string.h>

static bool was_closed(const redisContext *connection)
{
    struct pollfd hangup = {.fd = connection->fd, .events = POLLRDHUP};
    return poll(&hangup, 1, 0) > 0;
}

static bool log_in(struct client *client)
{
    if (client->login.password[0] == '\0')
        return true;
    void *reply = redisCommand(client->connection, "AUTH " LAB_USER " %s", client->login.password);
    freeReplyObject(reply);
    return reply != NULL;
}

redisContext *client_connection(struct client *client)
{
    if (client->connection != NULL && !was_closed(client->connection))
        return client->connection;
    client_close(client);
    struct timeval timeout = {client->timeout_ms / 1000, client->timeout_ms % 1000 * 1000};
    client->connection = redisConnectWithTimeout(LOOPBACK, client->port, timeout);
    if (client->connection == NULL || client->connection->err != 0 ||
        redisSetTimeout(client->connection, timeout) != REDIS_OK || !log_in(client))
        client_close(client);
    return client->connection;
}

redisReply *client_receive(struct client *client)
{
    void *reply = NULL;
    if (client->connection == NULL || redisGetReply(client->connection, &reply) != REDIS_OK)
        client_close(client);
    return reply;
}

redisReply *client_call(struct client *client, const char *format, ...)
{
    if (client_connection(client) == NULL)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    redisvAppendCommand(client->connection, format, arguments);
    va_end(arguments);
    return client_receive(client);
}

bool client_is_error(const redisReply *reply, const char *code)
{
    return reply != NULL && reply->type == REDIS_REPLY_ERROR &&
           strncmp(reply->str, code, strlen(code)) == 0;
}

void client_close(struct client *client)
{
    redisFree(client->connection);
    client->connection = NULL;
}
