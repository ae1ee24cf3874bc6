#include "replication/relay.h"

#include "replication/internal.h"

void relay_forget_protocol(struct replication *replication)
{
    incoming_abandon(replication);
    replication->foreign = NULL;
}

bool relay_take_link(struct link *link)
{
    struct replication *replication = link->replication;
    if (replication->foreign == NULL || replication->handover.state != HANDOVER_NONE)
        return false;
    const struct link *stream = replication->upstream.stream;
    if (link != stream && !(stream->is_foreign && link_carries_stream(stream)))
        return false;
    link->is_foreign = true;
    link->state = link == replication->upstream.probe ? LINK_PROBING : LINK_ASKING;
    replication->foreign->open(replication->foreign, link);
    return true;
}

static struct lineage join(struct replication *replication)
{
    replication->upstream.is_foreign = true;
    replication->upstream.takes_questions = false;
    replication->upstream.lineage.count = 0;
    replication->upstream.dial_probe_at_us = 0;
    recovery_decline(replication);
    return replica_sources_via(replication, &(struct lineage){0});
}

void relay_begin_load(struct link *link, bool has_all_writes)
{
    struct replication *replication = link->replication;
    /* One further on, so that an offset of zero still means no data. */
    uint64_t offset = replication->log.end + 1;
    struct history history = replication->history;
    if (has_all_writes) {
        /* So that the node's own replicas can tell that they lose nothing. */
        history_branch(&history, replication_random_id(replication), replication->log.end);
        history_note_write(&history, offset);
    } else {
        history_reset(&history, replication_random_id(replication), offset);
    }
    incoming_begin(link, &history, offset,
                   has_all_writes || !history_has_writes(&replication->history));
    replication->incoming.sources = join(replication);
    replication->term_began_at_us = link->created_at_us;
    replication_log(replication, false, "Full sync from Redis at %s:%d",
                    ADDRESS_FORMAT(link->address));
}

bool relay_spills(struct link *link)
{
    return incoming_spills(link->replication);
}

void relay_end_load(struct link *link)
{
    incoming_end(link->replication);
}

void relay_resume(struct link *link)
{
    struct lineage sources = join(link->replication);
    replica_start_following(link->replication, &sources);
    replication_log(link->replication, false, "Partial resync from Redis at %s:%d",
                    ADDRESS_FORMAT(link->address));
}

void relay_record(struct replication *replication, const struct change *change)
{
    replication_record(replication, change);
    replication->unit_has_write |= change->kind != CHANGE_PUBLISH && change->event != EVENT_EXPIRED;
}

int64_t relay_latest_time_us(struct replication *replication)
{
    return clock_answer(source_clock(replication)).time_us;
}

void relay_note_time(struct replication *replication, struct clock_probe answer)
{
    probe_note_answer(replication, answer);
}

void relay_note_fresh(struct replication *replication, struct stamp stamp)
{
    clock_note_applied(&replication->clock, stamp);
    primary_hasten_heartbeats(replication);
}

void relay_give_up(struct link *link, struct slice reason, int64_t pause_us)
{
    replica_refused(link, reason, false);
    link->replication->upstream.dial_at_us = monotonic_us(link->replication) + pause_us;
}
