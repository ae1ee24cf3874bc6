/* A replica's third connection, which carries its clients' writes up and their replies down. What
 * its frames hold is the owner's business. */
#pragma once

#include "replication/replication.h"

struct link_owner {
    /* False if the frame is malformed, which ends the link. */
    bool (*receive)(struct link_owner *owner, const struct forwarded *frame);
    /* On the end that dialled: the other will not take such a link until something is changed. */
    void (*refused)(struct link_owner *owner, struct slice reason);
    /* The link is about to be freed. Never called inside a command. */
    void (*released)(struct link_owner *owner);
    /* What follows LAPSE.SYNC, if the link is for something other than forwarding. */
    const char *purpose;
};

/* To the primary. It can send once its state is LINK_FORWARDING. */
struct link *forwarding_link_dial(struct replication *replication, struct link_owner *owner);
/* Why the node that said this hello cannot have such a link now, as an error, or NULL. */
const char *forwarding_link_refusal(const struct replication *replication,
                                    const struct hello *hello);
/* Takes over a connection that has not been refused. */
struct link *forwarding_link_accept(struct replication *replication, const struct hello *hello,
                                    struct link_owner *owner);
/* Sends the records with this node's position, and empties the buffer. Without any, sends a sign of
 * life if one is due. True if it has sent something. */
bool forwarding_link_send(struct link *link, struct buffer *records);
