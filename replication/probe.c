/* Both ends of a replica's second connection. It carries the questions about the clock, so that a
 * backed-up stream does not loosen the estimate. */
#include "replication/internal.h"

#define SILENCE_US (500 * US_PER_MS)

enum {
    UNREAD_ANSWER_BYTES_MAX = 1024
};

void probe_send_answer(struct link *link, struct clock_probe question)
{
    struct clock_probe answer = {question.asked_us, clock_answer(&link->replication->clock)};
    if (feed_own_bytes(&link->output) <= UNREAD_ANSWER_BYTES_MAX)
        link_send(link, &(struct frame){FRAME_PROBE, .probe = answer});
}

void probe_answer(struct link *link, struct clock_probe question)
{
    struct replication *replication = link->replication;
    /* A node that follows another stream, or none, must not set its clock by this one. */
    const struct link *stream = primary_find_stream(replication, link->hello.node_id);
    if (stream == NULL || stream->state == LINK_HELD)
        primary_refuse(link, true, "it sends this node no stream");
    else
        probe_send_answer(link, question);
}

static bool is_silent(const struct link *link)
{
    return replication_is_due(link->replication, link->heard_at_us + SILENCE_US);
}

/* The answers count only after Welcome, when they come in order and from a node that is followed.
 * Before it, the connection only finds out whether the Hello went to a node that has gone. */
bool probe_is_wanted(struct replication *replication)
{
    const struct link *stream = replication->upstream.stream;
    return stream->state >= LINK_LOADING ||
           (stream->state == LINK_GREETING && replication->handover.state == HANDOVER_NONE &&
            is_silent(stream));
}

/* A machine that loses power closes no connection, and TCP retries too seldom to reach its primary
 * soon after a restart. A fresh connection does, and is refused. */
bool probe_should_dial_afresh(struct link *link)
{
    const struct upstream *upstream = &link->replication->upstream;
    if (link != upstream->probe || link->is_foreign || !is_silent(upstream->stream))
        return false;
    return link->state == LINK_PROBING ? is_silent(link)
                                       : link->state == LINK_GREETING && link_has_stalled(link);
}

void probe_note_answer(struct replication *replication, struct clock_probe answer)
{
    struct cluster_clock *clock = source_clock(replication);
    clock_sample(clock, answer);
    if (!replication_upstream_is(replication, LINK_FOLLOWING) ||
        answer.asked_us > monotonic_us(replication))
        return;
    /* The middle of a chain answers also while it is cut off from the top. */
    bool is_indirect = replication->sources.count > 1 && clock->fresh_known;
    replication->followed_at_us =
        is_indirect && clock->fresh_at_us < answer.asked_us ? clock->fresh_at_us : answer.asked_us;
}

bool probe_receive(struct link *link, const struct frame *frame)
{
    struct link *stream = link->replication->upstream.stream;
    if (frame->type == FRAME_PROBE && link_carries_stream(stream))
        probe_note_answer(link->replication, frame->probe);
    else if (frame->type == FRAME_HEARTBEAT)
        leases_note_busy_primary(link->replication);
    else if (frame->type == FRAME_REFUSAL && is_silent(stream))
        link_drop(stream, "it has restarted, or has given the link up");
    return frame->type == FRAME_PROBE || frame->type == FRAME_REFUSAL ||
           frame->type == FRAME_HEARTBEAT;
}
