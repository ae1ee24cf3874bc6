#include "node/server/connections/connection.h"

#include "node/clients/client/output.h"
#include "node/engine/lifecycle.h"
#include "node/engine/turn/flush.h"
#include "node/server/connections/io_threads.h"
#include "node/server/connections/request_reader.h"
#include "proto/memory.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* Replies beyond this are written at once, while they are still in the processor's cache. */
    EARLY_FLUSH_LEN = 16 * 1024,
    /* The reply to a short request does not wait for all the pipelines in a long turn. */
    SHORT_INPUT_LEN = 256,
    SHORT_INPUT_WAIT_US = 150,
};

struct connection {
    struct client client;
    enum socket_ending requested_ending;
    bool socket_is_paused;
    struct client_socket socket;
};

static struct connection *connection_of(struct client *client)
{
    return CONTAINER_OF(client, struct connection, client);
}

/* For the socket, which is from then on taken to know it. */
static struct read_state publish_read_state(struct connection *connection)
{
    const struct client *client = &connection->client;
    const struct command_queue *queue = &client->transaction.queue;
    connection->socket_is_paused = client->state != CLIENT_READY;
    return (struct read_state){connection->socket_is_paused, client_needs_auth(client),
                               queue->bytes.len + queue->argv.len + client->forwarded_len};
}

/* True if it has enough output to be worth writing now. */
static bool finish_sender(struct sender *sender)
{
    struct connection *connection = CONTAINER_OF(sender->socket, struct connection, socket);
    struct client *client = &connection->client;
    size_t consumed_len = client->consumed_len;
    bool has_much_output = client->reply.bytes.len >= EARLY_FLUSH_LEN;
    client->consumed_before_len += consumed_len;
    client->consumed_len = 0;
    client_attend(client);
    sender->socket = NULL;
    request_reader_consume(&connection->socket, consumed_len, publish_read_state(connection));
    return has_much_output;
}

static void prepare_for_replies(struct sender *sender)
{
    struct client *client = sender->socket->client;
    struct buffer *output = &client->reply.bytes;
    client_limit_reply(client);
    if (output->capacity == 0) {
        *output = sender->reply_buffer;
        sender->reply_buffer = (struct buffer){0};
    }
}

static void run_batch(struct message *message)
{
    struct request_batch *batch = message->target;
    struct server *server = batch->io->owner;
    struct sender *senders = BUFFER_ITEMS(&batch->senders, struct sender);
    size_t sender_count = BUFFER_COUNT(&batch->senders, struct sender);
    for (size_t i = 0; i < sender_count; i++)
        prepare_for_replies(&senders[i]);

    struct request_batch *interrupted = server->running_batch;
    server->running_batch = batch;
    int64_t start_ns = engine_clock_ns(server->engine);
    dispatch_requests(server->engine, BUFFER_ITEMS(&batch->requests, struct request),
                      BUFFER_COUNT(&batch->requests, struct request));
    server->engine->client_work_us += (engine_clock_ns(server->engine) - start_ns + 500) / 1000;
    server->running_batch = interrupted;

    bool wants_flush =
        server->flush_at_work_us != 0 && server->engine->client_work_us >= server->flush_at_work_us;
    for (size_t i = 0; i < sender_count; i++) {
        if (senders[i].socket == NULL)
            continue;
        if (server->flush_at_work_us == 0 &&
            senders[i].socket->client->consumed_len < SHORT_INPUT_LEN)
            server->flush_at_work_us = server->engine->client_work_us + SHORT_INPUT_WAIT_US;
        wants_flush |= finish_sender(&senders[i]);
    }
    request_reader_recycle(batch);
    if (wants_flush)
        engine_flush(server->engine);
}

void connections_leave_batch(struct server *server)
{
    if (server->running_batch == NULL)
        return;
    struct buffer *senders = &server->running_batch->senders;
    for (size_t i = 0; i < BUFFER_COUNT(senders, struct sender); i++) {
        struct sender *sender = &BUFFER_ITEMS(senders, struct sender)[i];
        if (sender->socket != NULL && sender->socket->client != server->engine->clients.current)
            finish_sender(sender);
    }
}

static void refuse_malformed(struct connection *connection, bool was_unauthenticated,
                             const char *cause)
{
    struct client *client = &connection->client;
    /* The password was lifted since its last request, and with it the smaller limits. */
    if (was_unauthenticated && !client_needs_auth(client)) {
        connection->socket_is_paused = true;
        client_attend(client);
        return;
    }
    log_verbose(client->clients->log, "Protocol error from %s: %s", client->address, cause);
    reply_errorf(&client->reply, "ERR Protocol error: %s", cause);
    clients_count_error(client->clients, SLICE("-ERR"));
    client_close_after_replies(client);
}

static void close_over_limit(struct client *client, size_t len)
{
    log_warning(client->clients->log,
                "Closing client id=%" PRIu64
                " addr=%s: %zu bytes of requests pass client-query-buffer-limit",
                client->id, client->address, len);
    client->clients->stats.input_limit_closes++;
    client_close(client);
}

static void release(struct connection *connection)
{
    struct client *client = &connection->client;
    struct client_socket *socket = &connection->socket;
    const struct server *server = socket->io->owner;
    if (client->state != CLIENT_HANDED_OVER)
        channel_close(&socket->channel);
    if (client->hand_over != NULL)
        client->hand_over->take(client->hand_over, socket->channel,
                                slice_after(buffer_slice(&socket->input), socket->input_start));
    engine_release_client(server->engine, client);
    client_socket_free(socket, connection);
}

/* A client that has closed only its sending side still has its requests run. Its socket sees the
 * end again after them. */
static void end_input(struct client *client, bool has_requests)
{
    if (client->state == CLIENT_WAITING ||
        (client->state == CLIENT_PARKED && !client->ticket.is_held))
        client_close(client);
    else if (client->state == CLIENT_READY && !has_requests)
        client_close_after_replies(client);
}

static void on_event(struct message *message)
{
    struct connection *connection = CONTAINER_OF(message->target, struct connection, socket);
    struct client *client = &connection->client;
    switch ((enum socket_event)message->flags) {
    case SOCKET_INPUT_ENDED:
        end_input(client, message->values[0]);
        break;
    case SOCKET_DRAINED:
        if (client->state == CLIENT_THROTTLED) {
            client->state = CLIENT_READY;
            client_attend(client);
        }
        break;
    case SOCKET_BROKEN:
        log_verbose(client->clients->log, "Closing %s: %s", client->address, message->bytes.data);
        client_close(client);
        break;
    case SOCKET_MALFORMED:
        if (client->state == CLIENT_READY)
            refuse_malformed(connection, message->values[0], message->bytes.data);
        break;
    case SOCKET_OVER_LIMIT:
        if (client->state != CLIENT_CLOSED)
            close_over_limit(client, message->values[0]);
        break;
    case SOCKET_RELEASED:
        release(connection);
    }
    buffer_free(&message->bytes);
}

static void send_replies(struct connection *connection)
{
    struct client *client = &connection->client;
    struct buffer *output = &client->reply.bytes;
    if (client->held_from >= client_output_position(client)) {
        client->dropped_len += output->len;
        client_socket_send(&connection->socket, output);
    } else if (client->held_from > client->dropped_len) {
        struct buffer released = {0};
        buffer_append(&released,
                      (struct slice){output->data, client->held_from - client->dropped_len});
        buffer_drop_front(output, released.len);
        client->dropped_len = client->held_from;
        client_socket_send(&connection->socket, &released);
    }
}

bool connection_send_string(struct client *client, struct slice string)
{
    if (client->descriptor < 0 || client_output_len(client) > 0 || client->held_from != NOT_HELD ||
        client->reply_mode != REPLY_ON)
        return false;
    char header[32];
    int header_len = snprintf(header, sizeof header, "$%zu\r\n", string.len);
    struct slice pieces[BORROWED_PIECES] = {{header, (size_t)header_len}, string, SLICE("\r\n")};
    if (!client_socket_send_borrowed(&connection_of(client)->socket, pieces))
        return false;
    client->dropped_len += pieces[0].len + pieces[1].len + pieces[2].len;
    return true;
}

static enum socket_ending ending_for(const struct client *client)
{
    if (client->state == CLIENT_CLOSED)
        return SOCKET_CLOSE_NOW;
    if (client->state < CLIENT_LEAVING || client->reply.bytes.len > 0)
        return SOCKET_KEEP_OPEN;
    return client->state == CLIENT_LEAVING ? SOCKET_CLOSE_AFTER_WRITE : SOCKET_HAND_OVER;
}

void connection_attend(struct client *client)
{
    struct connection *connection = connection_of(client);
    /* Its script is busy. It is attended to when that ends. */
    if (client == client->clients->current)
        return;
    if (client->reply.bytes.capacity > 0 && client->state != CLIENT_CLOSED &&
        connection->requested_ending == SOCKET_KEEP_OPEN)
        send_replies(connection);
    enum socket_ending ending = ending_for(client);
    if (ending > connection->requested_ending) {
        connection->requested_ending = ending;
        client_socket_end(&connection->socket, ending);
    } else if (client->state == CLIENT_READY && connection->socket_is_paused) {
        request_reader_resume(&connection->socket, publish_read_state(connection));
    }
}

struct client *connection_open(struct server *server, struct channel channel, const char *address,
                               const char *local_address)
{
    struct connection *connection = memory_zeroed(1, sizeof *connection);
    struct client *client = &connection->client;
    client_init(client, &server->engine->clients, address, local_address);
    client->descriptor = channel.descriptor;
    connection->socket = (struct client_socket){.io = io_threads_next_loop(server->io_threads),
                                                .client = client,
                                                .channel = channel,
                                                .is_unauthenticated = client_needs_auth(client)};
    ev_init(&connection->socket.reader, request_reader_on_readable);
    client_socket_start(&connection->socket);
    return client;
}

void connections_start(struct server *server)
{
    const struct io_loop model = {server->loop, server, run_batch, .on_event = on_event};
    server->io_threads = io_threads_create(&model, server->config);
}

void connections_stop(struct server *server)
{
    struct client *client;
    TAILQ_FOREACH (client, &server->engine->clients.all, in_all)
        client_close(client);
    io_threads_stop(server->io_threads);
    io_threads_finish_turn(server->io_threads);
    while (!TAILQ_EMPTY(&server->engine->clients.all))
        connection_attend(TAILQ_FIRST(&server->engine->clients.all));
    io_threads_destroy(server->io_threads);
}
