#include "replication/moves/link.h"

#include "replication/internal.h"

#include <sys/param.h>

enum {
    SILENT_LEASES = 5
};

static struct move_link *link_of(struct link_owner *owner)
{
    return CONTAINER_OF(owner, struct move_link, owner);
}

static bool receive(struct link_owner *owner, const struct forwarded *frame)
{
    return frame->records.len == 0 || link_of(owner)->receive(link_of(owner), frame->records);
}

static void refused(struct link_owner *owner, struct slice reason)
{
    buffer_printf(&link_of(owner)->refusal, "%.*s", SLICE_FORMAT(reason));
}

static void released(struct link_owner *owner)
{
    link_of(owner)->link = NULL;
}

static void open_link(struct move_link *link, struct replication *replication,
                      enum link_state state, const struct address *address)
{
    link->owner = (struct link_owner){receive, refused, released, .purpose = "MOVE"};
    link->link = link_create(replication, state, address);
    link->link->owner = &link->owner;
}

void move_link_dial(struct move_link *link, struct replication *replication,
                    const struct address *target)
{
    open_link(link, replication, LINK_DIALING, target);
}

void move_link_accept(struct move_link *link, struct replication *replication,
                      const struct address *source)
{
    open_link(link, replication, LINK_FORWARDING, source);
}

void move_link_close(struct move_link *link)
{
    if (link->link != NULL) {
        link_close(link->link);
        link->link->owner = NULL;
    }
    buffer_free(&link->message);
    buffer_free(&link->refusal);
    *link = (struct move_link){0};
}

struct buffer *move_link_begin(struct move_link *link, enum move_message kind)
{
    link->message.len = 0;
    binary_put(&link->message, kind);
    return &link->message;
}

void move_link_send(struct move_link *link)
{
    link->sent_bytes += link->message.len;
    if (move_link_is_open(link))
        forwarding_link_send(link->link, &link->message);
}

bool move_link_keep_alive(struct move_link *link)
{
    return move_link_is_open(link) && forwarding_link_send(link->link, &(struct buffer){0});
}

/* A failover ends the move sooner, where there is a replica to take over. */
bool move_link_is_silent(const struct move_link *link)
{
    const struct replication *replication = link->link->replication;
    return monotonic_us(replication) - link->link->heard_at_us >
           MAX(SILENT_LEASES * replication->leases.length_us, STALL_US);
}
