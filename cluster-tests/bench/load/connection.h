/* A non-blocking connection to the server, plain or TLS. Any failure ends the process. */
#pragma once

#include "cluster-tests/bench/load/replies.h"
#include "cluster-tests/bench/load/workload.h"

#include <openssl/ssl.h>

#define CONNECTION_SILENCE_MAX_MS 30000

struct connection {
    int socket;
    SSL *tls;
    struct buffer output;
    size_t output_sent;
    struct reply_scanner scanner;
    struct workload_cursor cursor;
    uint64_t replies_awaited;
    int64_t batch_sent_ns;
    bool awaits_room;
    bool is_subscriber;
};

/* The TLS context may be NULL. */
/* To the Unix socket at `path`, unless that is NULL. */
void connection_open(struct connection *connection, const char *path, uint16_t port, SSL_CTX *tls);
void connection_close(struct connection *connection);
/* False if the socket is full and some output is left. */
bool connection_flush(struct connection *connection);
/* Reads what has arrived, and returns how many replies it completed. */
uint64_t connection_receive(struct connection *connection, struct reply_tally *tally);
/* Sends one short command and waits for its reply, which must not be an error. */
void connection_call(struct connection *connection, const char *command);
