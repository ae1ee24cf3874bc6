#include "tools/lab/base/relay.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/lab/base/loopback.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Past these the relay stops reading, so that the sender feels the back pressure. */
enum {
    HELD_BYTES_LAGGING = 32 << 20,
    HELD_BYTES = 256 << 10,
    READ_BYTES = 64 << 10
};

/* An empty chunk is the end of the stream. */
struct chunk {
    STAILQ_ENTRY(chunk) next;
    int64_t arrived_us;
    size_t len;
    size_t sent;
    char data[];
};

/* One direction of a link. */
struct flow {
    struct link *link;
    ev_io reader;
    ev_io writer;
    ev_timer due;
    STAILQ_HEAD(, chunk) chunks;
    size_t held_bytes;
    bool source_ended;
    bool finished;
};

struct link {
    LIST_ENTRY(link) siblings;
    struct relay *relay;
    const struct faults *caller;
    int caller_fd;
    int target_fd; /* -1 while a partition keeps the connection from being made */
    struct flow request;
    struct flow response;
};

static struct faults link_faults(const struct link *link)
{
    const struct faults *caller = link->caller;
    const struct faults *target = link->relay->target;
    if (caller == NULL)
        return (struct faults){0};
    return (struct faults){.lag_ms = caller->ignores_lag ? 0 : caller->lag_ms + target->lag_ms,
                           .partitioned = caller->partitioned || target->partitioned,
                           .cut = caller->cut || target->cut};
}

static void flow_drop_first(struct flow *flow)
{
    struct chunk *chunk = STAILQ_FIRST(&flow->chunks);
    STAILQ_REMOVE_HEAD(&flow->chunks, next);
    flow->held_bytes -= chunk->len;
    free(chunk);
}

static void flow_finish(struct flow *flow)
{
    struct ev_loop *loop = flow->link->relay->loop;
    ev_io_stop(loop, &flow->reader);
    ev_io_stop(loop, &flow->writer);
    ev_timer_stop(loop, &flow->due);
    while (!STAILQ_EMPTY(&flow->chunks))
        flow_drop_first(flow);
    flow->finished = true;
}

static void link_close(struct link *link)
{
    flow_finish(&link->request);
    flow_finish(&link->response);
    close(link->caller_fd);
    if (link->target_fd >= 0)
        close(link->target_fd);
    LIST_REMOVE(link, siblings);
    free(link);
}

/* Sends what is due, and arranges to be called when more can go. */
static void flow_deliver(struct flow *flow, int64_t lag_ms)
{
    struct ev_loop *loop = flow->link->relay->loop;
    for (struct chunk *chunk; (chunk = STAILQ_FIRST(&flow->chunks)) != NULL;) {
        int64_t wait_us = chunk->arrived_us + lag_ms * 1000 - monotonic_us();
        if (wait_us > 0) {
            ev_timer_set(&flow->due, (double)wait_us / 1e6, 0);
            ev_timer_start(loop, &flow->due);
            return;
        }
        ssize_t sent = chunk->len == 0 ? 0
                                       : send(flow->writer.fd, chunk->data + chunk->sent,
                                              chunk->len - chunk->sent, MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN) {
            ev_io_start(loop, &flow->writer);
            return;
        }
        if (sent <= 0) {
            shutdown(flow->writer.fd, SHUT_WR);
            flow_finish(flow);
            return;
        }
        chunk->sent += (size_t)sent;
        if (chunk->sent == chunk->len)
            flow_drop_first(flow);
    }
}

static void flow_advance(struct flow *flow, bool stalled, int64_t lag_ms)
{
    struct ev_loop *loop = flow->link->relay->loop;
    ev_io_stop(loop, &flow->writer);
    ev_timer_stop(loop, &flow->due);
    if (!stalled)
        flow_deliver(flow, lag_ms);
    size_t limit = lag_ms > 0 && !stalled ? HELD_BYTES_LAGGING : HELD_BYTES;
    if (flow->finished || flow->source_ended || flow->held_bytes >= limit)
        ev_io_stop(loop, &flow->reader);
    else
        ev_io_start(loop, &flow->reader);
}

static bool link_connect(struct link *link)
{
    link->target_fd = loopback_connect(link->relay->target_port);
    if (link->target_fd < 0)
        return false;
    ev_io_set(&link->request.writer, link->target_fd, EV_WRITE);
    ev_io_set(&link->response.reader, link->target_fd, EV_READ);
    return true;
}

/* May free the link. */
static void link_advance(struct link *link)
{
    struct faults faults = link_faults(link);
    bool alive = !faults.cut;
    if (alive && link->target_fd < 0)
        alive = faults.partitioned ? !link->request.source_ended : link_connect(link);
    if (alive) {
        flow_advance(&link->request, faults.partitioned, 0);
        if (link->target_fd >= 0)
            flow_advance(&link->response, faults.partitioned, faults.lag_ms);
    }
    /* What a dead node sent is still delivered, so the response decides. */
    if (!alive || link->response.finished)
        link_close(link);
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)loop, (void)events;
    struct flow *flow = reader->data;
    char bytes[READ_BYTES];
    ssize_t count = recv(reader->fd, bytes, sizeof bytes, 0);
    if (count < 0 && errno == EAGAIN)
        return;
    size_t len = count > 0 ? (size_t)count : 0;
    struct chunk *chunk = memory_allocate(sizeof *chunk + len);
    *chunk = (struct chunk){.arrived_us = monotonic_us(), .len = len};
    memcpy(chunk->data, bytes, len);
    STAILQ_INSERT_TAIL(&flow->chunks, chunk, next);
    flow->held_bytes += len;
    flow->source_ended = len == 0;
    link_advance(flow->link);
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events)
{
    (void)loop, (void)events;
    link_advance(writer->data);
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    link_advance(timer->data);
}

static void flow_init(struct flow *flow, struct link *link, int source_fd, int sink_fd)
{
    flow->link = link;
    STAILQ_INIT(&flow->chunks);
    ev_io_init(&flow->reader, on_readable, source_fd, EV_READ);
    ev_io_init(&flow->writer, on_writable, sink_fd, EV_WRITE);
    ev_init(&flow->due, on_due);
    flow->reader.data = flow;
    flow->writer.data = link;
    flow->due.data = link;
}

static void on_caller(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)loop, (void)events;
    struct relay *relay = listener->data;
    int fd = loopback_accept(listener->fd);
    if (fd < 0)
        return;
    struct link *link = memory_zeroed(1, sizeof *link);
    link->relay = relay;
    link->caller = relay->identify(relay->context, fd);
    link->caller_fd = fd;
    link->target_fd = -1;
    flow_init(&link->request, link, fd, -1);
    flow_init(&link->response, link, -1, fd);
    LIST_INSERT_HEAD(&relay->links, link, siblings);
    link_advance(link);
}

bool relay_open(struct relay *relay)
{
    int fd = loopback_listen(0);
    if (fd < 0)
        return false;
    relay->port = loopback_port(fd);
    ev_io_init(&relay->listener, on_caller, fd, EV_READ);
    relay->listener.data = relay;
    ev_io_start(relay->loop, &relay->listener);
    return true;
}

static void for_each_link(struct relay *relay, void (*visit)(struct link *))
{
    for (struct link *link = LIST_FIRST(&relay->links), *next; link != NULL; link = next) {
        next = LIST_NEXT(link, siblings);
        visit(link);
    }
}

void relay_review(struct relay *relay)
{
    for_each_link(relay, link_advance);
}

void relay_close(struct relay *relay)
{
    if (relay->port == 0)
        return;
    for_each_link(relay, link_close);
    ev_io_stop(relay->loop, &relay->listener);
    close(relay->listener.fd);
}
