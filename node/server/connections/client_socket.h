/* The half of a connection that holds the socket. It lives on an I/O loop, which is the main
 * thread's or an I/O thread's, and deals with the other half only by messages. */
#pragma once

#include "node/engine/commands/dispatch.h"
#include "node/server/connections/buffer_pool.h"
#include "node/server/connections/message_queue.h"
#include "node/server/sockets/channel.h"
#include "proto/request.h"

enum socket_ending {
    SOCKET_KEEP_OPEN,
    SOCKET_HAND_OVER, /* once its output is written, and keeps the channel open */
    SOCKET_CLOSE_AFTER_WRITE,
    SOCKET_CLOSE_NOW,
};

/* The flags of a message to on_event. */
enum socket_event {
    SOCKET_INPUT_ENDED, /* values[0] is whether requests are still waiting */
    SOCKET_DRAINED,     /* it is paused, and has written all its output */
    SOCKET_BROKEN,      /* the bytes give the cause */
    SOCKET_MALFORMED,   /* likewise, and values[0] is whether it was read as unauthenticated */
    SOCKET_OVER_LIMIT,  /* values[0] bytes of requests are waiting */
    SOCKET_RELEASED,    /* it has ended, and touches nothing any more */
};

struct client_socket {
    struct io_loop *io;
    struct client *client; /* only its atomic fields may be touched from here */
    struct channel channel;
    ev_io reader;
    ev_io writer;
    enum socket_ending ending;
    bool is_handshaking; /* for TLS */
    bool is_released;
    struct buffer output; /* what has not been written, from output_start on */
    size_t output_start;

    /* The request reader's. */
    struct buffer input; /* what has not run, from input_start on */
    size_t input_start;
    struct request_progress progress;
    struct slice batched; /* its input in a batch */
    size_t parsed_len;    /* of that */
    size_t queued_len;    /* in the client's transaction */
    bool in_batch;
    bool has_requests; /* input may hold whole requests */
    bool is_paused;    /* the client takes none for now */
    bool was_parked_at_once;
    bool stopped_midway; /* in its last batch */
    bool is_unauthenticated;
    bool in_backlog;
    TAILQ_ENTRY(client_socket) backlog_link;
};

/* The requests of several connections, parsed in place. */
struct request_batch {
    struct io_loop *io;
    char *arena;
    size_t arena_len;
    struct request_parser parser;
    struct buffer requests; /* struct request */
    struct buffer senders;  /* struct sender */
    struct request_batch *next_idle;
};

struct sender {
    struct client_socket *socket;
    struct buffer reply_buffer; /* empty, for a client that has none */
};

/* Only the I/O loop's thread adds to these. */
struct traffic {
    _Atomic uint64_t bytes;
    _Atomic uint64_t calls;
};

/* An event loop that serves client sockets, and what those share. */
struct io_loop {
    struct ev_loop *loop;
    void *owner;
    void (*run_batch)(struct message *message); /* the target is a batch */
    void (*on_event)(struct message *message);  /* the target is a socket */
    _Atomic size_t argument_len_max;
    _Atomic size_t input_len_max;
    struct message_queue to_io;
    struct message_queue to_main;

    struct traffic read;
    struct traffic written;
    struct buffer_pool buffers;
    struct request_batch *batch; /* being gathered, or NULL */
    struct request_batch *idle_batches;
    TAILQ_HEAD(, client_socket) backlog; /* may have whole requests that are in no batch */
    size_t backlog_count;
};

/* On the main thread. Each sends a message to the I/O loop. */

/* The socket's reader must have its callback. */
void client_socket_start(struct client_socket *socket);
/* Takes the buffer. */
void client_socket_send(struct client_socket *socket, struct buffer *output);
enum {
    BORROWED_PIECES = 3
};
/* For a socket without output: copies only what the socket does not take at once. False, with
 * nothing done, if the socket is another thread's or that would save nothing. */
bool client_socket_send_borrowed(struct client_socket *socket,
                                 const struct slice pieces[BORROWED_PIECES]);
/* May be repeated with a more abrupt ending. SOCKET_RELEASED follows. */
void client_socket_end(struct client_socket *socket, enum socket_ending ending);
/* After SOCKET_RELEASED: frees the block that holds the socket, behind all messages to it. */
void client_socket_free(struct client_socket *socket, void *block);

/* On the I/O loop's thread. */

void client_socket_notify(struct client_socket *socket, enum socket_event event, size_t number,
                          const char *cause);
/* Goes on with the handshake, the output or the ending, whichever is open. May free the socket. */
void client_socket_proceed(struct client_socket *socket);
void client_socket_join_backlog(struct client_socket *socket);
void client_socket_leave_backlog(struct client_socket *socket);

static inline void traffic_add(struct traffic *traffic, size_t len)
{
    atomic_store_explicit(&traffic->bytes, traffic->bytes + len, memory_order_relaxed);
    atomic_store_explicit(&traffic->calls, traffic->calls + 1, memory_order_relaxed);
}
