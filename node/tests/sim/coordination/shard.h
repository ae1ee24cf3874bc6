/* One shard under the model of etcd, with a writer and a reader on each node. Every write adds one
 * to a counter and every read gets it, so a reply says how many writes came before it. */
#pragma once

#include "node/tests/sim/coordination/etcd_model.h"

#define COORDINATED "coordinator http://etcd:2379"
#define RECORD_KEY "shards/main"

/* What a client waits for. */
struct pending_call {
    int replies_left; /* lines, of which the last has the counter */
    int64_t floor;    /* the highest that was acknowledged when it was sent */
    uint64_t era;
    int64_t sent_at_us;
};

struct shard_node {
    uint64_t process_id;    /* to which the calls were sent */
    struct buffer calls[2]; /* of struct pending_call, for WRITER and READER */
    int64_t ran_at_us;
    int64_t served_write_sent_at_us; /* of the latest write that it has acknowledged */
    int64_t acknowledged_at_us;
    bool is_busy; /* paused, as in a long command */
};

struct shard {
    struct sim *sim;
    struct etcd_model etcd;
    struct shard_node nodes[MACHINES_MAX];
    struct buffer directives;
    int64_t failover_after_ms; /* the longest of any node */
    int min_replicas;
    bool has_clients;
    bool has_odd_settings; /* which differ between the nodes */
    int64_t healed_at_us;
    const struct machine *victim; /* of the last fault, or NULL */
    int64_t struck_at_us;

    struct shard_record record; /* as etcd has it */
    uint64_t record_write_count;
    int64_t in_sync_ran_at_us; /* when an in-sync process last existed */
    struct history history;    /* of the last primary that served */
    bool is_adopting;          /* the founder may still have to fetch the data */
    bool record_is_lost;       /* by an operator's doing, until a promotion */

    /* An era ends where writes may be lost: with every in-sync copy, or by a promotion. */
    uint64_t era;
    int64_t acknowledged;
    struct buffer replies_seen; /* a byte for each value of this era */
    int64_t may_have_run_count;
    size_t write_count; /* acknowledged, in all eras */
    size_t read_count;
};

/* shard.c */

/* No machine is up yet. */
struct shard *shard_create(uint64_t seed, int machine_count, int64_t failover_after_ms,
                           const char *directives);
void shard_destroy(struct shard *shard);
void shard_print_logs(struct shard *shard);
void shard_start_all(struct shard *shard);
/* In steps of random lengths. Both end early once a promise is broken. */
void shard_run_for(struct shard *shard, int64_t duration_ms);
/* False if the condition did not come about in time. */
bool shard_run_until(struct shard *shard, bool (*condition)(struct shard *), int64_t limit_ms);
/* Mends the networks, resumes and starts every machine, and runs until all are in sync and each has
 * acknowledged a new write. */
void shard_heal(struct shard *shard);
/* The machine of the record's primary, whether or not it runs. */
struct machine *shard_primary(const struct shard *shard);
struct machine *machine_of_member(const struct shard *shard, const struct shard_member *member);
bool shard_is_settled(struct shard *shard);
const struct membership *membership_on(const struct machine *machine);
int64_t counter_on(struct machine *machine);

/* clients.c */

void clients_take_replies(struct shard *shard, struct machine *machine);
/* That are not answered yet. */
int64_t clients_count_calls(struct shard *shard, enum client_role role);
void clients_send(struct shard *shard, struct machine *machine);

/* invariants.c */

void invariants_check(struct shard *shard);
void invariants_note_write(void *context, const struct etcd_value *value, struct machine *writer);
void invariants_begin_era(struct shard *shard);

/* episodes.c: each starts with a settled shard, and may leave any fault behind. */

struct episode {
    const char *name;
    void (*run)(struct shard *shard);
};

/* Brings a shard up in one of several ways, and runs some episodes: only those of that name, unless
 * it is NULL. The caller destroys it. */
struct shard *shard_run_seed(uint64_t seed, const char *episode_name);

/* faults.c */

void fault_kill(struct shard *shard, struct machine *machine);
void fault_pause(struct shard *shard, struct machine *machine);
void fault_resume(struct shard *shard, struct machine *machine);
/* From the other nodes. */
void fault_isolate(struct shard *shard, const struct machine *machine);
/* As SIGTERM does. */
void fault_stop(struct shard *shard, struct machine *machine);
void fault_at_random(struct shard *shard);

/* adoption.c */

/* Starts a primary and replicas without a coordinator, and brings them under one. */
void shard_adopt(struct shard *shard);
