/* Calls that one loop's thread asks another's to make, in order. */
#pragma once

#include "proto/buffer.h"

#include <ev.h>
#include <pthread.h>

/* handle gives the other fields their meaning, and owns the bytes. */
struct message {
    void (*handle)(struct message *message);
    void *target;
    size_t values[2];
    unsigned flags;
    struct buffer bytes;
};

/* All zeroes is a queue within one thread, where a message is handled as it is pushed. */
struct message_queue {
    struct ev_loop *loop; /* the receiver's */
    struct buffer unsent; /* the sender's */

    pthread_mutex_t lock;
    struct buffer sent;
    ev_async wakeup;

    struct buffer received; /* the receiver's */
    size_t handled_count;
};

/* Before the second thread starts. */
void message_queue_open(struct message_queue *queue, struct ev_loop *receiver);
/* After the second thread has ended. Handles what is left, and later messages at once. */
void message_queue_close(struct message_queue *queue);

static inline void message_queue_push(struct message_queue *queue, struct message message)
{
    if (queue->loop == NULL)
        message.handle(&message);
    else
        *BUFFER_PUSH(&queue->unsent, struct message) = message;
}

/* Hands over all that was pushed, and wakes the receiver. */
void message_queue_flush(struct message_queue *queue);
/* The receiver's loop does this by itself. It may be called again from inside a handler. */
void message_queue_drain(struct message_queue *queue);
