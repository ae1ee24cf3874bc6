/* One end of a non-blocking connection, with or without TLS. */
#pragma once

#include "proto/slice.h"

#include <openssl/types.h>
#include <sys/types.h>

struct stream {
    int fd;   /* -1 until there is a connection */
    SSL *tls; /* owned; NULL for plain bytes */
};

enum {
    STREAM_ENDED = 0,
    STREAM_WOULD_BLOCK = -1,
    STREAM_READ_BYTES = 64 << 10 /* more than a TLS record, so that none is left half read */
};

/* Both return a count of bytes, STREAM_ENDED or STREAM_WOULD_BLOCK. */
ssize_t stream_read(struct stream *stream, char room[STREAM_READ_BYTES]);
ssize_t stream_write(struct stream *stream, struct slice bytes);
void stream_end_output(struct stream *stream);
/* Has stream_close reset the connection. */
void stream_abort(struct stream *stream);
void stream_close(struct stream *stream);
