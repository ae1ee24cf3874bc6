#include "node/server/courier.h"

#include "proto/memory.h"

#include <errno.h>

enum {
    KEPT_CONNECTIONS = 8,
    READ_LEN = 4096,
    REPLY_LINE_MAX = 64 << 10,
};
#define KEEP_SECONDS 10.0

struct kept {
    struct channel channel;
    struct buffer identity; /* empty while the slot is free */
    ev_timer expiry;
};

struct courier {
    struct server *server;
    struct kept kept[KEPT_CONNECTIONS];
};

struct trip {
    struct courier *courier;
    struct errand *errand;
    struct ev_loop *loop;
    struct buffer identity; /* the address and the greeting */
    struct dial *dial;
    struct channel channel;
    ev_io ready;
    ev_timer timeout;

    bool is_greeting;
    struct slice unsent;
    size_t lines_left;
    size_t lines_len; /* of the whole lines in replies */
};

/* Kept connections */

static void let_go(const struct courier *courier, struct kept *kept)
{
    ev_timer_stop(courier->server->loop, &kept->expiry);
    buffer_free(&kept->identity);
    channel_close(&kept->channel);
}

static void on_expiry(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    let_go(watcher->data, CONTAINER_OF(watcher, struct kept, expiry));
}

struct courier *courier_create(struct server *server)
{
    struct courier *courier = memory_zeroed(1, sizeof *courier);
    courier->server = server;
    for (struct kept *kept = courier->kept; kept < courier->kept + KEPT_CONNECTIONS; kept++) {
        kept->channel.descriptor = -1;
        ev_timer_init(&kept->expiry, on_expiry, 0, KEEP_SECONDS);
        kept->expiry.data = courier;
    }
    return courier;
}

void courier_destroy(struct courier *courier)
{
    for (size_t i = 0; i < KEPT_CONNECTIONS; i++)
        let_go(courier, &courier->kept[i]);
    free(courier);
}

static struct kept *find_kept(struct courier *courier, struct slice identity)
{
    for (size_t i = 0; i < KEPT_CONNECTIONS; i++) {
        if (slice_equal(buffer_slice(&courier->kept[i].identity), identity))
            return &courier->kept[i];
    }
    return NULL;
}

static struct channel take_channel(struct channel *from)
{
    struct channel taken = *from;
    *from = (struct channel){.descriptor = -1};
    return taken;
}

static void keep_connection(struct trip *trip)
{
    struct kept *kept = find_kept(trip->courier, SLICE(""));
    if (kept == NULL)
        return;
    kept->channel = take_channel(&trip->channel);
    buffer_append(&kept->identity, buffer_slice(&trip->identity));
    ev_timer_again(trip->courier->server->loop, &kept->expiry);
}

static bool reuse_connection(struct trip *trip)
{
    struct kept *kept = find_kept(trip->courier, buffer_slice(&trip->identity));
    if (kept == NULL)
        return false;
    char byte;
    bool is_alive = channel_read(&kept->channel, &byte, 1) == CHANNEL_BLOCKED;
    if (is_alive)
        trip->channel = take_channel(&kept->channel);
    let_go(trip->courier, kept);
    return is_alive;
}

/* Trips */

static void end_trip(struct trip *trip)
{
    if (trip->dial != NULL)
        dial_cancel(trip->dial);
    ev_io_stop(trip->loop, &trip->ready);
    ev_timer_stop(trip->loop, &trip->timeout);
    channel_close(&trip->channel);
    buffer_free(&trip->identity);
    trip->errand->replies.len =
        trip->is_greeting && !trip->errand->is_refused ? 0 : trip->lines_len;
    trip->errand->trip = NULL;
    free(trip);
}

static void finish(struct trip *trip, const char *cause)
{
    struct errand *errand = trip->errand;
    errand->cause = cause;
    if (cause != NULL)
        errand->failed_step = trip->channel.descriptor < 0 ? "connecting to"
                              : trip->unsent.len > 0       ? "writing to"
                                                           : "reading from";
    else if (!errand->is_refused)
        keep_connection(trip);
    end_trip(trip);
}

/* A write that fails is left for the next read to report. */
static void send_more(struct trip *trip)
{
    ssize_t len = trip->unsent.len > 0 ? channel_write(&trip->channel, trip->unsent) : 0;
    if (len > 0)
        trip->unsent = slice_after(trip->unsent, (size_t)len);
    ev_io_stop(trip->loop, &trip->ready);
    ev_io_set(&trip->ready, trip->channel.descriptor,
              trip->unsent.len > 0 && len >= 0 ? EV_READ | EV_WRITE : EV_READ);
    ev_io_start(trip->loop, &trip->ready);
    ev_now_update(trip->loop);
    ev_timer_again(trip->loop, &trip->timeout);
}

static void send_run(struct trip *trip, bool is_greeting)
{
    const struct request_run *run = is_greeting ? &trip->errand->greeting : &trip->errand->commands;
    trip->is_greeting = is_greeting;
    trip->unsent = buffer_slice(&run->bytes);
    trip->lines_left = run->count;
    trip->errand->replies.len = trip->lines_len = 0;
    send_more(trip);
}

/* False if the other end is no server of this kind. */
static bool take_lines(struct trip *trip)
{
    struct errand *errand = trip->errand;
    while (trip->lines_len < errand->replies.len && !errand->is_refused) {
        struct slice rest = slice_after(buffer_slice(&errand->replies), trip->lines_len);
        const char *end = memmem(rest.data, rest.len, "\r\n", 2);
        if (trip->lines_left == 0 || (rest.data[0] != '+' && rest.data[0] != '-'))
            return false;
        if (end == NULL)
            return rest.len <= REPLY_LINE_MAX;
        trip->lines_len += (size_t)(end - rest.data) + 2;
        trip->lines_left--;
        errand->is_refused = trip->is_greeting && rest.data[0] == '-';
    }
    return trip->lines_left > 0 || trip->unsent.len == 0 || errand->is_refused;
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct trip *trip = CONTAINER_OF(watcher, struct trip, ready);
    struct buffer *replies = &trip->errand->replies;
    ssize_t len;
    do {
        len = channel_read(&trip->channel, buffer_reserve(replies, READ_LEN), READ_LEN);
        replies->len += len > 0 ? (size_t)len : 0;
        if (len < 0 || !take_lines(trip)) {
            finish(trip, len == CHANNEL_BROKEN  ? strerror(errno)
                         : len == CHANNEL_ENDED ? "the connection was closed"
                                                : "its reply makes no sense");
            return;
        }
    } while (len == READ_LEN && !trip->errand->is_refused);

    if (trip->errand->is_refused || (trip->lines_left == 0 && !trip->is_greeting))
        finish(trip, NULL);
    else if (trip->lines_left == 0)
        send_run(trip, false);
    else
        send_more(trip);
}

static void on_timeout(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    finish(CONTAINER_OF(watcher, struct trip, timeout), "timed out");
}

static void on_dialled(void *context, struct channel channel, const char *problem)
{
    struct trip *trip = context;
    trip->dial = NULL;
    if (problem != NULL) {
        finish(trip, problem);
        return;
    }
    trip->channel = channel;
    channel_tune(&trip->channel, 0);
    send_run(trip, true);
}

static void set_out(struct courier *courier, struct errand *errand, struct ev_loop *loop)
{
    struct trip *trip = errand->trip = memory_allocate(sizeof *trip);
    *trip = (struct trip){courier, errand, loop, .channel.descriptor = -1};
    buffer_printf(&trip->identity, "%s %d ", errand->host, errand->port);
    buffer_append(&trip->identity, buffer_slice(&errand->greeting.bytes));
    ev_init(&trip->ready, on_ready);
    ev_timer_init(&trip->timeout, on_timeout, 0, (double)errand->timeout_ms / 1000);
    /* Replies come first, should a long command have kept both waiting. */
    ev_set_priority(&trip->timeout, EV_MINPRI);
    if (reuse_connection(trip)) {
        send_run(trip, false);
        return;
    }
    trip->dial = dial_start(courier->server, loop, errand->host, errand->port,
                            (double)errand->timeout_ms / 1000, on_dialled, trip);
    ev_now_update(loop);
    ev_timer_again(loop, &trip->timeout);
}

void errand_start(struct courier *courier, struct errand *errand)
{
    set_out(courier, errand, courier->server->loop);
}

void errand_run(struct courier *courier, struct errand *errand)
{
    struct ev_loop *loop = ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV);
    set_out(courier, errand, loop);
    ev_run(loop, 0);
    ev_loop_destroy(loop);
}

void errand_free(struct errand *errand)
{
    if (errand->trip != NULL)
        end_trip(errand->trip);
    buffer_free(&errand->greeting.bytes);
    buffer_free(&errand->commands.bytes);
    buffer_free(&errand->replies);
}
