#include "tools/ctl/base/connection.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/ctl/base/tls.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 << 10
};

void connection_close(struct connection *connection)
{
    SSL_free(connection->tls);
    redisFree(connection->context);
    connection->tls = NULL;
    connection->context = NULL;
}

static bool give_up(struct connection *connection, const char *cause)
{
    failure_set(&connection->failure, "%s", cause);
    connection_close(connection);
    return false;
}

/* After a call on the socket has failed, or found its end with errno at 0. */
static bool give_up_on_socket(struct connection *connection)
{
    int error = errno;
    const char *tls_error = connection->tls != NULL ? tls_last_error(connection->tls) : NULL;
    struct failure cause;
    if (tls_error != NULL)
        failure_set(&cause, "TLS: %s", tls_error);
    else if (error == EAGAIN || error == ETIMEDOUT)
        failure_set(&cause, "no answer within %s", duration_format(connection->timeout_ms).text);
    else
        failure_set(&cause, "%s", error != 0 ? strerror(error) : "it closed the connection");
    return give_up(connection, cause.text);
}

static struct timeval timeval_of(int64_t length_ms)
{
    return (struct timeval){length_ms / 1000, length_ms % 1000 * 1000};
}

void connection_set_timeout(struct connection *connection, int64_t timeout_ms)
{
    connection->timeout_ms = timeout_ms;
    if (connection->context != NULL)
        redisSetTimeout(connection->context, timeval_of(timeout_ms));
}

static bool log_in(struct connection *connection, const struct options *options)
{
    if (options->password == NULL && options->user == NULL)
        return true;
    const char *password = options->password != NULL ? options->password : "";
    if (options->user != NULL ? connection_order(connection, "AUTH %s %s", options->user, password)
                              : connection_order(connection, "AUTH %s", password))
        return true;
    /* REDISCLI_AUTH may be set for another server than one that wants no password. */
    if (connection_was_refused(connection, "ERR AUTH <password> called without"))
        return true;
    connection_close(connection);
    return false;
}

bool connection_open(struct connection *connection, const struct ctl *ctl,
                     const struct endpoint *endpoint)
{
    const struct options *options = &ctl->options;
    struct timeval timeout = timeval_of(options->timeout_ms);
    *connection = (struct connection){
        .context = endpoint->socket != NULL
                       ? redisConnectUnixWithTimeout(endpoint->socket, timeout)
                       : redisConnectWithTimeout(endpoint->host, endpoint->port, timeout)};
    if (connection->context == NULL)
        memory_exhausted(sizeof *connection->context);
    if (connection->context->err != 0)
        return give_up(connection, connection->context->errstr);
    connection_set_timeout(connection, options->timeout_ms);
    if (ctl->tls != NULL && endpoint->socket == NULL) {
        connection->tls =
            tls_session_create(ctl->tls, &options->tls, endpoint->host, connection->context->fd);
        errno = 0;
        if (SSL_connect(connection->tls) != 1)
            return give_up_on_socket(connection);
    }
    return log_in(connection, options);
}

static bool is_usable(struct connection *connection)
{
    return connection->context != NULL && (!is_interrupted() || give_up(connection, "interrupted"));
}

size_t connection_read(struct connection *connection, char *bytes, size_t len_max)
{
    while (is_usable(connection)) {
        errno = 0;
        ssize_t len = connection->tls != NULL ? SSL_read(connection->tls, bytes, (int)len_max)
                                              : read(connection->context->fd, bytes, len_max);
        if (len > 0)
            return (size_t)len;
        if (errno != EINTR)
            give_up_on_socket(connection);
    }
    return 0;
}

/* Frees the command. */
static bool send_formatted(struct connection *connection, char *command, long long command_len)
{
    if (command_len < 0)
        memory_exhausted(0);
    struct slice rest = {command, (size_t)command_len};
    while (is_usable(connection) && rest.len > 0) {
        errno = 0;
        ssize_t len = connection->tls != NULL ? SSL_write(connection->tls, rest.data, (int)rest.len)
                                              : write(connection->context->fd, rest.data, rest.len);
        if (len > 0)
            rest = slice_after(rest, (size_t)len);
        else if (errno != EINTR)
            give_up_on_socket(connection);
    }
    redisFreeCommand(command);
    return connection->context != NULL;
}

static bool send_listed(struct connection *connection, const char *format, va_list arguments)
{
    char *command;
    int len = redisvFormatCommand(&command, format, arguments);
    return send_formatted(connection, command, len);
}

#define SEND_ARGUMENTS(connection, format)          \
    do {                                            \
        va_list arguments;                          \
        va_start(arguments, format);                \
        send_listed(connection, format, arguments); \
        va_end(arguments);                          \
    } while (0)

bool connection_send(struct connection *connection, const char *format, ...)
{
    SEND_ARGUMENTS(connection, format);
    return connection->context != NULL;
}

redisReply *connection_receive(struct connection *connection)
{
    redisReply *reply = NULL;
    while (connection->context != NULL && reply == NULL) {
        redisReader *reader = connection->context->reader;
        char bytes[READ_BYTES];
        size_t len;
        if (redisReaderGetReply(reader, (void **)&reply) != REDIS_OK)
            give_up(connection, "it does not answer as a node does");
        else if (reply == NULL && (len = connection_read(connection, bytes, sizeof bytes)) > 0)
            redisReaderFeed(reader, bytes, len);
    }
    if (reply == NULL || reply->type != REDIS_REPLY_ERROR)
        return reply;
    failure_set(&connection->failure, "%s", reply->str);
    freeReplyObject(reply);
    return NULL;
}

redisReply *connection_call(struct connection *connection, const char *format, ...)
{
    SEND_ARGUMENTS(connection, format);
    return connection_receive(connection);
}

bool connection_receive_ok(struct connection *connection)
{
    redisReply *reply = connection_receive(connection);
    bool is_answered = reply != NULL;
    freeReplyObject(reply);
    return is_answered;
}

bool connection_order(struct connection *connection, const char *format, ...)
{
    SEND_ARGUMENTS(connection, format);
    return connection_receive_ok(connection);
}

bool connection_order_words(struct connection *connection, const char **words, size_t count)
{
    char *command;
    long long len = redisFormatCommandArgv(&command, (int)count, words, NULL);
    return send_formatted(connection, command, len) && connection_receive_ok(connection);
}

char *connection_info(struct connection *connection)
{
    redisReply *reply = connection_call(
        connection, "INFO server memory replication coordination cluster persistence keyspace");
    char *info = NULL;
    if (reply != NULL && reply->type == REDIS_REPLY_STRING)
        info = memory_copy_text(slice_of(reply->str));
    else if (reply != NULL)
        give_up(connection, "it does not answer as a node does");
    freeReplyObject(reply);
    return info;
}

bool connection_was_refused(const struct connection *connection, const char *start)
{
    return connection->context != NULL &&
           strncmp(connection->failure.text, start, strlen(start)) == 0;
}
