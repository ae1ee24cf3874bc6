#include "node/server/sockets/channel.h"

#include <assert.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

static ssize_t outcome(struct channel *channel, ssize_t result)
{
    if (result >= 0)
        return result;
    if (errno == EAGAIN || errno == EINTR)
        return CHANNEL_BLOCKED;
    channel->problem = strerror(errno);
    return CHANNEL_BROKEN;
}

/* For a TLS call that has not succeeded. */
static ssize_t tls_outcome(struct channel *channel, int result)
{
    int error = SSL_get_error(channel->tls, result);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return CHANNEL_BLOCKED;
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED)
        reason = X509_verify_cert_error_string(SSL_get_verify_result(channel->tls));
    ERR_clear_error();
    if (error == SSL_ERROR_ZERO_RETURN) {
        channel->problem = "the connection was closed";
        return CHANNEL_ENDED;
    }
    channel->problem = reason != NULL ? reason : strerror(errno);
    SSL_set_quiet_shutdown(channel->tls, 1);
    return CHANNEL_BROKEN;
}

enum handshake channel_handshake(struct channel *channel)
{
    int result = channel->tls != NULL ? SSL_do_handshake(channel->tls) : 1;
    if (result == 1)
        return HANDSHAKE_DONE;
    if (tls_outcome(channel, result) != CHANNEL_BLOCKED)
        return HANDSHAKE_FAILED;
    return SSL_want_write(channel->tls) ? HANDSHAKE_WANTS_WRITE : HANDSHAKE_WANTS_READ;
}

/* Goes on only after a full record, as a shorter one is likely the last. Reading ahead fetches a
 * record's header and body in one system call. It is done once, and only with room for all that it
 * can fetch, since the socket does not report what is left in OpenSSL's buffer. */
static ssize_t read_records(struct channel *channel, char *room, size_t room_len)
{
    assert(room_len >= CHANNEL_READ_MIN);
    size_t len = 0;
    int result;
    do {
        SSL_set_read_ahead(channel->tls, len == 0 && room_len >= 3 * (size_t)CHANNEL_READ_MIN);
        result = SSL_read(channel->tls, room + len, CHANNEL_READ_MIN);
        len += result > 0 ? (size_t)result : 0;
    } while (result > 0 && (result == CHANNEL_READ_MIN || SSL_has_pending(channel->tls)) &&
             room_len - len >= CHANNEL_READ_MIN);
    ssize_t failure = result > 0 ? 0 : tls_outcome(channel, result);
    return len > 0 ? (ssize_t)len : failure;
}

/* The socket calls skip the file layer that read and write go through. */
ssize_t channel_read(struct channel *channel, void *room, size_t room_len)
{
    if (channel->tls != NULL)
        return read_records(channel, room, room_len);
    ssize_t result = recv(channel->descriptor, room, room_len, 0);
    return result == 0 ? CHANNEL_ENDED : outcome(channel, result);
}

static ssize_t write_records(struct channel *channel, const struct iovec *pieces, size_t count)
{
    size_t total = 0;
    for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
        for (size_t done = 0, len; done < piece->iov_len; done += len, total += len) {
            if (SSL_write_ex(channel->tls, (char *)piece->iov_base + done, piece->iov_len - done,
                             &len) != 1)
                return tls_outcome(channel, 0) == CHANNEL_BLOCKED ? (ssize_t)total : CHANNEL_BROKEN;
        }
    }
    return (ssize_t)total;
}

ssize_t channel_write(struct channel *channel, struct slice bytes)
{
    if (channel->tls != NULL)
        return write_records(channel, &(struct iovec){(void *)bytes.data, bytes.len}, 1);
    return outcome(channel, send(channel->descriptor, bytes.data, bytes.len, MSG_NOSIGNAL));
}

ssize_t channel_write_pieces(struct channel *channel, const struct iovec *pieces, size_t count)
{
    if (channel->tls != NULL)
        return write_records(channel, pieces, count);
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return outcome(channel, sendmsg(channel->descriptor, &message, MSG_NOSIGNAL));
}

void channel_close(struct channel *channel)
{
    if (channel->tls != NULL) {
        SSL_shutdown(channel->tls);
        SSL_free(channel->tls);
        ERR_clear_error();
    }
    if (channel->descriptor >= 0)
        close(channel->descriptor);
    *channel = (struct channel){.descriptor = -1, .problem = channel->problem};
}

bool channel_connect(struct channel *channel, const struct sockaddr *address, socklen_t len)
{
    *channel = (struct channel){
        .descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    if (channel->descriptor >= 0 &&
        (connect(channel->descriptor, address, len) == 0 || errno == EINPROGRESS))
        return true;
    int cause = errno;
    channel_close(channel);
    errno = cause;
    return false;
}

int channel_connect_error(const struct channel *channel)
{
    int error = 0;
    socklen_t len = sizeof error;
    return getsockopt(channel->descriptor, SOL_SOCKET, SO_ERROR, &error, &len) == 0 ? error : errno;
}

static void set_option(const struct channel *channel, int level, int name, int value)
{
    setsockopt(channel->descriptor, level, name, &value, sizeof value);
}

void channel_tune(struct channel *channel, int keepalive_seconds)
{
    enum {
        PROBES = 3,
        IDLE_SECONDS_MAX = 32767, /* the kernel refuses more */
    };
    set_option(channel, IPPROTO_TCP, TCP_NODELAY, 1);
    if (keepalive_seconds == 0)
        return;
    keepalive_seconds = MIN(keepalive_seconds, IDLE_SECONDS_MAX);
    set_option(channel, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(channel, IPPROTO_TCP, TCP_KEEPIDLE, keepalive_seconds);
    set_option(channel, IPPROTO_TCP, TCP_KEEPINTVL, (keepalive_seconds - 1) / PROBES + 1);
    set_option(channel, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
}

void address_format(const struct sockaddr *address, socklen_t len, char text[ADDRESS_TEXT_MAX])
{
    char host[INET6_ADDRSTRLEN + 16] = "?";
    char port[8] = "0";
    getnameinfo(address, len, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, ADDRESS_TEXT_MAX, address->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             port);
}

bool address_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
               IN_LOOPBACKNET;
    return address->sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}
