/* TLS for a lab: certificates of its own making, and a server's context. */
#pragma once

#include "tools/lab/base/files.h"

#include <openssl/types.h>

struct tls_files {
    struct path authority; /* empty if there is none */
    struct path certificate;
    struct path key;
};

enum client_certificates {
    CLIENT_CERTIFICATES_IGNORED,
    CLIENT_CERTIFICATES_OPTIONAL,
    CLIENT_CERTIFICATES_REQUIRED
};

/* Creates the folder, with an authority and one certificate for localhost, as server or client. */
bool certificates_make(const char *folder, struct tls_files *files, struct failure *failure);
/* For SSL_CTX_free. NULL if the files cannot be used. */
SSL_CTX *certificates_load(const struct tls_files *files, const char *passphrase,
                           enum client_certificates clients, struct failure *failure);
