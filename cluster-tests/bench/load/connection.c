#include "cluster-tests/bench/load/connection.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

static void await(const struct connection *connection, short events)
{
    struct pollfd wanted = {.fd = connection->socket, .events = events};
    if (poll(&wanted, 1, CONNECTION_SILENCE_MAX_MS) == 0)
        errx(1, "the server does not answer");
}

/* Bytes moved by a read or a write; 0 if it would block. */
static size_t bytes_moved(const struct connection *connection, ssize_t result)
{
    if (result > 0)
        return (size_t)result;
    if (connection->tls != NULL) {
        int cause = SSL_get_error(connection->tls, (int)result);
        if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE)
            errx(1, "the TLS connection failed or was closed");
    } else if (result == 0) {
        errx(1, "the server closed a connection");
    } else if (errno != EAGAIN && errno != EINTR) {
        err(1, "a connection failed");
    }
    return 0;
}

static int connect_to_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int end = socket(AF_UNIX, SOCK_STREAM, 0);
    if (end < 0 || connect(end, (struct sockaddr *)&address, sizeof(address)) != 0)
        err(1, "cannot connect to %s", path);
    return end;
}

static int connect_to_port(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int on = 1;
    int end = socket(AF_INET, SOCK_STREAM, 0);
    if (end < 0 || connect(end, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0)
        err(1, "cannot connect to port %u", port);
    return end;
}

void connection_open(struct connection *connection, const char *path, uint16_t port, SSL_CTX *tls)
{
    *connection =
        (struct connection){.socket = path != NULL ? connect_to_path(path) : connect_to_port(port)};
    if (fcntl(connection->socket, F_SETFL, O_NONBLOCK) != 0)
        err(1, "cannot set up a connection");
    if (tls == NULL)
        return;
    connection->tls = SSL_new(tls);
    if (connection->tls == NULL || SSL_set_fd(connection->tls, connection->socket) != 1)
        errx(1, "cannot set up TLS");
    while (bytes_moved(connection, SSL_connect(connection->tls)) == 0)
        await(connection, SSL_want_write(connection->tls) ? POLLOUT : POLLIN);
}

void connection_close(struct connection *connection)
{
    SSL_free(connection->tls);
    close(connection->socket);
    buffer_free(&connection->output);
}

bool connection_flush(struct connection *connection)
{
    while (connection->output_sent < connection->output.len) {
        struct slice rest = slice_after(buffer_slice(&connection->output), connection->output_sent);
        int chunk = rest.len < INT_MAX ? (int)rest.len : INT_MAX;
        size_t sent = bytes_moved(
            connection, connection->tls != NULL ? SSL_write(connection->tls, rest.data, chunk)
                                                : send(connection->socket, rest.data, rest.len, 0));
        if (sent == 0)
            return false;
        connection->output_sent += sent;
    }
    connection->output.len = connection->output_sent = 0;
    return true;
}

uint64_t connection_receive(struct connection *connection, struct reply_tally *tally)
{
    char bytes[1 << 17];
    uint64_t replies = 0;
    size_t got;
    do {
        got = bytes_moved(connection, connection->tls != NULL
                                          ? SSL_read(connection->tls, bytes, sizeof(bytes))
                                          : recv(connection->socket, bytes, sizeof(bytes), 0));
        replies += replies_scan(&connection->scanner, (struct slice){bytes, got}, tally);
    } while (got > 0 && connection->tls != NULL && SSL_has_pending(connection->tls));
    return replies;
}

void connection_call(struct connection *connection, const char *command)
{
    struct reply_tally tally = {0};
    workload_append_plain(command, &connection->output);
    while (!connection_flush(connection))
        await(connection, POLLOUT);
    do
        await(connection, POLLIN);
    while (connection_receive(connection, &tally) == 0);
    if (tally.errors > 0)
        errx(1, "%.*s was refused: %.*s", (int)strcspn(command, " "), command,
             (int)tally.first_error_len, tally.first_error);
}
