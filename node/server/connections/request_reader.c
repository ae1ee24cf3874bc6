#include "node/server/connections/request_reader.h"

#include "proto/allocator.h"
#include "proto/memory.h"

#include <sys/param.h>

enum {
    READ_LEN = 64 * 1024,
    ARENA_LEN = 2 * READ_LEN,
    KEPT_READ_LEN = 4096,
    LARGE_REST_LEN = 16 * 1024,
    /* How many requests one connection may run in a turn. */
    TURN_REQUESTS_MAX = 1024,
    /* And after a turn that it stopped in, since those that do not run are parsed again. */
    RESUMED_REQUESTS_MAX = 32,
    /* A batch for another thread is larger, to spread the cost of waking it. */
    MAIN_BATCH_REQUESTS = PREFETCH_WINDOW,
    THREAD_BATCH_REQUESTS = 512,
    UNAUTHENTICATED_INPUT_MAX = 1 << 20,
};

enum read_state_flag {
    IS_PAUSED = 1,
    IS_UNAUTHENTICATED = 2
};

static struct request_batch *open_batch(struct io_loop *io)
{
    if (io->batch != NULL)
        return io->batch;
    struct request_batch *batch = io->idle_batches;
    if (batch != NULL) {
        io->idle_batches = batch->next_idle;
    } else {
        batch = memory_allocate(sizeof *batch);
        *batch = (struct request_batch){.io = io, .arena = memory_allocate(ARENA_LEN)};
    }
    return io->batch = batch;
}

static void deliver(struct io_loop *io)
{
    struct request_batch *batch = io->batch;
    if (batch == NULL || batch->senders.len == 0)
        return;
    struct request *requests = BUFFER_ITEMS(&batch->requests, struct request);
    const struct slice *argv = BUFFER_ITEMS(&batch->parser.arguments, struct slice);
    for (size_t i = 0; i < BUFFER_COUNT(&batch->requests, struct request); i++) {
        requests[i].argv = argv;
        argv = requests[i].argc > 0 ? argv + requests[i].argc : argv;
    }
    io->batch = NULL;
    message_queue_push(&io->to_main, (struct message){io->run_batch, .target = batch});
    message_queue_flush(&io->to_main);
}

static void deliver_if_full(struct io_loop *io)
{
    const struct request_batch *batch = io->batch;
    size_t full_count = io->to_main.loop == NULL ? MAIN_BATCH_REQUESTS : THREAD_BATCH_REQUESTS;
    if (BUFFER_COUNT(&batch->requests, struct request) >= full_count ||
        ARENA_LEN - batch->arena_len < READ_LEN)
        deliver(io);
}

static struct slice kept_input(const struct client_socket *socket)
{
    return slice_after(buffer_slice(&socket->input), socket->input_start);
}

static void account_for_input(struct client_socket *socket)
{
    atomic_store_explicit(&socket->client->input_bytes, socket->input.len, memory_order_relaxed);
    size_t len = kept_input(socket).len + socket->queued_len;
    if (len <= (socket->is_unauthenticated ? UNAUTHENTICATED_INPUT_MAX : socket->io->input_len_max))
        return;
    socket->is_paused = true;
    ev_io_stop(socket->io->loop, &socket->reader);
    client_socket_notify(socket, SOCKET_OVER_LIMIT, len, NULL);
}

/* Keeps the batched input that has not run. */
static void keep_rest(struct client_socket *socket, size_t consumed_len)
{
    struct buffer *input = &socket->input;
    struct slice rest = slice_after(socket->batched, consumed_len);
    if (input->len > 0) {
        socket->input_start += consumed_len;
    } else if (rest.len > 0) {
        size_t expected_len = MAX(rest.len, socket->progress.awaited_len);
        if (rest.len >= LARGE_REST_LEN && input->capacity == 0)
            *input = buffer_pool_take_for(&socket->io->buffers, expected_len);
        buffer_append(input, rest);
    }
    if (socket->input_start >= rest.len && socket->input_start > 0) {
        buffer_drop_front(input, socket->input_start);
        socket->input_start = 0;
    }
    if (rest.len == 0)
        buffer_pool_give(&socket->io->buffers, input);
    account_for_input(socket);
}

/* Returns how the request after the last whole one stands. */
static enum request_status parse_into_batch(struct request_batch *batch,
                                            struct client_socket *socket, size_t count_max)
{
    struct request_parser *parser = &batch->parser;
    parser->argument_len_max = socket->io->argument_len_max;
    parser->unauthenticated = socket->is_unauthenticated;
    enum request_status status = REQUEST_COMPLETE;
    struct slice rest = socket->batched;
    for (; count_max > 0; count_max--) {
        size_t earlier_len = parser->arguments.len;
        size_t wire_len;
        status = request_parse(parser, &socket->progress, rest, &wire_len);
        if (status != REQUEST_COMPLETE)
            break;
        size_t argc = (parser->arguments.len - earlier_len) / sizeof(struct slice);
        *BUFFER_PUSH(&batch->requests, struct request) =
            (struct request){socket->client, NULL, argc, wire_len};
        rest = slice_after(rest, wire_len);
        if (rest.len == 0) {
            status = REQUEST_INCOMPLETE;
            break;
        }
    }
    socket->parsed_len = socket->batched.len - rest.len;
    return status;
}

/* False if the input holds no whole request, so that the batch does not refer to it. */
static bool gather(struct client_socket *socket, struct slice input, size_t count_max)
{
    struct io_loop *io = socket->io;
    struct request_batch *batch = open_batch(io);
    socket->batched = input;
    if (socket->stopped_midway)
        count_max = MIN(count_max, (size_t)RESUMED_REQUESTS_MAX);
    enum request_status status = parse_into_batch(batch, socket, count_max);
    socket->has_requests = status != REQUEST_INCOMPLETE;
    if (socket->parsed_len > 0) {
        socket->in_batch = true;
        *BUFFER_PUSH(&batch->senders, struct sender) =
            (struct sender){socket, buffer_pool_take(&io->buffers)};
        return true;
    }
    socket->client->is_transferring = true;
    keep_rest(socket, 0);
    /* Only once the requests before it have run: one of them may be AUTH, or may block. */
    if (status == REQUEST_MALFORMED) {
        socket->is_paused = true;
        client_socket_notify(socket, SOCKET_MALFORMED, socket->is_unauthenticated,
                             batch->parser.error);
    }
    return false;
}

/* The count of bytes, or 0. */
static size_t receive(struct client_socket *socket, char *room, size_t room_len)
{
    ssize_t len = channel_read(&socket->channel, room, room_len);
    if (len > 0) {
        _Atomic uint64_t *received_len = &socket->client->received_len;
        atomic_store_explicit(received_len, *received_len + (size_t)len, memory_order_relaxed);
        traffic_add(&socket->io->read, (size_t)len);
    }
    if (len >= 0)
        return (size_t)len;
    ev_io_stop(socket->io->loop, &socket->reader);
    if (len == CHANNEL_ENDED)
        client_socket_notify(socket, SOCKET_INPUT_ENDED, socket->has_requests, NULL);
    else
        client_socket_notify(socket, SOCKET_BROKEN, 0, socket->channel.problem);
    return 0;
}

/* Behind the start of a request that the last read has left. */
static void read_into_arena(struct client_socket *socket)
{
    struct request_batch *batch = open_batch(socket->io);
    char *room = batch->arena + batch->arena_len;
    struct slice kept = kept_input(socket);
    size_t len = receive(socket, room + kept.len, READ_LEN - kept.len);
    if (len > 0 && kept.len > 0) {
        slice_copy_to(room, kept);
        len += kept.len;
        socket->input.len = socket->input_start = 0;
    }
    /* A pipeline that will be parked at its first request, as fresh reads are, is parsed later. */
    size_t count_max = socket->was_parked_at_once ? 1 : TURN_REQUESTS_MAX;
    socket->was_parked_at_once = false;
    if (len > 0 && gather(socket, (struct slice){room, len}, count_max)) {
        batch->arena_len += len;
        deliver_if_full(socket->io);
    }
}

/* Room grows with the bytes that have come, never with a length that is only declared. */
static void read_after_kept_input(struct client_socket *socket)
{
    struct buffer *input = &socket->input;
    size_t least_len = socket->channel.tls != NULL ? CHANNEL_READ_MIN : KEPT_READ_LEN;
    char *room = buffer_reserve(input, input->len < READ_LEN ? input->len + least_len : READ_LEN);
    /* Reading far ahead of what can run would only move the kernel's buffer here. */
    size_t room_len = MIN(input->capacity - input->len, MAX(kept_input(socket).len, READ_LEN));
    /* What is read beyond a large argument would have to be moved to the front afterwards. */
    size_t awaited_len = socket->progress.awaited_len;
    if (awaited_len > READ_LEN && awaited_len > kept_input(socket).len)
        room_len = MIN(room_len, awaited_len - kept_input(socket).len + least_len);
    size_t len = receive(socket, room, room_len);
    if (len == 0)
        return;
    input->len += len;
    if (socket->is_paused) {
        socket->has_requests = true;
        account_for_input(socket);
    } else if (gather(socket, kept_input(socket), TURN_REQUESTS_MAX)) {
        deliver_if_full(socket->io);
    }
}

void request_reader_on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct client_socket *socket = CONTAINER_OF(watcher, struct client_socket, reader);
    if (socket->is_handshaking)
        client_socket_proceed(socket);
    else if (socket->in_batch || socket->ending != SOCKET_KEEP_OPEN)
        ev_io_stop(loop, watcher);
    else if (socket->in_backlog)
        return;
    else if (kept_input(socket).len >= LARGE_REST_LEN || socket->is_paused)
        read_after_kept_input(socket);
    else
        read_into_arena(socket);
}

void request_reader_finish_turn(struct io_loop *io)
{
    /* Those that rejoin the backlog meanwhile wait for the next turn. */
    for (size_t left = io->backlog_count; left > 0 && io->backlog_count > 0; left--) {
        struct client_socket *socket = TAILQ_FIRST(&io->backlog);
        client_socket_leave_backlog(socket);
        if (!socket->is_paused && gather(socket, kept_input(socket), TURN_REQUESTS_MAX))
            deliver_if_full(io);
    }
    deliver(io);
}

static void send_read_state(struct client_socket *socket, void (*handle)(struct message *message),
                            size_t consumed_len, struct read_state state)
{
    unsigned flags =
        (state.is_paused ? IS_PAUSED : 0) | (state.is_unauthenticated ? IS_UNAUTHENTICATED : 0);
    message_queue_push(
        &socket->io->to_io,
        (struct message){handle, socket, {consumed_len, state.queued_len}, .flags = flags});
}

static void apply_read_state(struct client_socket *socket, const struct message *message)
{
    socket->is_paused = (message->flags & IS_PAUSED) != 0;
    socket->is_unauthenticated = (message->flags & IS_UNAUTHENTICATED) != 0;
    socket->queued_len = message->values[1];
    if (socket->has_requests && !socket->is_paused)
        client_socket_join_backlog(socket);
    if (!ev_is_active(&socket->reader))
        ev_io_start(socket->io->loop, &socket->reader);
}

static void handle_consume(struct message *message)
{
    struct client_socket *socket = message->target;
    socket->in_batch = false;
    socket->stopped_midway = message->values[0] > 0 && message->values[0] < socket->parsed_len;
    if (message->values[0] < socket->parsed_len) {
        socket->has_requests = true;
        socket->was_parked_at_once = message->values[0] == 0;
        socket->progress = (struct request_progress){0};
    }
    apply_read_state(socket, message);
    keep_rest(socket, message->values[0]);
    if (socket->ending != SOCKET_KEEP_OPEN)
        client_socket_proceed(socket);
}

void request_reader_consume(struct client_socket *socket, size_t consumed_len,
                            struct read_state state)
{
    send_read_state(socket, handle_consume, consumed_len, state);
}

static void handle_resume(struct message *message)
{
    apply_read_state(message->target, message);
}

void request_reader_resume(struct client_socket *socket, struct read_state state)
{
    send_read_state(socket, handle_resume, 0, state);
}

static void handle_recycle(struct message *message)
{
    struct request_batch *batch = message->target;
    struct io_loop *io = batch->io;
    for (size_t i = 0; i < BUFFER_COUNT(&batch->senders, struct sender); i++)
        buffer_pool_give(&io->buffers,
                         &BUFFER_ITEMS(&batch->senders, struct sender)[i].reply_buffer);
    batch->senders.len = 0;
    batch->requests.len = 0;
    batch->arena_len = 0;
    request_parser_reset(&batch->parser);
    batch->next_idle = io->idle_batches;
    io->idle_batches = batch;
}

void request_reader_recycle(struct request_batch *batch)
{
    message_queue_push(&batch->io->to_io, (struct message){handle_recycle, .target = batch});
}

static void free_batch(struct request_batch *batch)
{
    free(batch->arena);
    request_parser_free(&batch->parser);
    buffer_free(&batch->requests);
    buffer_free(&batch->senders);
    free(batch);
}

static void handle_trim(struct message *message)
{
    struct io_loop *io = message->target;
    bool is_idle = message->flags != 0;
    if (is_idle)
        allocator_begin_haste();
    if (io->batch != NULL && io->batch->senders.len == 0) {
        free_batch(io->batch);
        io->batch = NULL;
    }
    while (io->idle_batches != NULL) {
        struct request_batch *batch = io->idle_batches;
        io->idle_batches = batch->next_idle;
        free_batch(batch);
    }
    buffer_pool_free(&io->buffers);
    allocator_release();
    allocator_end_haste();
}

void request_reader_trim(struct io_loop *io, bool is_idle)
{
    message_queue_push(&io->to_io, (struct message){handle_trim, io, .flags = is_idle});
}
