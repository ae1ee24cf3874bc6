/* A primary sends no heartbeat while it runs a long command or script. A thread then tells the
 * members of its shard that it is busy, on their second connections, so that they do not replace
 * it. A process that is frozen or cut off tells them nothing. */
#pragma once

#include "node/server/sockets/channel.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct busy_notices;

/* The main thread uses this and its channel only between lock and unlock. */
struct notified_channel {
    struct busy_notices *notices; /* NULL unless it is added */
    struct channel *channel;
    LIST_ENTRY(notified_channel) in_notices;
    bool is_inside_frame;
    bool is_spoiled; /* a notice was cut short, so nothing more can be sent */
};

struct busy_notices *busy_notices_create(void);
/* Every channel must have been removed. */
void busy_notices_destroy(struct busy_notices *notices);
/* The main thread is not busy, and will be back within about this time unless it gets so. */
void busy_notices_note_turn(struct busy_notices *notices, int64_t period_us);

void busy_notices_add(struct busy_notices *notices, struct notified_channel *notified,
                      struct channel *channel);
/* These do nothing to one that is not added. */
void busy_notices_remove(struct notified_channel *notified);
void busy_notices_lock(struct notified_channel *notified);
void busy_notices_unlock(struct notified_channel *notified);
