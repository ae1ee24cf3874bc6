/* A whole cluster in one process: the real store, commands and replication code, on simulated
 * clocks and wires. The same seed always gives the same run. */
#pragma once

#include "node/store/table/random.h"
#include "node/sync/sync_clients.h"

enum {
    MACHINES_MAX = 4,
    FIRST_PORT = 7000,
    LEASE_KEYS = 3,
};

#define SIM_HOST "sim"

enum client_role {
    OPERATOR,
    WRITER,
    READER,
    SENTINEL,
    CLIENT_ROLES,
};

/* A client with the commands that it has sent and that have not run yet. */
struct sim_client {
    struct client client;
    struct buffer pending; /* each ends in a semicolon */
    struct buffer received;
};

/* What a process loses when it crashes. */
struct process {
    struct config config;
    struct log log;
    struct store *store;
    struct hub *hub;
    struct sync_clients sync_clients;
    struct sim_client clients[CLIENT_ROLES];
    bool woken; /* something happened that calls for a turn of its loop */

    /* For the checks. */
    struct position checked_position;
    uint64_t checked_change_count;
    struct cluster_clock last_clock;
    bool was_pulling;
};

struct machine {
    struct sim *sim;
    int index;
    struct process *process; /* NULL while it is down */
    struct buffer log;
    int64_t skew_us;
    bool stepped; /* its wall clock, since the last check */
    int64_t boot_us;
    int64_t drift_ppm;
};

/* What happens to the bytes from one machine to another. */
struct route {
    int64_t delay_us;
    bool stalled;
    bool cut;
    size_t corrupt_after; /* flips a bit in the byte with this number, from 1 */
};

/* A state that some primary had. */
struct milestone {
    struct position position;
    uint64_t digest;
    uint32_t epoch;
    int64_t at_us;
};

struct sim {
    struct random random;
    int64_t now_us;         /* true time */
    const char *directives; /* for every node, in the syntax of a file */
    struct machine machines[MACHINES_MAX];
    int machine_count;
    int primary; /* the one that the operator takes for the primary */

    struct route routes[MACHINES_MAX][MACHINES_MAX];
    size_t window_bytes; /* how much a wire holds */
    size_t frame_bytes;
    LIST_HEAD(, wire) wires;

    struct buffer milestones;
    bool models_redis;   /* a teaching mode, in which replicas need not equal their primary */
    char violation[256]; /* the first broken promise */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the name. */
#define EACH_MACHINE(sim, machine)                  \
    for (struct machine *machine = (sim)->machines; \
         machine < (sim)->machines + (sim)->machine_count; machine++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline int64_t sim_below(struct sim *sim, int64_t limit)
{
    return (int64_t)random_below(&sim->random, (uint64_t)limit);
}

static inline struct replication *replication_on(const struct machine *machine)
{
    return &machine->process->sync_clients.sync.replication;
}

/* machine.c */

/* No machine is up yet. */
struct sim *sim_create(uint64_t seed, int machine_count, const char *directives);
void sim_destroy(struct sim *sim);
/* Moves time on, lets every machine work, and checks the promises. */
void sim_step(struct sim *sim, int64_t elapsed_us);
void sim_run_for(struct sim *sim, int64_t duration_ms);

/* `primary` is NULL for a node that starts as one. */
void machine_start(struct machine *machine, const struct machine *primary, size_t had_replicas);
void machine_crash(struct machine *machine);
void machine_step_clock(struct machine *machine, int64_t by_us);
/* Sends commands, parted by ';', whose words are parted by spaces. Returns the replies that have
 * come since the last call for that client, as RESP text. A closed client connects again. */
const char *machine_call(struct machine *machine, enum client_role role, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Whether the client has every reply. */
bool machine_has_answered(const struct machine *machine, enum client_role role);
void machine_follow(struct machine *machine, const struct machine *primary);
bool machine_has_logged(struct machine *machine, const char *text);

/* network.c */

void network_deliver(struct machine *machine);
/* Dials, sends and hangs up, as the server does for its links. */
void network_serve_links(struct machine *machine);
void network_forget_machine(struct machine *machine);
/* After a crash: its peers are not told, as when the power goes. */
void network_lose_goodbyes(struct machine *machine);
void network_adopt_link(void *machine, struct client *client, const struct hello *hello,
                        bool for_clock);
/* Sets both directions. */
void network_set(struct sim *sim, int a, int b, struct route route);
void network_heal(struct sim *sim);
void network_free(struct sim *sim);

/* checks.c */

void sim_violate(struct sim *sim, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Of all that is stored, whatever its order. */
uint64_t digest_of_store(struct store *store);
/* Notes a primary's state. Its batch must be sealed. */
void check_note_state(struct machine *machine);
void check_promises(struct sim *sim);
/* Runs until every node that is up equals the primary and keeps its time. */
void sim_converge(struct sim *sim);

/* workload.c */

/* A few random writes, some of them in a transaction. */
void workload_write(struct machine *machine);

/* episodes.c */

/* Random faults and changes of primary under a random load. Returns the violation, or "". */
const char *sim_run_episodes(struct sim *sim);
