/* A non-blocking stream socket, with or without TLS. Connections and replication links read and
 * write through it. */
#pragma once

#include "proto/slice.h"

#include <netdb.h>
#include <sys/uio.h>

struct channel {
    int descriptor;
    struct ssl_st *tls;  /* or NULL */
    const char *problem; /* why it broke */
};

/* What a read or write returns in place of a count. */
enum {
    CHANNEL_BLOCKED = 0,
    CHANNEL_ENDED = -1,
    CHANNEL_BROKEN = -2
};

/* With less room than a TLS record, a read could leave bytes behind that no event announces. */
enum {
    CHANNEL_READ_MIN = 16 * 1024
};

enum handshake {
    HANDSHAKE_DONE,
    HANDSHAKE_WANTS_READ,
    HANDSHAKE_WANTS_WRITE,
    HANDSHAKE_FAILED
};

/* Call until it is done, before any read or write. */
enum handshake channel_handshake(struct channel *channel);
ssize_t channel_read(struct channel *channel, void *room, size_t room_len);
/* The next write must start with the bytes that this one did not take. */
ssize_t channel_write(struct channel *channel, struct slice bytes);
ssize_t channel_write_pieces(struct channel *channel, const struct iovec *pieces, size_t count);
void channel_close(struct channel *channel);

/* Starts to connect. Once the descriptor is writable, channel_connect_error has the outcome. */
bool channel_connect(struct channel *channel, const struct sockaddr *address, socklen_t len);
/* An errno value, or 0. */
int channel_connect_error(const struct channel *channel);
/* Sends small writes at once, and probes a silent peer after so many seconds, unless 0. */
void channel_tune(struct channel *channel, int keepalive_seconds);

enum {
    ADDRESS_TEXT_MAX = 128
};

/* "host:port", with an IPv6 host in brackets. */
void address_format(const struct sockaddr *address, socklen_t len, char text[ADDRESS_TEXT_MAX]);
bool address_is_loopback(const struct sockaddr *address);
