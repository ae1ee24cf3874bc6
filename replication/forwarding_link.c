#include "replication/forwarding_link.h"

#include "replication/internal.h"

enum {
    KEPT_RECORDS_BYTES = 1 << 20
};

struct link *forwarding_link_dial(struct replication *replication, struct link_owner *owner)
{
    struct link *link = link_create(replication, LINK_DIALING, &replication->upstream.address);
    link->owner = owner;
    return link;
}

/* The replica must be able to tell from its stream when it has a write. */
const char *forwarding_link_refusal(const struct replication *replication,
                                    const struct hello *hello)
{
    const struct link *stream = primary_find_stream(replication, hello->node_id);
    return stream == NULL || stream->state == LINK_HELD
               ? "TRYAGAIN This node sends that replica no stream"
               : NULL;
}

struct link *forwarding_link_accept(struct replication *replication, const struct hello *hello,
                                    struct link_owner *owner)
{
    /* What is still on its way on an earlier link must not run after what comes on this one. */
    struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (link->owner != NULL && link->hello.node_id == hello->node_id)
            link_close(link);
    }
    link = link_create(replication, LINK_FORWARDING,
                       &primary_find_stream(replication, hello->node_id)->address);
    link->hello = *hello;
    link->owner = owner;
    return link;
}

bool forwarding_link_send(struct link *link, struct buffer *records)
{
    struct replication *replication = link->replication;
    if (records->len == 0 && !replication_is_due(replication, link->send_at_us))
        return false;
    if (records->len > 0 || feed_is_empty(&link->output)) {
        struct frame frame;
        frame.type = FRAME_FORWARDED;
        frame.forwarded =
            (struct forwarded){replication_position(replication), buffer_slice(records)};
        link_send(link, &frame);
    }
    records->len = 0;
    if (records->capacity > KEPT_RECORDS_BYTES)
        buffer_free(records);
    link->send_at_us = monotonic_us(replication) + 2 * HEARTBEAT_US;
    replication_is_due(replication, link->send_at_us);
    return true;
}
