#include "node/tests/scale/loop.h"

#include <math.h>

static ev_tstamp now;

void loop_set_time(int64_t now_us)
{
    now = (double)now_us / 1e6;
}

ev_tstamp ev_time(void)
{
    return now;
}

ev_tstamp ev_now(struct ev_loop *loop)
{
    (void)loop;
    return now;
}

void ev_now_update(struct ev_loop *loop)
{
    (void)loop;
}

/* As in libev, `active` is the timer's place from 1, and `at` is absolute while it runs. */
void ev_timer_start(struct ev_loop *loop, ev_timer *w)
{
    w->at += now;
    *BUFFER_PUSH(&loop->timers, ev_timer *) = w;
    w->active = (int)BUFFER_COUNT(&loop->timers, ev_timer *);
    loop->quiet_until = fmin(loop->quiet_until, w->at);
}

void ev_timer_stop(struct ev_loop *loop, ev_timer *w)
{
    if (!ev_is_active(w))
        return;
    ev_timer **timers = BUFFER_ITEMS(&loop->timers, ev_timer *);
    loop->timers.len -= sizeof(ev_timer *);
    timers[w->active - 1] = timers[BUFFER_COUNT(&loop->timers, ev_timer *)];
    timers[w->active - 1]->active = w->active;
    w->active = 0;
}

ev_tstamp ev_timer_remaining(struct ev_loop *loop, ev_timer *w)
{
    (void)loop;
    return w->at - now;
}

void loop_run_due_timers(struct ev_loop *loop)
{
    while (loop->quiet_until <= now) {
        ev_timer *first = NULL;
        for (size_t i = 0; i < BUFFER_COUNT(&loop->timers, ev_timer *); i++) {
            ev_timer *timer = BUFFER_ITEMS(&loop->timers, ev_timer *)[i];
            first = first == NULL || timer->at < first->at ? timer : first;
        }
        loop->quiet_until = first != NULL ? first->at : INFINITY;
        if (first != NULL && first->at <= now) {
            ev_timer_stop(loop, first);
            first->cb(loop, first, EV_TIMER);
        }
    }
}
