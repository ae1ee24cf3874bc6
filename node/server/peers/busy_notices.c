#include "node/server/peers/busy_notices.h"

#include "proto/frame.h"
#include "proto/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum {
    LOOKS_PER_PERIOD = 2,
    LOOKS_UNTIL_BUSY = 3,
    NS_PER_SECOND = 1000000000,
};

struct busy_notices {
    pthread_t thread;
    struct buffer notice;
    _Atomic bool has_turned;
    _Atomic int64_t period_us;

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t has_changed;
    bool stops;
    LIST_HEAD(, notified_channel) channels;
};

static void notify_all(struct busy_notices *notices)
{
    struct slice notice = buffer_slice(&notices->notice);
    struct notified_channel *each;
    LIST_FOREACH (each, &notices->channels, in_notices) {
        if (!each->is_inside_frame && !each->is_spoiled)
            each->is_spoiled = channel_write(each->channel, notice) != (ssize_t)notice.len;
    }
}

static void wait_for_next_look(struct busy_notices *notices)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t ns = until.tv_nsec + notices->period_us * 1000 / LOOKS_PER_PERIOD;
    until = (struct timespec){until.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
    if (LIST_EMPTY(&notices->channels))
        pthread_cond_wait(&notices->has_changed, &notices->mutex);
    else
        pthread_cond_timedwait(&notices->has_changed, &notices->mutex, &until);
}

static void *run(void *context)
{
    struct busy_notices *notices = context;
    pthread_mutex_lock(&notices->mutex);
    for (unsigned looks = 0; !notices->stops;) {
        looks = atomic_exchange(&notices->has_turned, false) ? 0 : looks + 1;
        if (looks >= LOOKS_UNTIL_BUSY)
            notify_all(notices);
        wait_for_next_look(notices);
    }
    pthread_mutex_unlock(&notices->mutex);
    return NULL;
}

struct busy_notices *busy_notices_create(void)
{
    struct busy_notices *notices = memory_zeroed(1, sizeof *notices);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&notices->has_changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&notices->mutex, NULL);
    frame_encode(&(struct frame){.type = FRAME_HEARTBEAT}, &notices->notice);
    if (pthread_create(&notices->thread, NULL, run, notices) != 0)
        memory_exhausted(0);
    pthread_setname_np(notices->thread, "lapse-busy");
    return notices;
}

void busy_notices_destroy(struct busy_notices *notices)
{
    pthread_mutex_lock(&notices->mutex);
    notices->stops = true;
    pthread_cond_signal(&notices->has_changed);
    pthread_mutex_unlock(&notices->mutex);
    pthread_join(notices->thread, NULL);
    pthread_cond_destroy(&notices->has_changed);
    pthread_mutex_destroy(&notices->mutex);
    buffer_free(&notices->notice);
    free(notices);
}

void busy_notices_note_turn(struct busy_notices *notices, int64_t period_us)
{
    atomic_store_explicit(&notices->period_us, period_us, memory_order_relaxed);
    atomic_store_explicit(&notices->has_turned, true, memory_order_relaxed);
}

void busy_notices_add(struct busy_notices *notices, struct notified_channel *notified,
                      struct channel *channel)
{
    *notified = (struct notified_channel){notices, .channel = channel};
    busy_notices_lock(notified);
    LIST_INSERT_HEAD(&notices->channels, notified, in_notices);
    pthread_cond_signal(&notices->has_changed);
    busy_notices_unlock(notified);
}

void busy_notices_remove(struct notified_channel *notified)
{
    if (notified->notices == NULL)
        return;
    busy_notices_lock(notified);
    LIST_REMOVE(notified, in_notices);
    busy_notices_unlock(notified);
    notified->notices = NULL;
}

void busy_notices_lock(struct notified_channel *notified)
{
    if (notified->notices != NULL)
        pthread_mutex_lock(&notified->notices->mutex);
}

void busy_notices_unlock(struct notified_channel *notified)
{
    if (notified->notices != NULL)
        pthread_mutex_unlock(&notified->notices->mutex);
}
