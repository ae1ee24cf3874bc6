/* Takes what PUBLISH sends in this shard to the primaries of all others, without the sockets.
 *
 * A message carries a tag in the stream: the process that took it from its client, and a serial
 * number. Every node passes by what it has seen, so a message may be sent again whenever its fate
 * is unknown. Replicas keep those that some shard may still lack, and send them once promoted. */
#pragma once

#include "node/engine/cluster/slot_map.h"
#include "node/engine/state/engine.h"

enum {
    MESSAGE_TAG_LEN = 24
};

/* Another shard, as a receiver. Messages are numbered by their place in the queue, from its start.
 */
struct broadcast_peer {
    const struct directory_entry *shard;
    uint64_t next;     /* the first that it has not acknowledged */
    uint64_t sent_end; /* of the batch that is under way */
    int64_t progress_at_us;
    int64_t retry_at_us;
    unsigned failure_count; /* in a row */
    bool has_missed;        /* messages, since it last acknowledged some */
};

struct broadcast {
    struct engine *engine;
    struct slot_map *map;
    uint64_t origin;
    uint64_t last_serial;
    char tag[MESSAGE_TAG_LEN];
    struct buffer origins; /* struct origin: how far each has been heard */
    size_t last_origin;    /* the index that was last looked for */

    struct buffer bytes;    /* the arguments of LAPSE.PEER PUBLISH, three for each message */
    struct buffer messages; /* struct queued_message */
    uint64_t base;          /* the number of the first in those buffers */
    uint64_t first;         /* and of the first that is still needed */
    uint64_t end;
    uint64_t dropped_len; /* of all that was ever in bytes */

    struct buffer peers; /* struct broadcast_peer, only ever added to */
    bool was_replica;    /* so the peers are to start from the first message */
    bool holds_publishers;
    uint64_t sent_count;
    uint64_t received_count;
    uint64_t lost_count; /* once for each shard that missed a message */
};

void broadcast_init(struct broadcast *broadcast, struct engine *engine, struct slot_map *map,
                    uint64_t seed);
void broadcast_free(struct broadcast *broadcast);
/* Returns when to call it again at the latest. */
int64_t broadcast_tick(struct broadcast *broadcast);

/* For each CHANGE_PUBLISH with a tag. False if this node has delivered it before. */
bool broadcast_note(struct broadcast *broadcast, const struct change *change);
/* Publishes what another shard has sent: a tag, a channel and a message for each. False, with
 * nothing done, if the arguments are not that. */
bool broadcast_receive(struct broadcast *broadcast, const struct slice *argv, size_t argc);

/* For the host. */

static inline size_t broadcast_peer_count(const struct broadcast *broadcast)
{
    return BUFFER_COUNT(&broadcast->peers, struct broadcast_peer);
}

static inline struct broadcast_peer *broadcast_peer_at(const struct broadcast *broadcast,
                                                       size_t index)
{
    return &BUFFER_ITEMS(&broadcast->peers, struct broadcast_peer)[index];
}

static inline bool broadcast_has_messages(const struct broadcast *broadcast)
{
    return broadcast->first < broadcast->end;
}

/* What to send to the peer now, in RESP, and how many arguments that is, or 0. One batch at a time
 * is under way. The bytes last until the next call of any of these functions. */
size_t broadcast_take_batch(struct broadcast *broadcast, struct broadcast_peer *peer,
                            struct slice *arguments);
/* The cause is empty if the peer has acknowledged the batch. */
void broadcast_end_batch(struct broadcast *broadcast, struct broadcast_peer *peer,
                         struct slice cause);
