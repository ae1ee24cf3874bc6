#include "tools/lab/base/stream.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

static ssize_t plain_outcome(ssize_t count)
{
    if (count >= 0)
        return count;
    return errno == EAGAIN ? STREAM_WOULD_BLOCK : STREAM_ENDED;
}

static ssize_t tls_outcome(SSL *tls, int count)
{
    if (count > 0)
        return count;
    int error = SSL_get_error(tls, count);
    ERR_clear_error();
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? STREAM_WOULD_BLOCK
                                                                         : STREAM_ENDED;
}

ssize_t stream_read(struct stream *stream, char room[STREAM_READ_BYTES])
{
    if (stream->tls != NULL)
        return tls_outcome(stream->tls, SSL_read(stream->tls, room, STREAM_READ_BYTES));
    return plain_outcome(recv(stream->fd, room, STREAM_READ_BYTES, 0));
}

ssize_t stream_write(struct stream *stream, struct slice bytes)
{
    if (stream->tls == NULL)
        return plain_outcome(send(stream->fd, bytes.data, bytes.len, MSG_NOSIGNAL));
    int len = bytes.len < STREAM_READ_BYTES ? (int)bytes.len : STREAM_READ_BYTES;
    return tls_outcome(stream->tls, SSL_write(stream->tls, bytes.data, len));
}

void stream_end_output(struct stream *stream)
{
    if (stream->tls != NULL && SSL_is_init_finished(stream->tls))
        tls_outcome(stream->tls, SSL_shutdown(stream->tls));
    shutdown(stream->fd, SHUT_WR);
}

void stream_abort(struct stream *stream)
{
    struct linger at_once = {.l_onoff = 1};
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void stream_close(struct stream *stream)
{
    SSL_free(stream->tls);
    if (stream->fd >= 0)
        close(stream->fd);
    *stream = (struct stream){.fd = -1};
}
