/* OpenSSL's way to a socket. Its own uses read and write, which go through the kernel's file layer;
 * this one uses recv and send. */
#pragma once

#include <openssl/bio.h>

/* For the main thread. The BIO does not close the descriptor. */
BIO *socket_bio_create(int descriptor);
