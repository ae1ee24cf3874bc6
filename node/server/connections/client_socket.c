#include "node/server/connections/client_socket.h"

#include <stdlib.h>
#include <sys/param.h>

/* A client that takes a huge reply quickly must not hold up the others. */
enum {
    WRITE_LEN_MAX = 4 << 20
};

void client_socket_notify(struct client_socket *socket, enum socket_event event, size_t number,
                          const char *cause)
{
    struct message message = {socket->io->on_event, socket, {number}, .flags = event};
    if (cause != NULL)
        buffer_printf(&message.bytes, "%s", cause);
    message_queue_push(&socket->io->to_main, message);
}

void client_socket_join_backlog(struct client_socket *socket)
{
    if (socket->in_backlog)
        return;
    socket->in_backlog = true;
    socket->io->backlog_count++;
    TAILQ_INSERT_TAIL(&socket->io->backlog, socket, backlog_link);
}

void client_socket_leave_backlog(struct client_socket *socket)
{
    if (!socket->in_backlog)
        return;
    socket->in_backlog = false;
    socket->io->backlog_count--;
    TAILQ_REMOVE(&socket->io->backlog, socket, backlog_link);
}

static void watch(struct client_socket *socket, ev_io *watcher, bool is_wanted)
{
    if (is_wanted != ev_is_active(watcher))
        (is_wanted ? ev_io_start : ev_io_stop)(socket->io->loop, watcher);
}

static void report_broken(struct client_socket *socket)
{
    watch(socket, &socket->reader, false);
    watch(socket, &socket->writer, false);
    client_socket_notify(socket, SOCKET_BROKEN, 0, socket->channel.problem);
}

static void continue_handshake(struct client_socket *socket)
{
    enum handshake step = channel_handshake(&socket->channel);
    socket->is_handshaking = step != HANDSHAKE_DONE;
    watch(socket, &socket->reader, step != HANDSHAKE_WANTS_WRITE);
    watch(socket, &socket->writer, step == HANDSHAKE_WANTS_WRITE);
    if (step == HANDSHAKE_FAILED)
        report_broken(socket);
}

static void write_output(struct client_socket *socket)
{
    struct slice bytes = slice_after(buffer_slice(&socket->output), socket->output_start);
    size_t len = bytes.len;
    bytes.len = len < WRITE_LEN_MAX ? len : WRITE_LEN_MAX;
    ssize_t written = channel_write(&socket->channel, bytes);
    if (written < 0) {
        report_broken(socket);
        return;
    }
    traffic_add(&socket->io->written, (size_t)written);
    socket->client->unsent_len -= (size_t)written;
    socket->output_start += (size_t)written;
    size_t left = len - (size_t)written;
    if (left == 0) {
        buffer_pool_give(&socket->io->buffers, &socket->output);
        socket->output_start = 0;
    } else if (socket->output_start >= left) {
        /* Moving the rest to the front must not cost more than sending did. */
        buffer_drop_front(&socket->output, socket->output_start);
        socket->output_start = 0;
    }
    if (left > 0 && written > 0)
        socket->client->is_transferring = true;
    watch(socket, &socket->writer, left > 0);
    if (left == 0 && socket->is_paused)
        client_socket_notify(socket, SOCKET_DRAINED, 0, NULL);
}

static void release(struct client_socket *socket)
{
    ev_io_stop(socket->io->loop, &socket->reader);
    ev_io_stop(socket->io->loop, &socket->writer);
    client_socket_leave_backlog(socket);
    if (socket->ending != SOCKET_HAND_OVER)
        channel_close(&socket->channel);
    socket->is_released = true;
    client_socket_notify(socket, SOCKET_RELEASED, 0, NULL);
}

void client_socket_proceed(struct client_socket *socket)
{
    if (socket->is_handshaking && socket->ending != SOCKET_CLOSE_NOW)
        continue_handshake(socket);
    if (!socket->is_handshaking && socket->ending != SOCKET_CLOSE_NOW && socket->output.len > 0)
        write_output(socket);
    /* A batch that names the socket must come back first. */
    if (socket->ending != SOCKET_KEEP_OPEN && !socket->in_batch &&
        (socket->ending == SOCKET_CLOSE_NOW || socket->output.len == 0))
        release(socket);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    client_socket_proceed(CONTAINER_OF(watcher, struct client_socket, writer));
}

static void handle_start(struct message *message)
{
    struct client_socket *socket = message->target;
    socket->is_handshaking = socket->channel.tls != NULL;
    ev_io_set(&socket->reader, socket->channel.descriptor, EV_READ);
    ev_io_init(&socket->writer, on_writable, socket->channel.descriptor, EV_WRITE);
    watch(socket, &socket->reader, true);
}

void client_socket_start(struct client_socket *socket)
{
    message_queue_push(&socket->io->to_io, (struct message){handle_start, .target = socket});
}

static void handle_send(struct message *message)
{
    struct client_socket *socket = message->target;
    if (socket->output.len > 0 || message->bytes.len == 0) {
        if (message->bytes.len > 0)
            buffer_append(&socket->output, buffer_slice(&message->bytes));
        buffer_pool_give(&socket->io->buffers, &message->bytes);
        return;
    }
    socket->output = message->bytes;
    client_socket_proceed(socket);
}

void client_socket_send(struct client_socket *socket, struct buffer *output)
{
    struct message message = {handle_send, socket, .bytes = *output};
    socket->client->unsent_len += output->len;
    *output = (struct buffer){0};
    message_queue_push(&socket->io->to_io, message);
}

bool client_socket_send_borrowed(struct client_socket *socket,
                                 const struct slice pieces[BORROWED_PIECES])
{
    struct iovec vector[BORROWED_PIECES];
    size_t len = 0;
    for (size_t i = 0; i < BORROWED_PIECES; len += pieces[i++].len)
        vector[i] = (struct iovec){(void *)pieces[i].data, pieces[i].len};
    if (socket->io->to_io.loop != NULL || socket->channel.tls != NULL || len > WRITE_LEN_MAX)
        return false;
    /* An error is met again, and handled, when the reply goes the usual way. */
    ssize_t written = channel_write_pieces(&socket->channel, vector, BORROWED_PIECES);
    if (written <= 0)
        return false;
    traffic_add(&socket->io->written, (size_t)written);
    if ((size_t)written == len)
        return true;

    socket->output = buffer_pool_take(&socket->io->buffers);
    for (size_t i = 0, sent_len = (size_t)written; i < BORROWED_PIECES; i++) {
        size_t skipped_len = MIN(sent_len, pieces[i].len);
        buffer_append(&socket->output, slice_after(pieces[i], skipped_len));
        sent_len -= skipped_len;
    }
    socket->client->unsent_len += socket->output.len;
    watch(socket, &socket->writer, true);
    return true;
}

static void handle_end(struct message *message)
{
    struct client_socket *socket = message->target;
    if (socket->is_released)
        return;
    socket->ending = message->flags;
    socket->is_paused = true;
    client_socket_proceed(socket);
}

void client_socket_end(struct client_socket *socket, enum socket_ending ending)
{
    message_queue_push(&socket->io->to_io, (struct message){handle_end, socket, .flags = ending});
}

static void handle_free(struct message *message)
{
    struct client_socket *socket = message->target;
    buffer_free(&socket->input);
    buffer_free(&socket->output);
    free((char *)socket - message->values[0]);
}

void client_socket_free(struct client_socket *socket, void *block)
{
    size_t offset = (size_t)((char *)socket - (char *)block);
    message_queue_push(&socket->io->to_io,
                       (struct message){handle_free, socket, .values = {offset}});
}
