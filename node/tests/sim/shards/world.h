/* Several shards under the model of etcd, whose slots move while faults strike. The slots are cut
 * into a few ranges, and each range has a hash tag under which clients write and read. */
#pragma once

#include "node/engine/moves/moves.h"
#include "node/tests/sim/coordination/shard.h"

enum {
    SHARDS_MAX = 3,
    RANGES = 4,
    RANGE_SLOTS = SLOT_COUNT / RANGES,
};

struct range {
    char tag[8]; /* with its braces */
    /* An era ends where writes may be lost: with every in-sync copy of the owner. */
    uint64_t era;
    int64_t acknowledged;  /* the counter's highest value */
    struct buffer counted; /* a byte for each value that was acknowledged in this era */
    bool has_lasting_key;
    int64_t clock_error_us; /* what all moves so far may have added to its deadlines */
};

/* A key with a TTL, whose value is the index of this. */
struct timed_write {
    int64_t ttl_us;
    int64_t sent_at_us;
    int64_t acknowledged_at_us; /* or 0 */
    int64_t clock_error_us;     /* the range's, when it was sent */
    uint64_t era;
};

enum request_kind {
    REQUEST_INCREMENT,
    REQUEST_SET_TIMED,
    REQUEST_UNCHECKED,
    REQUEST_READ_COUNTER,
    REQUEST_READ_BRIEF,
    REQUEST_READ_LASTING,
};

/* What a client waits for. It has one at a time. */
struct sent_request {
    int replies_left; /* of which the last counts */
    enum request_kind kind;
    struct range *range;
    struct range as_sent;
    size_t timed_write;
    int64_t sent_at_us;
};

struct site {
    int shard;
    uint64_t process_id;
    struct sent_request requests[2]; /* for WRITER and READER */
    uint64_t checked_change_count;
    uint64_t unarrived_offset; /* of its stream, when a move to it was last seen incomplete */
    int64_t noted_move_at_us;  /* when its last move that came as far as etcd began */
    uint64_t leaving_digest;   /* of what it hands over, in the target's time */
};

struct world {
    /* For its machines, its etcd and its faults. Its record is that of the shard to strike. */
    struct shard *base;
    struct sim *sim;
    int shard_count;
    struct shard_record records[SHARDS_MAX]; /* as etcd has them */
    struct site sites[MACHINES_MAX];
    struct range ranges[RANGES];
    struct buffer timed_writes;
    bool has_clients;
    bool is_durable;  /* a shard of one node loses nothing with its process */
    bool is_restored; /* etcd has gone back, and the records are not right again yet */
    unsigned assigned_count;

    size_t move_count; /* that were committed */
    size_t reply_count;
};

static inline struct moves *moves_on(const struct machine *machine)
{
    return machine->process->engine->moves;
}

static inline unsigned first_slot_of(const struct world *world, const struct range *range)
{
    return (unsigned)(range - world->ranges) * RANGE_SLOTS;
}

/* world.c */

/* `copies` has the number of nodes of each shard, and ends with 0. No machine is up yet. */
struct world *world_create(uint64_t seed, const int *copies, const char *directives);
void world_destroy(struct world *world);
const char *world_shard_name(int shard);
/* -1 if no shard has it. */
int world_owner(const struct world *world, const struct range *range);
struct machine *world_primary(const struct world *world, int shard);
/* The process that the record names, or NULL. */
struct machine *world_process_of(const struct world *world, const struct shard_member *member);
/* Makes it the shard whose primary the faults seek out. */
void world_aim_at(struct world *world, int shard);
/* Ends all faults, and runs until every node is in sync and no move has left anything behind. */
void world_heal(struct world *world);

/* traffic.c */

void traffic_take_replies(struct world *world, struct machine *machine);
void traffic_send(struct world *world, struct machine *machine);
/* Whether each range's counter and lasting key are on its owner. */
void traffic_check_nothing_lost(struct world *world);

/* slot_checks.c */

/* After each step: before etcd's part in it, and after that. */
void slot_checks_note_moves(struct world *world);
void slot_checks_run(struct world *world);
void slot_checks_reread_records(struct world *world);
void slot_checks_note_write(void *context, const struct etcd_value *value, struct machine *writer);

/* move_episodes.c */

/* The caller destroys it. */
struct world *world_run_seed(uint64_t seed);
