#include "node/server/connections/message_queue.h"

static void on_wakeup(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    message_queue_drain(CONTAINER_OF(watcher, struct message_queue, wakeup));
}

void message_queue_open(struct message_queue *queue, struct ev_loop *receiver)
{
    queue->loop = receiver;
    pthread_mutex_init(&queue->lock, NULL);
    ev_async_init(&queue->wakeup, on_wakeup);
    ev_async_start(receiver, &queue->wakeup);
}

void message_queue_close(struct message_queue *queue)
{
    if (queue->loop == NULL)
        return;
    message_queue_flush(queue);
    message_queue_drain(queue);
    ev_async_stop(queue->loop, &queue->wakeup);
    pthread_mutex_destroy(&queue->lock);
    buffer_free(&queue->unsent);
    buffer_free(&queue->sent);
    buffer_free(&queue->received);
    *queue = (struct message_queue){0};
}

void message_queue_flush(struct message_queue *queue)
{
    if (queue->unsent.len == 0)
        return;
    pthread_mutex_lock(&queue->lock);
    buffer_append(&queue->sent, buffer_slice(&queue->unsent));
    pthread_mutex_unlock(&queue->lock);
    queue->unsent.len = 0;
    ev_async_send(queue->loop, &queue->wakeup);
}

static void handle_received(struct message_queue *queue)
{
    while (queue->handled_count < BUFFER_COUNT(&queue->received, struct message)) {
        struct message message =
            BUFFER_ITEMS(&queue->received, struct message)[queue->handled_count++];
        message.handle(&message);
    }
    queue->received.len = 0;
    queue->handled_count = 0;
}

void message_queue_drain(struct message_queue *queue)
{
    if (queue->loop == NULL)
        return;
    handle_received(queue);
    pthread_mutex_lock(&queue->lock);
    struct buffer emptied = queue->received;
    queue->received = queue->sent;
    queue->sent = emptied;
    pthread_mutex_unlock(&queue->lock);
    handle_received(queue);
}
