#include "replication/internal.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    FRAME_TARGET_BYTES = 192 << 10
};

/* How long the log goes on after the last replica has left. */
#define BACKLOG_LIFE_US (3600 * US_PER_SECOND)

/* Zero is kept to mean "none". */
static uint64_t random_id(struct replication *replication)
{
    uint64_t count = replication->id_count++;
    uint64_t bits = XXH3_64bits_withSeed(&count, sizeof(count), replication->seed);
    return bits != 0 ? bits : 1;
}

void replication_init(struct replication *replication, const struct replication_host *host,
                      void *context, struct instant now, uint64_t seed)
{
    *replication = (struct replication){
        .host = host,
        .context = context,
        .seed = seed,
        .whole = true,
        .term_began_at_us = now.monotonic_us,
        .frame_bytes = FRAME_TARGET_BYTES,
    };
    replication->node_id = random_id(replication);
    TAILQ_INIT(&replication->links);
    clock_init(&replication->clock, now, (uint32_t)random_id(replication));
    history_reset(&replication->history, random_id(replication), 0);
}

void replication_free(struct replication *replication)
{
    replica_disconnect(replication);
    for (struct link *link = TAILQ_FIRST(&replication->links), *next; link != NULL; link = next) {
        next = TAILQ_NEXT(link, in_replication);
        link_release(link);
    }
    change_log_reset(&replication->log, 0);
    batch_free(&replication->batch);
    buffer_free(&replication->scratch);
}

void replication_log(struct replication *replication, bool warning, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    replication->host->log(replication->context, warning, text.data);
    buffer_free(&text);
}

void replication_notify(struct replication *replication, enum replication_event event)
{
    replication->host->notify(replication->context, event);
}

/* Recording */

static void append_frame(struct replication *replication, bool continued)
{
    struct frame frame;
    frame.type = FRAME_LIVE;
    frame.changes = (struct changes){
        .batch = batch_view(&replication->batch),
        .offset = replication->log.end,
        .continued = continued,
        .stamp = clock_stamp(&replication->clock),
    };
    replication->scratch.len = 0;
    struct slice payload = frame_encode_head(&frame, &replication->scratch);
    change_log_append(&replication->log, buffer_slice(&replication->scratch));
    change_log_append(&replication->log, payload);
    batch_clear(&replication->batch);
}

/* One script can log any amount before the next tick. */
static void bound_log(struct replication *replication)
{
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication)
        primary_drop_if_slow(link);
    change_log_trim(&replication->log, replication->settings.backlog_bytes);
}

void replication_record(struct replication *replication, const struct change *change)
{
    replication->unsealed = true;
    if (!replication->logging)
        return;
    if (batch_size(&replication->batch) >= replication->frame_bytes) {
        append_frame(replication, true);
        bound_log(replication);
    }
    batch_add(&replication->batch, change);
}

void replication_seal(struct replication *replication)
{
    if (!replication->unsealed)
        return;
    replication->unsealed = false;
    if (replication->logging)
        append_frame(replication, false);
    else
        replication->log.start = ++replication->log.end;
}

void replication_attach(struct replication *replication, struct feed *feed)
{
    replication_seal(replication);
    replication->logging = true;
    feed_attach(feed, &replication->log, replication->log.end);
}

static void keep_backlog(struct replication *replication)
{
    replication->logging = true;
    replication->log_until_us = monotonic_us(replication) + BACKLOG_LIFE_US;
}

static void trim_log(struct replication *replication)
{
    struct change_log *log = &replication->log;
    if (!replication_leads(replication) || replication_count_replicas(replication) > 0)
        keep_backlog(replication);
    if (!replication->logging)
        return;
    change_log_trim(log, replication->settings.backlog_bytes);
    if (LIST_EMPTY(&log->feeds) && replication_is_due(replication, replication->log_until_us)) {
        replication->logging = false;
        change_log_reset(log, log->end);
    }
}

/* Time */

void replication_set_time(struct replication *replication, struct instant now)
{
    if (clock_advance(&replication->clock, now))
        primary_hasten_heartbeats(replication);
}

bool replication_is_due(struct replication *replication, int64_t at_us)
{
    if (at_us <= monotonic_us(replication))
        return true;
    if (at_us < replication->wake_at_us)
        replication->wake_at_us = at_us;
    return false;
}

void replication_tick(struct replication *replication)
{
    replication->wake_at_us = NEVER;
    replication_seal(replication);
    recovery_tick(replication);
    handover_tick(replication);
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication)
        link_tick(link);
    replication->acks_wanted = false;
    replica_tick(replication);
    trim_log(replication);
}

/* Roles */

void replication_lead(struct replication *replication)
{
    replica_disconnect(replication);
    primary_drop_replicas(replication, "a new term has begun");
    replication->replica = false;
    replication->whole = true;
    history_branch(&replication->history, random_id(replication), replication->log.end);
    replication->term_began_at_us = monotonic_us(replication);
    if (replication->settings.own_clock)
        replication->clock.now_us = replication->clock.read.wall_us;
    clock_lead(&replication->clock, (uint32_t)random_id(replication));
    keep_backlog(replication);
    replication_notify(replication, REPLICATION_ROLE_CHANGED);
}

void replication_promote(struct replication *replication)
{
    if (!replication->replica)
        return;
    replication->handover = (struct handover){0};
    replication_log(replication, false, "Now a primary, from offset %" PRIu64,
                    replication->log.end);
    replication_lead(replication);
}

void replication_step_down(struct replication *replication, const struct address *primary)
{
    replication_seal(replication);
    recovery_cancel(replication);
    replica_disconnect(replication);
    replication->upstream = (struct upstream){.address = *primary, .down_since_us = NEVER};
    replication->replica = true;
    replication->whole &= replication->member || replication->log.end > 0;
    clock_follow(&replication->clock);
    keep_backlog(replication);
    replication_log(replication, false, "Now a replica of %s:%d", ADDRESS_FORMAT(*primary));
    replication_notify(replication, REPLICATION_ROLE_CHANGED);
}

void replication_follow(struct replication *replication, const struct address *primary)
{
    bool was_primary = !replication->replica;
    replication->handover = (struct handover){0};
    replication_step_down(replication, primary);
    primary_drop_replicas(replication, "this node has a new primary");
    if (was_primary) {
        /* The other node may have been taking writes for any length of time. */
        clock_forget_applied(&replication->clock);
        replication_notify(replication, REPLICATION_DEMOTED);
    }
}

void replication_restore(struct replication *replication, const struct history *history,
                         uint64_t offset, int64_t time_us)
{
    replication_seal(replication);
    change_log_reset(&replication->log, offset);
    replication->history = *history;
    replication->whole = replication->member = true;
    replication->upstream.returning = replication->replica;
    if (!replication->replica)
        history_branch(&replication->history, random_id(replication), offset);
    clock_resume(&replication->clock, time_us);
    keep_backlog(replication);
}

void replication_change_id(struct replication *replication)
{
    history_reset(&replication->history, random_id(replication), replication->log.end);
}

void replication_forget_data(struct replication *replication)
{
    replication->whole = false;
    replication_change_id(replication);
    clock_forget_applied(&replication->clock);
    primary_drop_replicas(replication, "this node needs a full copy itself");
    if (replication_upstream_is(replication, LINK_FOLLOWING) ||
        replication_upstream_is(replication, LINK_ASKING) ||
        replication_upstream_is(replication, LINK_GREETING))
        link_drop(replication->upstream.stream, "the data no longer matches the stream");
}
