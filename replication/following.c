/* What a replica does with the frames from its primary. */
#include "replication/internal.h"

#include <inttypes.h>
#include <sys/param.h>

struct lineage replica_sources_via(const struct replication *replication,
                                   const struct lineage *above)
{
    struct lineage sources = *above;
    /* A replica that gives its data back got it from this node. */
    if (replication->recovery.pulling)
        sources.count -= sources.count > 0;
    else if (sources.count < FRAME_UPSTREAM_MAX)
        sources.ids[sources.count++] = address_hash(&replication->upstream.address);
    return sources;
}

void replica_start_following(struct replication *replication, const struct lineage *sources)
{
    struct link *link = replication->upstream.stream;
    replication->whole = replication->member = true;
    replication->is_partial = false;
    replication->sources = *sources;
    replication->upstream.last_complaint = 0;
    replication->upstream.refusal[0] = '\0';
    if (link == NULL)
        return;
    link->state = LINK_FOLLOWING;
    link->send_at_us = replication->upstream.up_since_us = monotonic_us(replication);
    replication->followed_at_us =
        link->created_at_us - (replication->recovery.pulling ? link->hello.followed_ago_us : 0);
    handover_link_is_up(replication);
}

static bool changes_ancestry(const struct replication *replication, const struct welcome *welcome)
{
    return history_last(&welcome->history).id != history_last(&replication->history).id ||
           !lineage_equal(&welcome->upstream, &replication->upstream.lineage);
}

static void join(struct replication *replication, const struct welcome *welcome)
{
    struct upstream *upstream = &replication->upstream;
    upstream->lineage = welcome->upstream;
    upstream->is_foreign = false;
    upstream->takes_questions = welcome->takes_questions;
    upstream->dial_probe_at_us = 0;
    clock_sample(source_clock(replication), welcome->clock);
    /* The old primary may have gone on vouching for the data after the new one took writes. */
    replication->term_began_at_us = welcome->clock.asked_us - welcome->term_age_us;
    if (history_last(&welcome->history).id != history_last(&replication->history).id)
        clock_limit_freshness(&replication->clock, replication->term_began_at_us);
}

/* A new clock is taken to be ahead by the whole round trip, and time does not go back. So the
 * answer of a node that had stalled is asked for again, but only once, since the path may be that
 * slow. */
static bool is_too_late(struct replication *replication, struct clock_probe answer)
{
    bool *is_late = &replication->upstream.had_late_welcome;
    *is_late = !*is_late && answer.stamp.epoch != replication->clock.epoch &&
               answer.asked_us < monotonic_us(replication) - STALL_US;
    return *is_late;
}

/* A source that has restarted too only guesses the time, by its wall clock. Of two guesses the
 * earlier stands, since the later would delete keys, but none is earlier than the source's file. */
static struct clock_probe time_of_source(const struct replication *replication,
                                         const struct welcome *welcome)
{
    struct clock_probe answer = welcome->clock;
    int64_t floor_us = welcome->file_clock.time_us;
    if (floor_us != 0 && history_is_related(&replication->history, &welcome->history))
        answer.stamp.time_us = MIN(answer.stamp.time_us, MAX(floor_us, replication->clock.now_us));
    return answer;
}

static bool receive_welcome(struct link *link, const struct welcome *welcome)
{
    struct replication *replication = link->replication;
    struct incoming *incoming = &replication->incoming;
    struct position written = replication->history.written;
    struct lineage sources = replica_sources_via(replication, &welcome->sources);
    if (welcome->clock.asked_us > monotonic_us(replication))
        return false;
    if (!welcome->full && (!replication->whole || welcome->offset != replication->log.end))
        return false;
    if (!leases_accept_welcome(replication, welcome)) {
        replica_back_off(link, "it is not the process that the shard's record names");
        return true;
    }
    if (is_too_late(replication, welcome->clock)) {
        link_drop(link, "its answer took too long to tell the time by");
        return true;
    }
    if (welcome->full || changes_ancestry(replication, welcome))
        primary_drop_replicas(replication, "the stream above this node has changed");
    if (welcome->full) {
        incoming_begin(link, &welcome->history, welcome->offset,
                       history_has_write(&welcome->history, welcome->offset, written));
        incoming->sources = sources;
        incoming->knows_time = welcome->knows_time;
        incoming->clock.date_offset_ms = welcome->clock.stamp.date_offset_ms;
    }
    if (!replication->recovery.pulling)
        join(replication, welcome);
    else if (welcome->full)
        clock_sample(&incoming->clock, time_of_source(replication, welcome));
    else
        clock_take(&replication->clock, time_of_source(replication, welcome), welcome->knows_time);
    if (!welcome->full) {
        replication->history = welcome->history;
        replication->history.written = written;
        replica_start_following(replication, &sources);
    }
    replication_log(replication, false, "%s from %s:%d at offset %" PRIu64,
                    welcome->full ? "Full sync" : "Partial resync", ADDRESS_FORMAT(link->address),
                    welcome->offset);
    handover_accepted(replication);
    recovery_decline(replication);
    return true;
}

void replica_note_stamp(struct replication *replication, struct stamp stamp)
{
    struct link *probe = replication->upstream.probe;
    if (probe != NULL && stamp.epoch != replication->clock.applied.epoch)
        probe->send_at_us = monotonic_us(replication);
    clock_note_applied(&replication->clock, stamp);
}

static bool receive_loading(struct link *link, const struct unit *unit)
{
    struct replication *replication = link->replication;
    struct incoming *incoming = &replication->incoming;
    const struct frame *frame = &unit->frame;
    incoming->received_bytes += unit->bytes.len;
    if (frame->type == FRAME_COPY_END && frame->mark.offset == incoming->offset) {
        incoming->stamp = frame->mark.stamp;
        incoming_end(replication);
        return true;
    }
    if (frame->type == FRAME_LIVE && unit_offset(unit) == incoming->offset) {
        incoming->offset += unit->bytes.len;
        if (!frame->changes.incidental)
            history_note_write(&incoming->history, incoming->offset);
    } else if (frame->type != FRAME_CHUNK) {
        return false;
    }
    if (incoming_spills(replication))
        buffer_append(&incoming->spilled, unit->bytes);
    else if (!unit_visit(unit, replication->host->apply, replication->context))
        replica_back_off(link, "it sent a change that does not fit the data");
    return true;
}

static bool receive_following(struct link *link, const struct unit *unit)
{
    struct replication *replication = link->replication;
    const struct frame *frame = &unit->frame;
    if (frame->type == FRAME_HEARTBEAT && frame->mark.offset == replication->log.end) {
        replica_note_stamp(replication, frame->mark.stamp);
        leases_take_request(link, &frame->mark);
        link->send_at_us = monotonic_us(replication);
        primary_hasten_heartbeats(replication);
        return true;
    }
    if (frame->type == FRAME_ANSWER)
        return questions_receive_answer(replication, frame->question);
    if (frame->type != FRAME_LIVE || unit_offset(unit) != replication->log.end)
        return false;
    struct stamp stamp = frame->changes.stamp;
    if (!unit_visit(unit, replication->host->apply, replication->context)) {
        replication_forget_data(replication);
        return true;
    }
    change_log_append(&replication->log, unit->bytes);
    if (!frame->changes.incidental)
        history_note_write(&replication->history, replication->log.end);
    replica_note_stamp(replication, stamp);
    return true;
}

static bool receive_asking(struct link *link, const struct frame *frame)
{
    if (frame->type == FRAME_WELCOME)
        return receive_welcome(link, &frame->welcome);
    if (frame->type == FRAME_HELLO)
        return recovery_donate(link, &frame->hello);
    if (frame->type == FRAME_PROBE) {
        probe_send_answer(link, frame->probe);
        return true;
    }
    if (frame->type == FRAME_REFUSAL) {
        /* A node that has taken over does not refuse, so no earlier request succeeded either. */
        link->replication->handover.maybe_taken = false;
        replica_refused(link, frame->refusal.reason, frame->refusal.transient);
    }
    /* While one end holds the other, these only keep the link alive. */
    return frame->type == FRAME_REFUSAL || frame->type == FRAME_HEARTBEAT ||
           frame->type == FRAME_ACK;
}

bool replica_receive(struct link *link, const struct unit *unit)
{
    switch (link->state) {
    case LINK_FOLLOWING:
        return receive_following(link, unit);
    case LINK_LOADING:
        return receive_loading(link, unit);
    case LINK_ASKING:
        return receive_asking(link, &unit->frame);
    case LINK_PROBING:
        return probe_receive(link, &unit->frame);
    default:
        return false;
    }
}
