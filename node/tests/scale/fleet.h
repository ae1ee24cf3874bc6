/* Shards of three simulated machines, each with the server's own client of etcd. */
#pragma once

#include "node/server/coordinator/etcd_client.h"
#include "node/tests/scale/loop.h"
#include "node/tests/scale/service.h"

enum {
    COPIES = 3,
    STEP_US = 1000,
};

struct fleet_node {
    struct ev_loop loop;
    struct etcd_client *client; /* NULL while it is down */
};

/* Its machines reach only each other. */
struct fleet_shard {
    struct sim *sim;
    struct fleet_node nodes[COPIES];
    char name[16];
    char key[32];            /* of its record */
    struct slot_range slots; /* its share of all but the last */
    int64_t wake_at_us;
    bool has_acted; /* in its last step, so packets may be on their way */
};

struct fleet {
    struct sim *clock;
    struct service service;
    struct fleet_shard *shards;
    size_t shard_count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the name. */
#define EACH_SHARD(fleet, name)                      \
    for (struct fleet_shard *name = (fleet)->shards; \
         name < (fleet)->shards + (fleet)->shard_count; name++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Starts every machine at once, with default settings and an empty etcd. */
struct fleet *fleet_create(uint64_t seed, size_t shard_count, int etcd_cores);
/* Before the first step: gives etcd the records and reports of an earlier life, or with
 * `are_current`, ones that name these processes. */
void fleet_leave_records(struct fleet *fleet, bool are_current);
void fleet_destroy(struct fleet *fleet);
/* Ends the program if a promise is broken. */
void fleet_step(struct fleet *fleet);
/* As when its power goes: no peer is told. */
void fleet_kill(struct fleet *fleet, struct fleet_shard *shard, struct machine *machine);
/* As machine_call. With "", it only fetches replies. */
const char *fleet_call(struct fleet *fleet, struct fleet_shard *shard, struct machine *machine,
                       const char *commands);
/* The one that serves, or NULL. */
struct machine *fleet_primary(const struct fleet_shard *shard);
