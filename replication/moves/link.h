/* The link from a move's source to its target, and the messages on it. proto/README.md gives their
 * fields and order. It is opened like a link for forwarding, and each frame holds one message. */
#pragma once

#include "proto/binary.h"
#include "replication/forwarding_link.h"

/* The numbers are on the wire: add at the end only. */
enum move_message {
    /* From the source. */
    MOVE_BEGIN,
    MOVE_ASK_TIME,
    MOVE_LIBRARIES,
    MOVE_CHANGES,
    MOVE_SETTLE,
    MOVE_FINISH,

    /* From the target. */
    MOVE_ACCEPT,
    MOVE_TIME,
    MOVE_CONFIRM,
    MOVE_READY,
    MOVE_REFUSE,
    MOVE_SAVING,
    MOVE_SETTLED,
};

struct move_link {
    struct link_owner owner;
    struct link *link; /* NULL once it is released */
    struct buffer message;
    uint64_t sent_bytes; /* of all messages */
    /* False if the message is malformed, which ends the link. */
    bool (*receive)(struct move_link *link, struct slice message);
    struct buffer refusal; /* why the other end would not take it, if it said so */
};

/* `receive` must be set, and the rest zeroes. It must not move afterwards. */
void move_link_dial(struct move_link *link, struct replication *replication,
                    const struct address *target);
void move_link_accept(struct move_link *link, struct replication *replication,
                      const struct address *source);
/* Also frees it. */
void move_link_close(struct move_link *link);

static inline bool move_link_is_open(const struct move_link *link)
{
    return link->link != NULL && link->link->state == LINK_FORWARDING;
}

static inline bool move_link_is_lost(const struct move_link *link)
{
    return link->link == NULL || link->link->state == LINK_DROPPED;
}

/* Returns the buffer to which the message's fields are added before it is sent. */
struct buffer *move_link_begin(struct move_link *link, enum move_message kind);
void move_link_send(struct move_link *link);
/* Sends a sign of life if one is due. */
bool move_link_keep_alive(struct move_link *link);
/* For one that is not lost: whether the other end has said nothing for too long. */
bool move_link_is_silent(const struct move_link *link);
