/* One connection that has sent SYNC or PSYNC: a replica of the Redis kind, or redis-cli. */
#pragma once

#include "node/migration/command_log.h"
#include "node/migration/replconf.h"
#include "replication/foreign_replica.h"

enum consumer_phase {
    CONSUMER_ASKING,
    CONSUMER_WAITING, /* for an RDB file to begin */
    CONSUMER_COPYING,
    CONSUMER_FOLLOWING,
    CONSUMER_LOST,
};

struct consumer {
    struct foreign_replica protocol;
    TAILQ_ENTRY(consumer) in_feeder;
    struct link *link; /* NULL once it is lost */
    enum consumer_phase phase;
    struct introduction introduction;
    bool has_offsets;               /* it sent PSYNC */
    struct redis_position position; /* what it asked to go on from, or has acknowledged */
    uint64_t synced_offset;         /* in its append-only file, or 0 */
    bool has_acknowledged;
    uint64_t sent_offset; /* once it is lost: it cannot come back further on. 0 if not at all */
    struct request_parser parser;

    struct rdb_file *file;
    struct feed held;     /* keeps the stream from the file's moment on */
    bool has_cost_a_file; /* one was made for it, or was tried */
    uint64_t copied_len;
    int64_t moved_at_us; /* when it last took a piece of the file, or got a sign of life */
};

TAILQ_HEAD(consumer_list, consumer);

/* `position` is NULL for SYNC. */
struct consumer *consumer_create(struct replication *replication,
                                 const struct introduction *introduction,
                                 const struct redis_position *position);
/* It must be lost. */
void consumer_destroy(struct consumer *consumer);

static inline struct consumer *consumer_of(struct foreign_replica *protocol)
{
    return CONTAINER_OF(protocol, struct consumer, protocol);
}

static inline bool consumer_wants_stream(const struct consumer *consumer)
{
    return !consumer->introduction.wants_only_rdb;
}

/* Adds a line of the handshake to its output. */
void consumer_say(struct consumer *consumer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The stream from that offset follows what is in its output. */
void consumer_follow(struct consumer *consumer, struct command_log *commands, uint64_t offset);
void consumer_drop_if_behind(struct consumer *consumer);
/* For one that follows: gives replication its acknowledgement, or drops it if it has gone silent.
 */
void consumer_review(struct consumer *consumer, const struct command_log *commands);
