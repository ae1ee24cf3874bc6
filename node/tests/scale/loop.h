/* libev's timers on simulated time. They take the place of the library's in this program. */
#pragma once

#include "proto/buffer.h"

#include <ev.h>

/* All zeroes is one without timers. */
struct ev_loop {
    struct buffer timers; /* of ev_timer * */
    ev_tstamp quiet_until;
};

/* For all loops. */
void loop_set_time(int64_t now_us);
void loop_run_due_timers(struct ev_loop *loop);
