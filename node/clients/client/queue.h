/* Commands kept for later, with copies of their arguments. All zeroes is an empty queue. */
#pragma once

#include "proto/buffer.h"

struct served_command;

struct queued_command {
    struct served_command *command;
    size_t argc;
};

struct command_queue {
    struct buffer commands; /* struct queued_command */
    struct buffer argv;     /* struct slice */
    struct buffer bytes;
};

void queue_add(struct command_queue *queue, struct served_command *command,
               const struct slice *argv, size_t argc);
/* The arguments of all commands, in a row. Valid until the queue changes. */
const struct slice *queue_arguments(struct command_queue *queue);
/* Keeps a little memory for the next use. */
void queue_clear(struct command_queue *queue);
void queue_free(struct command_queue *queue);

static inline size_t queue_count(const struct command_queue *queue)
{
    return BUFFER_COUNT(&queue->commands, struct queued_command);
}

static inline size_t queue_memory_bytes(const struct command_queue *queue)
{
    return queue->commands.capacity + queue->argv.capacity + queue->bytes.capacity;
}
