#include "replication/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    FRAME_TARGET_BYTES = 192 << 10
};

/* How long the log goes on after the last replica has left. */
#define BACKLOG_LIFE_US (3600 * US_PER_SECOND)

uint64_t replication_random_id(struct replication *replication)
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
        .leases = {.serves_until_us = NEVER, .confirmed_offset = UINT64_MAX},
    };
    replication->node_id = replication_random_id(replication);
    TAILQ_INIT(&replication->links);
    clock_init(&replication->clock, now, (uint32_t)replication_random_id(replication));
    history_reset(&replication->history, replication_random_id(replication), 0);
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
    buffer_free(&replication->recovery.expected);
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

static void append_frame(struct replication *replication, bool continued, struct stamp stamp)
{
    struct frame frame;
    frame.type = FRAME_LIVE;
    frame.changes = (struct changes){
        .batch = batch_view(&replication->batch),
        .offset = replication->log.end,
        .continued = continued,
        .incidental = !continued && !replication->unit_has_write,
        .stamp = stamp,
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
        append_frame(replication, true, clock_stamp(&replication->clock));
        bound_log(replication);
    }
    batch_add(&replication->batch, change);
}

static void seal(struct replication *replication, struct stamp stamp)
{
    if (replication->logging)
        append_frame(replication, false, stamp);
    else
        replication->log.start = ++replication->log.end;
    if (replication->unit_has_write)
        history_note_write(&replication->history, replication->log.end);
    replication->unsealed = replication->unit_has_write = false;
}

void replication_seal(struct replication *replication)
{
    if (replication->unsealed)
        seal(replication, clock_stamp(&replication->clock));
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
    if (!replication_leads(replication) || replication_count_lapse_replicas(replication) > 0)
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

static void log_clock_step(struct replication *replication, int64_t step_us, int64_t passed_us)
{
    replication->stats.clock_steps++;
    replication->stats.last_clock_step_us = step_us;
    int64_t step_ms = llabs(step_us) / US_PER_MS;
    if (!replication->clock.leading)
        replication_log(replication, false,
                        "This machine's clock was set %s by %" PRId64
                        " ms, which changes no answer on a replica",
                        step_us < 0 ? "back" : "forward", step_ms);
    else if (step_us < 0)
        replication_log(replication, true,
                        "This machine's clock was set back by %" PRId64
                        " ms. Dates follow it, and keys keep their lifetimes",
                        step_ms);
    else
        replication_log(replication, true,
                        "This machine's clock was set forward by %" PRId64 " ms, of which %" PRId64
                        " ms count as time that has passed",
                        step_ms, passed_us > 0 ? passed_us / US_PER_MS : 0);
}

void replication_set_time(struct replication *replication, struct instant now)
{
    struct cluster_clock *clock = &replication->clock;
    struct stamp before = {clock->epoch, clock->now_us, clock->date_offset_ms};
    int64_t elapsed_us = now.monotonic_us - clock->read.monotonic_us;
    int64_t step_us = clock_advance(clock, now);
    if (replication->incoming.state != INCOMING_NONE)
        clock_advance(&replication->incoming.clock, now);
    if (clock->epoch != before.epoch || clock->date_offset_ms != before.date_offset_ms)
        primary_hasten_heartbeats(replication);
    if (step_us != 0)
        log_clock_step(replication, step_us, clock->now_us - before.time_us - elapsed_us);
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
    questions_tick(replication);
    replica_tick(replication);
    trim_log(replication);
}

/* Roles */

void replication_lead(struct replication *replication)
{
    struct cluster_clock *clock = &replication->clock;
    replica_disconnect(replication);
    primary_drop_replicas(replication, "a new term has begun");
    replication->replica = false;
    replication->whole = true;
    history_branch(&replication->history, replication_random_id(replication), replication->log.end);
    leases_open_term(replication);
    replication->term_began_at_us = monotonic_us(replication);
    if (replication->settings.own_clock)
        clock->now_us = clock->read.wall_us - clock->date_offset_ms * US_PER_MS;
    int64_t date_offset_ms = clock->date_offset_ms;
    clock_lead(clock, (uint32_t)replication_random_id(replication));
    if (clock->date_offset_ms != date_offset_ms)
        replication_log(replication, true,
                        "This machine's clock differs by %" PRId64 " ms from the last primary's. "
                        "Dates follow it, and keys keep their lifetimes",
                        clock->date_offset_ms - date_offset_ms);
    keep_backlog(replication);
    replication_notify(replication, REPLICATION_ROLE_CHANGED);
}

void replication_promote(struct replication *replication)
{
    if (!replication->replica)
        return;
    replication->handover = (struct handover){0};
    recovery_cancel(replication);
    replication_log(replication, false, "Now a primary, from offset %" PRIu64,
                    replication->log.end);
    replication_lead(replication);
}

void replication_step_down(struct replication *replication, const struct address *primary)
{
    /* The transaction that gave the order may have written first. */
    if (replication->unsealed)
        replication_note_client_write(replication);
    replication_seal(replication);
    recovery_cancel(replication);
    replica_disconnect(replication);
    replication->upstream =
        (struct upstream){.address = *primary, .is_given = true, .down_since_us = NEVER};
    replication->replica = true;
    replication->whole &= replication->member || history_has_writes(&replication->history);
    clock_follow(&replication->clock);
    keep_backlog(replication);
    if (primary->host[0] != '\0')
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

/* Starting from files */

void replication_note_data(struct replication *replication, uint64_t offset)
{
    if (!history_has_writes(&replication->history) &&
        replication->host->has_data(replication->context))
        history_note_write(&replication->history, offset);
}

void replication_restore(struct replication *replication, const struct stored_state *state)
{
    struct cluster_clock *clock = &replication->clock;
    replication_seal(replication);
    change_log_reset(&replication->log, state->offset);
    replication->history = state->history;
    replication_note_data(replication, state->offset);
    replication->whole = replication->member = true;
    replication->sources = state->sources;
    if (!state->has_sources && replication->replica)
        replication->sources = replica_sources_via(replication, &(struct lineage){0});
    if (!replication->replica)
        history_branch(&replication->history, replication_random_id(replication), state->offset);
    clock_resume(clock, state->clock);
    replication->followed_at_us =
        monotonic_us(replication) - (clock->now_us - state->clock.followed_us);
    keep_backlog(replication);
}

struct stored_state replication_stored_state(const struct replication *replication)
{
    const struct cluster_clock *clock = &replication->clock;
    struct stored_state state = {replication->history, replication->log.end, clock_for_file(clock),
                                 true, replication->sources};
    int64_t followed_us = clock->now_us - (monotonic_us(replication) - replication->followed_at_us);
    state.clock.followed_us = replication->sources.count > 0 && followed_us > 0 ? followed_us : 0;
    return state;
}

void replication_import(struct replication *replication)
{
    replication_seal(replication);
    replication_note_data(replication, replication->log.end);
}

void replication_mark_restore(struct replication *replication, uint64_t term_id)
{
    replication_seal(replication);
    history_branch(&replication->history, term_id, replication->log.end);
    leases_open_term(replication);
    replication->sources.count = 0;
    replication->unit_has_write = true;
    /* Without a stamp, the frame has the same length each time. */
    seal(replication, (struct stamp){0});
    history_branch(&replication->history, replication_random_id(replication), replication->log.end);
    leases_open_term(replication);
}

/* Losing the data */

void replication_change_id(struct replication *replication)
{
    struct position written = replication->history.written;
    history_reset(&replication->history, replication_random_id(replication), replication->log.end);
    replication->history.written = written;
    leases_open_term(replication);
}

void replication_forget_data(struct replication *replication)
{
    replication->whole = false;
    replication->is_partial = true;
    replication_change_id(replication);
    clock_forget_applied(&replication->clock);
    primary_drop_replicas(replication, "this node needs a full copy itself");
    if (replication_upstream_is(replication, LINK_FOLLOWING) ||
        replication_upstream_is(replication, LINK_ASKING) ||
        replication_upstream_is(replication, LINK_GREETING))
        link_drop(replication->upstream.stream, "the data no longer matches the stream");
}
