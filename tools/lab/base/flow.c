#include "tools/lab/base/flow.h"

#include "proto/memory.h"
#include "tools/common/duration.h"

/* Past these the flow stops reading, so that the sender feels the back pressure. */
enum {
    HELD_BYTES_DELAYED = 32 << 20,
    HELD_BYTES = 256 << 10,
    RELEASES_PER_SECOND = 50
};

/* An empty chunk is the end of the stream. */
struct chunk {
    STAILQ_ENTRY(chunk) next;
    int64_t arrived_us;
    size_t len;
    size_t released_len;
    char data[];
};

static void hold(struct flow *flow, struct slice bytes)
{
    struct chunk *chunk = memory_allocate(sizeof *chunk + bytes.len);
    *chunk = (struct chunk){.arrived_us = monotonic_us(), .len = bytes.len};
    slice_copy_to(chunk->data, bytes);
    STAILQ_INSERT_TAIL(&flow->held, chunk, next);
    flow->held_bytes += bytes.len;
}

static void drop_first(struct flow *flow)
{
    struct chunk *chunk = STAILQ_FIRST(&flow->held);
    STAILQ_REMOVE_HEAD(&flow->held, next);
    flow->held_bytes -= chunk->len;
    free(chunk);
}

static void pass(struct flow *flow, struct slice bytes)
{
    if (bytes.len == 0 || flow->drops_input)
        return;
    if (flow->filter != NULL)
        flow->filter(flow->context, bytes, &flow->out);
    else
        buffer_append(&flow->out, bytes);
}

static void wake_after(struct flow *flow, int64_t wait_us)
{
    ev_timer_stop(flow->loop, &flow->due);
    ev_timer_set(&flow->due, (double)wait_us / 1e6, 0);
    ev_timer_start(flow->loop, &flow->due);
}

static void release_what_is_due(struct flow *flow)
{
    for (struct chunk *chunk; !flow->shaping.stalled && (chunk = STAILQ_FIRST(&flow->held));) {
        int64_t rate = flow->shaping.bytes_per_second;
        int64_t due_us = chunk->arrived_us + flow->shaping.delay_ms * 1000;
        struct slice piece = {chunk->data + chunk->released_len, chunk->len - chunk->released_len};
        if (rate > 0) {
            size_t most = (size_t)(rate / RELEASES_PER_SECOND) + 1;
            piece.len = piece.len < most ? piece.len : most;
            due_us = (due_us > flow->next_release_us ? due_us : flow->next_release_us) +
                     (int64_t)piece.len * 1000000 / rate;
        }
        int64_t now_us = monotonic_us();
        if (due_us > now_us && !flow->drops_input) {
            wake_after(flow, due_us - now_us);
            return;
        }
        flow->next_release_us = due_us;
        pass(flow, piece);
        chunk->released_len += piece.len;
        if (chunk->released_len == chunk->len)
            drop_first(flow);
    }
}

/* False if the sink has gone. */
static bool send_output(struct flow *flow)
{
    while (flow->sent_len < flow->out.len) {
        ssize_t sent =
            stream_write(flow->sink, slice_after(buffer_slice(&flow->out), flow->sent_len));
        if (sent == STREAM_ENDED)
            return false;
        if (sent == STREAM_WOULD_BLOCK) {
            if (!ev_is_active(&flow->writer))
                ev_io_set(&flow->writer, flow->sink->fd, EV_WRITE);
            ev_io_start(flow->loop, &flow->writer);
            if (flow->sent_len > flow->out.len / 2) {
                buffer_drop_front(&flow->out, flow->sent_len);
                flow->sent_len = 0;
            }
            return true;
        }
        flow->sent_len += (size_t)sent;
    }
    ev_io_stop(flow->loop, &flow->writer);
    flow->out.len = flow->sent_len = 0;
    if (flow->out.capacity > HELD_BYTES)
        buffer_free(&flow->out);
    return true;
}

static void advance(struct flow *flow)
{
    release_what_is_due(flow);
    if (!send_output(flow) ||
        (flow->source_ended && STAILQ_EMPTY(&flow->held) && flow->out.len == 0)) {
        stream_end_output(flow->sink);
        flow_stop(flow);
    }
    size_t limit =
        flow->shaping.delay_ms > 0 && !flow->shaping.stalled ? HELD_BYTES_DELAYED : HELD_BYTES;
    if (flow->finished || flow->source_ended ||
        flow->held_bytes + flow->out.len - flow->sent_len >= limit)
        ev_io_stop(flow->loop, &flow->reader);
    else
        ev_io_start(flow->loop, &flow->reader);
    if (flow->finished || flow->source_ended)
        flow->on_ending(flow->context);
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)loop, (void)events;
    struct flow *flow = reader->data;
    char room[STREAM_READ_BYTES];
    ssize_t count = stream_read(flow->source, room);
    if (count == STREAM_WOULD_BLOCK)
        return;
    const struct shaping *shaping = &flow->shaping;
    flow->source_ended = count == STREAM_ENDED;
    if (shaping->stalled || shaping->delay_ms > 0 || shaping->bytes_per_second > 0 ||
        !STAILQ_EMPTY(&flow->held))
        hold(flow, (struct slice){room, (size_t)count});
    else
        pass(flow, (struct slice){room, (size_t)count});
    advance(flow);
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events)
{
    (void)loop, (void)events;
    advance(writer->data);
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    advance(timer->data);
}

void flow_start(struct flow *flow)
{
    STAILQ_INIT(&flow->held);
    ev_io_init(&flow->reader, on_readable, flow->source->fd, EV_READ);
    ev_init(&flow->writer, on_writable);
    ev_init(&flow->due, on_due);
    flow->reader.data = flow->writer.data = flow->due.data = flow;
    ev_io_start(flow->loop, &flow->reader);
}

void flow_shape(struct flow *flow, struct shaping shaping)
{
    flow->shaping = shaping;
    if (!STAILQ_EMPTY(&flow->held))
        wake_after(flow, 0);
}

void flow_break_off(struct flow *flow)
{
    flow->drops_input = flow->source_ended = true;
}

void flow_stop(struct flow *flow)
{
    ev_io_stop(flow->loop, &flow->reader);
    ev_io_stop(flow->loop, &flow->writer);
    ev_timer_stop(flow->loop, &flow->due);
    while (!STAILQ_EMPTY(&flow->held))
        drop_first(flow);
    buffer_free(&flow->out);
    flow->sent_len = 0;
    flow->finished = true;
}
