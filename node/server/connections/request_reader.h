/* Reads and parses the requests of an I/O loop's sockets, and hands them over in batches. */
#pragma once

#include "node/server/connections/client_socket.h"

/* On the I/O loop's thread. */

/* The callback of a socket's reader. */
void request_reader_on_readable(struct ev_loop *loop, ev_io *watcher, int events);
/* Gives the backlog its turn, and hands over the last batch. */
void request_reader_finish_turn(struct io_loop *io);

/* On the main thread. Each sends a message to the I/O loop. */

/* The client's state, as far as reading cares. */
struct read_state {
    bool is_paused;
    bool is_unauthenticated;
    size_t queued_len;
};

/* Once for each sender of a batch: so many bytes of its requests have run. */
void request_reader_consume(struct client_socket *socket, size_t consumed_len,
                            struct read_state state);
/* For a socket that was paused. */
void request_reader_resume(struct client_socket *socket, struct read_state state);
/* After request_reader_consume for all its senders. */
void request_reader_recycle(struct request_batch *batch);
/* Frees the batches and buffers that are not in use; if it is idle, to the system at once. */
void request_reader_trim(struct io_loop *io, bool is_idle);
