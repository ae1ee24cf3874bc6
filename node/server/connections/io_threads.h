/* The loops that serve client sockets: one on each I/O thread, or else the main thread's. */
#pragma once

#include "node/server/connections/client_socket.h"

/* Each I/O loop gets the model's owner and callbacks. The model's loop is the main thread's. */
struct io_threads *io_threads_create(const struct io_loop *model, struct config *config);
/* The threads handle the messages sent so far and end. Later ones are handled at once. */
void io_threads_stop(struct io_threads *pool);
/* Every socket must have been freed. */
void io_threads_destroy(struct io_threads *pool);

/* The I/O loop for a new socket. */
struct io_loop *io_threads_next_loop(struct io_threads *pool);
/* Runs the requests that are still waiting in this turn. */
void io_threads_finish_turn(struct io_threads *pool);
/* Whether the main loop has requests left for another turn. */
bool io_threads_have_backlog(const struct io_threads *pool);
/* Hands the messages so far to the threads. */
void io_threads_flush(struct io_threads *pool);
/* Adds what was read and written since the last call. */
void io_threads_count_traffic(struct io_threads *pool, struct client_stats *stats);
/* Frees spare memory. Call it before the traffic is counted: a turn without any is idle. */
void io_threads_trim(struct io_threads *pool);
