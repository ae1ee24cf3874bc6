#pragma once

#include "tools/ctl/base/options.h"

#include <openssl/types.h>

/* NULL, with the cause, if a file or a list of ciphers cannot be used. */
SSL_CTX *tls_context_create(const struct tls_options *options, struct failure *failure);
/* A session that is ready for its handshake with that host. */
SSL *tls_session_create(SSL_CTX *context, const struct tls_options *options, const char *host,
                        int descriptor);
/* Why the last call into OpenSSL failed, or NULL if it does not say. */
const char *tls_last_error(const SSL *session);
