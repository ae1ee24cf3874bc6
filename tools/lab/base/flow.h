/* One direction of a proxied connection: bytes are read, held back by faults, filtered, and sent.
 */
#pragma once

#include "proto/buffer.h"
#include "tools/lab/base/stream.h"

#include <ev.h>
#include <sys/queue.h>

struct shaping {
    int64_t delay_ms;
    int64_t bytes_per_second; /* 0 for no limit */
    bool stalled;
};

struct flow {
    struct ev_loop *loop;
    struct stream *source;
    struct stream *sink; /* needs no connection while the flow is stalled */
    void *context;
    /* Appends to `out` what the sink is to get for these bytes. NULL passes them on. */
    void (*filter)(void *context, struct slice bytes, struct buffer *out);
    /* Called from the loop once source_ended or finished is set. It may free the flow. */
    void (*on_ending)(void *context);

    bool source_ended;
    bool finished; /* all is sent, or the sink takes no more */

    struct shaping shaping;
    ev_io reader;
    ev_io writer;
    ev_timer due;
    STAILQ_HEAD(, chunk) held;
    size_t held_bytes;
    int64_t next_release_us;
    bool drops_input;
    struct buffer out;
    size_t sent_len;
};

void flow_start(struct flow *flow);
void flow_shape(struct flow *flow, struct shaping shaping);
/* For the filter: ends the flow after what it has passed so far. */
void flow_break_off(struct flow *flow);
/* Also for a flow that was never started. */
void flow_stop(struct flow *flow);
