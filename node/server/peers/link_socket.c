#include "node/server/peers/link_socket.h"

#include "node/server/connections/connection.h"
#include "node/server/peers/busy_notices.h"
#include "node/server/peers/dial.h"
#include "proto/memory.h"

#include <sys/param.h>

enum {
    /* Applying this much keeps a replica's clients waiting for about half a millisecond. */
    STREAM_READ_LEN = 256 << 10,
    PIECES_MAX = 64,
    CONNECT_SECONDS = 10,
    /* Writes are paused until a FAILOVER reaches its target or gives up. */
    HANDOVER_CONNECT_SECONDS = 2,
};

struct link_socket {
    struct server *server;
    struct link *link; /* NULL if it was released before the hand-over */
    struct channel channel;
    struct notified_channel notified;
    struct dial *dial;
    struct hand_over hand_over;
    bool awaits_hand_over;
    bool cannot_write;
    ev_io reader;
    ev_io writer;
};

static size_t read_len_for(const struct link *link)
{
    if (link->state != LINK_LOADING)
        return link_carries_stream(link) || link->owner != NULL ? STREAM_READ_LEN
                                                                : CHANNEL_READ_MIN;
    /* A copy is always waiting, and may be dense with changes. Its source makes each frame a short
     * step, so a turn takes the rest of one and little more. */
    size_t missing_len =
        link->reader.wanted_bytes - MIN(link->reader.wanted_bytes, link->input.len);
    return MIN(missing_len + CHANNEL_READ_MIN, (size_t)STREAM_READ_LEN);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct link_socket *socket = CONTAINER_OF(watcher, struct link_socket, reader);
    struct link *link = socket->link;
    if (socket->server->engine->state.busy != NULL || !link_wants_input(link))
        return;
    size_t room_len = read_len_for(link);
    busy_notices_lock(&socket->notified);
    ssize_t len = channel_read(&socket->channel, buffer_reserve(&link->input, room_len), room_len);
    const char *problem = socket->channel.problem;
    busy_notices_unlock(&socket->notified);
    /* After the read: a probe's answer must not be older than its question. */
    engine_read_time(socket->server->engine);
    if (len < 0) {
        link_drop(link, "%s", len == CHANNEL_ENDED ? "the connection was closed" : problem);
    } else if (len > 0) {
        link->input.len += (size_t)len;
        link->replication->stats.input_bytes += (size_t)len;
        link_receive(link);
    }
}

/* The turn that follows does the writing. */
static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    ev_io_stop(loop, watcher);
}

static void start(struct link_socket *socket, struct channel channel)
{
    socket->channel = channel;
    ev_io_init(&socket->reader, on_readable, channel.descriptor, EV_READ);
    ev_io_init(&socket->writer, on_writable, channel.descriptor, EV_WRITE);
}

static void on_dialled(void *context, struct channel channel, const char *problem)
{
    struct link_socket *socket = context;
    socket->dial = NULL;
    engine_read_time(socket->server->engine);
    if (problem != NULL) {
        link_drop(socket->link, "%s", problem);
        return;
    }
    start(socket, channel);
    if (socket->link->state == LINK_DIALING)
        link_connected(socket->link);
}

static void send_busy_notices_to(struct link_socket *socket)
{
    struct server *server = socket->server;
    if (server->busy_notices == NULL)
        server->busy_notices = busy_notices_create();
    busy_notices_note_turn(server->busy_notices,
                           replication_heartbeat_us(socket->link->replication));
    busy_notices_add(server->busy_notices, &socket->notified, &socket->channel);
}

static void on_handed_over(struct hand_over *hand_over, struct channel channel,
                           struct slice unread_input)
{
    struct link_socket *socket = CONTAINER_OF(hand_over, struct link_socket, hand_over);
    socket->awaits_hand_over = false;
    if (socket->link == NULL) {
        channel_close(&channel);
        free(socket);
    } else if (channel.descriptor < 0) {
        link_drop(socket->link, "the connection was closed");
    } else {
        start(socket, channel);
        buffer_append(&socket->link->input, unread_input);
        socket->link->deferred = true;
        if (socket->link->state == LINK_ANSWERING && link_is_from_member(socket->link))
            send_busy_notices_to(socket);
        ev_io_start(socket->server->loop, &socket->writer);
    }
}

static struct link_socket *create(struct server *server, struct link *link)
{
    struct link_socket *socket = memory_allocate(sizeof *socket);
    *socket = (struct link_socket){.server = server, .link = link, .channel.descriptor = -1};
    link->transport = socket;
    return socket;
}

void link_socket_adopt(struct server *server, struct link *link, struct client *client)
{
    struct link_socket *socket = create(server, link);
    link->opened_by = client->user;
    link->client_id = client->id;
    socket->hand_over.take = on_handed_over;
    socket->awaits_hand_over = true;
    client->hand_over = &socket->hand_over;
    client->state = CLIENT_HANDED_OVER;
}

static void send_feed(struct link_socket *socket)
{
    struct link *link = socket->link;
    struct iovec pieces[PIECES_MAX];
    size_t count = feed_peek(&link->output, pieces, PIECES_MAX);
    busy_notices_lock(&socket->notified);
    bool is_spoiled = socket->notified.is_spoiled;
    ssize_t len = is_spoiled ? 0 : channel_write_pieces(&socket->channel, pieces, count);
    socket->notified.is_inside_frame = len != (ssize_t)feed_own_bytes(&link->output);
    busy_notices_unlock(&socket->notified);
    if (is_spoiled)
        link_drop(link, "it does not read");
    /* The reader drops the link, after the last bytes that the other end sent. */
    socket->cannot_write = len < 0;
    if (len <= 0)
        return;
    link->replication->stats.output_bytes += (size_t)len;
    link_sent(link, (size_t)len);
}

void link_socket_serve(struct server *server, struct link *link)
{
    struct link_socket *socket = link->transport;
    if (socket == NULL) {
        socket = create(server, link);
        double timeout_seconds = link->replication->handover.state == HANDOVER_ASKING
                                     ? HANDOVER_CONNECT_SECONDS
                                     : CONNECT_SECONDS;
        socket->dial = dial_start(server, server->loop, ADDRESS_FORMAT(link->address),
                                  timeout_seconds, on_dialled, socket);
    }
    if (socket->channel.descriptor < 0)
        return;
    if (link_wants_input(link))
        ev_io_start(server->loop, &socket->reader);
    else
        ev_io_stop(server->loop, &socket->reader);
    if (feed_is_empty(&link->output) || socket->cannot_write || ev_is_active(&socket->writer))
        return;
    send_feed(socket);
    if (!feed_is_empty(&link->output) && !socket->cannot_write)
        ev_io_start(server->loop, &socket->writer);
}

void link_socket_read(struct link *link)
{
    struct link_socket *socket = link->transport;
    if (socket != NULL && ev_is_active(&socket->reader))
        on_readable(socket->server->loop, &socket->reader, EV_READ);
}

void link_socket_release(struct link *link)
{
    struct link_socket *socket = link->transport;
    link_release(link);
    if (socket == NULL)
        return;
    socket->link = NULL;
    busy_notices_remove(&socket->notified);
    if (socket->awaits_hand_over)
        return;
    if (socket->dial != NULL)
        dial_cancel(socket->dial);
    ev_io_stop(socket->server->loop, &socket->reader);
    ev_io_stop(socket->server->loop, &socket->writer);
    channel_close(&socket->channel);
    free(socket);
}
