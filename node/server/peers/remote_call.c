#include "node/server/peers/remote_call.h"

#include "proto/memory.h"

#include <errno.h>

enum {
    IDLE_CONNECTIONS_MAX = 8,
    READ_LEN = CHANNEL_READ_MIN,
    REPLY_LINE_MAX = 64 << 10,
};
#define IDLE_SECONDS 10.0

struct idle_connection {
    struct channel channel;
    struct buffer identity; /* empty while the slot is free */
    ev_timer expiry;
};

struct connection_pool {
    struct server *server;
    struct idle_connection idle[IDLE_CONNECTIONS_MAX];
};

struct call_state {
    struct connection_pool *pool;
    struct remote_call *call;
    struct ev_loop *loop;
    struct buffer identity; /* the address and the setup */
    struct dial *dial;
    struct channel channel;
    ev_io ready;
    ev_timer timeout;

    bool is_in_setup;
    struct slice unsent;
    size_t lines_left;
    size_t lines_len; /* of the whole lines in replies */
};

/* Idle connections */

static void close_idle(const struct connection_pool *pool, struct idle_connection *idle)
{
    ev_timer_stop(pool->server->loop, &idle->expiry);
    buffer_free(&idle->identity);
    channel_close(&idle->channel);
}

static void on_expiry(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    close_idle(watcher->data, CONTAINER_OF(watcher, struct idle_connection, expiry));
}

struct connection_pool *connection_pool_create(struct server *server)
{
    struct connection_pool *pool = memory_zeroed(1, sizeof *pool);
    pool->server = server;
    for (struct idle_connection *idle = pool->idle; idle < pool->idle + IDLE_CONNECTIONS_MAX;
         idle++) {
        idle->channel.descriptor = -1;
        ev_timer_init(&idle->expiry, on_expiry, 0, IDLE_SECONDS);
        idle->expiry.data = pool;
    }
    return pool;
}

void connection_pool_destroy(struct connection_pool *pool)
{
    for (size_t i = 0; i < IDLE_CONNECTIONS_MAX; i++)
        close_idle(pool, &pool->idle[i]);
    free(pool);
}

static struct idle_connection *find_idle(struct connection_pool *pool, struct slice identity)
{
    for (size_t i = 0; i < IDLE_CONNECTIONS_MAX; i++) {
        if (slice_equal(buffer_slice(&pool->idle[i].identity), identity))
            return &pool->idle[i];
    }
    return NULL;
}

static struct channel take_channel(struct channel *from)
{
    struct channel taken = *from;
    *from = (struct channel){.descriptor = -1};
    return taken;
}

static void keep_connection(struct call_state *state)
{
    struct idle_connection *idle = find_idle(state->pool, SLICE(""));
    if (idle == NULL)
        return;
    idle->channel = take_channel(&state->channel);
    buffer_append(&idle->identity, buffer_slice(&state->identity));
    ev_timer_again(state->pool->server->loop, &idle->expiry);
}

static bool reuse_connection(struct call_state *state)
{
    struct idle_connection *idle = find_idle(state->pool, buffer_slice(&state->identity));
    if (idle == NULL)
        return false;
    char room[READ_LEN];
    bool is_alive = channel_read(&idle->channel, room, sizeof room) == CHANNEL_BLOCKED;
    if (is_alive)
        state->channel = take_channel(&idle->channel);
    close_idle(state->pool, idle);
    return is_alive;
}

/* Calls */

static void end_call(struct call_state *state)
{
    if (state->dial != NULL)
        dial_cancel(state->dial);
    ev_io_stop(state->loop, &state->ready);
    ev_timer_stop(state->loop, &state->timeout);
    channel_close(&state->channel);
    buffer_free(&state->identity);
    state->call->replies.len =
        state->is_in_setup && !state->call->is_refused ? 0 : state->lines_len;
    state->call->state = NULL;
    free(state);
}

static void finish(struct call_state *state, const char *cause)
{
    struct remote_call *call = state->call;
    call->cause = cause;
    if (cause != NULL)
        call->failed_step = state->channel.descriptor < 0 ? "connecting to"
                            : state->unsent.len > 0       ? "writing to"
                                                          : "reading from";
    else if (!call->is_refused)
        keep_connection(state);
    end_call(state);
}

/* A write that fails is left for the next read to report. */
static void send_more(struct call_state *state)
{
    ssize_t len = state->unsent.len > 0 ? channel_write(&state->channel, state->unsent) : 0;
    if (len > 0)
        state->unsent = slice_after(state->unsent, (size_t)len);
    ev_io_stop(state->loop, &state->ready);
    ev_io_set(&state->ready, state->channel.descriptor,
              state->unsent.len > 0 && len >= 0 ? EV_READ | EV_WRITE : EV_READ);
    ev_io_start(state->loop, &state->ready);
    ev_now_update(state->loop);
    ev_timer_again(state->loop, &state->timeout);
}

static void send_pipeline(struct call_state *state, bool is_in_setup)
{
    const struct pipeline *pipeline = is_in_setup ? &state->call->setup : &state->call->commands;
    state->is_in_setup = is_in_setup;
    state->unsent = buffer_slice(&pipeline->bytes);
    state->lines_left = pipeline->count;
    state->call->replies.len = state->lines_len = 0;
    send_more(state);
}

/* False if the other end is no server of this kind. */
static bool take_lines(struct call_state *state)
{
    struct remote_call *call = state->call;
    while (state->lines_len < call->replies.len && !call->is_refused) {
        struct slice rest = slice_after(buffer_slice(&call->replies), state->lines_len);
        const char *end = memmem(rest.data, rest.len, "\r\n", 2);
        if (state->lines_left == 0 || (rest.data[0] != '+' && rest.data[0] != '-'))
            return false;
        if (end == NULL)
            return rest.len <= REPLY_LINE_MAX;
        state->lines_len += (size_t)(end - rest.data) + 2;
        state->lines_left--;
        call->is_refused = state->is_in_setup && rest.data[0] == '-';
    }
    return state->lines_left > 0 || state->unsent.len == 0 || call->is_refused;
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct call_state *state = CONTAINER_OF(watcher, struct call_state, ready);
    struct buffer *replies = &state->call->replies;
    ssize_t len;
    do {
        len = channel_read(&state->channel, buffer_reserve(replies, READ_LEN), READ_LEN);
        replies->len += len > 0 ? (size_t)len : 0;
        if (len < 0 || !take_lines(state)) {
            finish(state, len == CHANNEL_BROKEN  ? strerror(errno)
                          : len == CHANNEL_ENDED ? "the connection was closed"
                                                 : "its reply makes no sense");
            return;
        }
    } while (len == READ_LEN && !state->call->is_refused);

    if (state->call->is_refused || (state->lines_left == 0 && !state->is_in_setup))
        finish(state, NULL);
    else if (state->lines_left == 0)
        send_pipeline(state, false);
    else
        send_more(state);
}

static void on_timeout(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    finish(CONTAINER_OF(watcher, struct call_state, timeout), "timed out");
}

static void on_dialled(void *context, struct channel channel, const char *problem)
{
    struct call_state *state = context;
    state->dial = NULL;
    if (problem != NULL) {
        finish(state, problem);
        return;
    }
    state->channel = channel;
    channel_tune(&state->channel, 0);
    send_pipeline(state, state->call->setup.count > 0);
}

static void start_call(struct connection_pool *pool, struct remote_call *call, struct ev_loop *loop)
{
    struct call_state *state = call->state = memory_allocate(sizeof *state);
    *state = (struct call_state){pool, call, loop, .channel.descriptor = -1};
    buffer_printf(&state->identity, "%s %d ", call->host, call->port);
    buffer_append(&state->identity, buffer_slice(&call->setup.bytes));
    ev_init(&state->ready, on_ready);
    ev_timer_init(&state->timeout, on_timeout, 0, (double)call->timeout_ms / 1000);
    /* Replies come first, should a long command have kept both waiting. */
    ev_set_priority(&state->timeout, EV_MINPRI);
    if (reuse_connection(state)) {
        send_pipeline(state, false);
        return;
    }
    state->dial = dial_start(pool->server, loop, call->host, call->port,
                             (double)call->timeout_ms / 1000, on_dialled, state);
    ev_now_update(loop);
    ev_timer_again(loop, &state->timeout);
}

void remote_call_start(struct connection_pool *pool, struct remote_call *call)
{
    start_call(pool, call, pool->server->loop);
}

void remote_call_run(struct connection_pool *pool, struct remote_call *call)
{
    struct ev_loop *loop = ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV);
    start_call(pool, call, loop);
    ev_run(loop, 0);
    ev_loop_destroy(loop);
}

void remote_call_free(struct remote_call *call)
{
    if (call->state != NULL)
        end_call(call->state);
    buffer_free(&call->setup.bytes);
    buffer_free(&call->commands.bytes);
    buffer_free(&call->replies);
}
