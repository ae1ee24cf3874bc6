/* Time for the client of etcd. Only its patience depends on it, so the loop's clock will do. */
#pragma once

#include <ev.h>

static inline void timer_restart(struct ev_loop *loop, ev_timer *timer, double seconds)
{
    ev_timer_stop(loop, timer);
    /* The turn that ends here may have been long. */
    ev_now_update(loop);
    ev_timer_set(timer, seconds, 0);
    ev_timer_start(loop, timer);
}
