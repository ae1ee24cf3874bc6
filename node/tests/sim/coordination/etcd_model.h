/* etcd as its clients can tell it: any number of keys, transactions that take effect at one moment
 * but may be late, lost or unanswered, and watches that lag or are compacted. */
#pragma once

#include "node/tests/sim/sim.h"

/* How one machine fares with it. All zeroes is healthy. */
struct etcd_route {
    int64_t delay_us; /* each way */
    int64_t watch_lag_us;
    int64_t report_lead_us; /* by which reports come sooner than the rest, or if negative later */
    bool is_cut;
    bool hides_its_fault; /* the host reports no trouble */
    int flaky_percent;    /* of transactions, which are then late, lost or unanswered */
};

struct etcd_value {
    char *key;
    char *value; /* NULL for a deletion */
    int64_t revision;
    int64_t at_us;
};

struct etcd_session {
    struct etcd_model *model;
    struct machine *machine;
    struct etcd_route route;
    uint64_t serial;                      /* of the process */
    struct coordinator_listener listener; /* all zeroes until it starts */
    bool needs_snapshot;
    struct buffer snapshot; /* of struct etcd_value: one that is on its way */
    int64_t snapshot_arrives_at_us;
    size_t watched_counts[2]; /* of the changes: by the stream of records, and that of reports */
    int64_t cut_at_us;
    bool has_trouble;
};

struct etcd_model {
    struct sim *sim;
    int64_t revision;
    struct buffer values;  /* of struct etcd_value */
    struct buffer changes; /* likewise; it owns the strings */
    size_t compacted_count;
    struct buffer transactions;
    struct etcd_session sessions[MACHINES_MAX];
    /* Optional. Called for each key that a node's transaction has written. */
    void (*on_write)(void *context, const struct etcd_value *value, struct machine *writer);
    void *context;
};

/* Before any machine starts. */
void etcd_attach(struct etcd_model *model, struct sim *sim);
void etcd_free(struct etcd_model *model);
/* Carries out the transactions that are due. Call it after each step. */
void etcd_tick(struct etcd_model *model);

/* NULL if the key is absent. */
const struct etcd_value *etcd_get(const struct etcd_model *model, const char *key);
/* As an operator would. NULL deletes the key. */
void etcd_put(struct etcd_model *model, const char *key, const char *value);
/* Takes effect at once, and comes from no machine. */
enum transaction_outcome etcd_transact(struct etcd_model *model,
                                       const struct coordinator_write *writes, size_t count);
void etcd_compact(struct etcd_model *model);
/* Goes back to that revision, as after a restore from a backup. 0 leaves nothing. */
void etcd_restore(struct etcd_model *model, int64_t revision);
void etcd_set_routes(struct etcd_model *model, struct etcd_route route);
