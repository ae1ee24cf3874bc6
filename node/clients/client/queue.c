#include "node/clients/client/queue.h"

enum {
    KEPT_BYTES_MAX = 16 * 1024
};

void queue_add(struct command_queue *queue, struct served_command *command,
               const struct slice *argv, size_t argc)
{
    *BUFFER_PUSH(&queue->commands, struct queued_command) = (struct queued_command){command, argc};
    for (size_t i = 0; i < argc; i++) {
        *BUFFER_PUSH(&queue->argv, struct slice) = (struct slice){NULL, argv[i].len};
        buffer_append(&queue->bytes, argv[i]);
    }
}

const struct slice *queue_arguments(struct command_queue *queue)
{
    struct slice *argv = BUFFER_ITEMS(&queue->argv, struct slice);
    const char *next = queue->bytes.data;
    for (size_t i = 0; i < BUFFER_COUNT(&queue->argv, struct slice); i++) {
        argv[i].data = next;
        next += argv[i].len;
    }
    return argv;
}

void queue_clear(struct command_queue *queue)
{
    if (queue_memory_bytes(queue) > KEPT_BYTES_MAX)
        queue_free(queue);
    queue->commands.len = 0;
    queue->argv.len = 0;
    queue->bytes.len = 0;
}

void queue_free(struct command_queue *queue)
{
    buffer_free(&queue->commands);
    buffer_free(&queue->argv);
    buffer_free(&queue->bytes);
}
