/* The node's certificates and TLS settings. Setting any tls-* directive reads them anew. */
#pragma once

#include "node/config/log.h"
#include "node/server/sockets/channel.h"

struct tls *tls_create(struct config *config);
void tls_destroy(struct tls *tls);
/* Reads the files, if TLS is on. After a failure the earlier ones stay in use. */
bool tls_load(struct tls *tls, struct buffer *error);
/* Looks at the files once in each tls-auto-reload-interval. */
void tls_reload_if_changed(struct tls *tls, int64_t now_us, const struct log *log);

/* Both put TLS on a connected channel. channel_handshake comes next. */
void tls_accept(const struct tls *tls, struct channel *channel);
void tls_connect(const struct tls *tls, struct channel *channel, const char *host);
