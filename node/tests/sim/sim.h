/* A whole cluster in one process: the real store, commands, replication and persistence, on
 * simulated clocks, connections and disks. The same seed always gives the same run. */
#pragma once

#include "node/engine/state/engine.h"
#include "node/tests/sim/disk.h"
#include "node/tests/sim/ledger.h"

enum {
    MACHINES_MAX = 6,
    FIRST_PORT = 7000,
    LEASE_KEYS = 3,
    RENEWED_KEY_TTL_MS = 40,
    TIMED_KEYS = 3,
    TIMED_KEY_TTL_MS = 2000000000, /* beyond all the steps of a run */
};

#define SIM_HOST "sim"
#define SIM_DIR "/nonexistent"
#define SIM_SNAPSHOT SIM_DIR "/dump.rdb"
#define SIM_LOG SIM_DIR "/appendonly.lapse-log"

enum client_role {
    OPERATOR,
    WRITER,
    READER,
    SENTINEL,
    FORWARDER,
    FRESH_READER,
    SECOND_FRESH_READER, /* whose reads arrive while the first one's question is out */
    CLIENT_ROLES,
};

/* What the client was told of a forwarded write. */
enum forwarded_fate {
    FATE_UNKNOWN,
    FATE_DONE,
    FATE_NOT_RUN,
};

/* A client with the commands that it has sent and that have not run yet. */
struct sim_client {
    struct client client;
    struct buffer pending; /* each ends in a semicolon */
    struct buffer received;
    struct buffer witnessed; /* a fresh reader's record of each pending command */
};

/* What a process loses when it crashes. */
struct process {
    struct config config;
    struct log log;
    struct store *store;
    struct engine *engine;
    struct admin *admin;
    struct sim_client clients[CLIENT_ROLES];
    int64_t wake_at_us;
    int64_t work_ns; /* since the clocks were last read */
    bool woken;      /* something happened that calls for a turn of its loop */

    /* For the checks. */
    struct position checked_position;
    uint64_t checked_change_count;
    struct cluster_clock last_clock;
    struct history last_history;
    bool was_pulling;
    struct buffer awaited_writes; /* int: for each reply line due to FORWARDER, a write or -1 */
    struct ledger held;           /* when its data was last whole */
    int64_t whole_at_us;          /* and when that was */
    struct ledger recoverable;    /* what it must have before it serves */
    struct ledger unanswered;     /* what it had when the writer's last batch was sent */
    uint64_t followed_id;         /* the primary whose direct replica it last was */
};

/* For as long as a machine stays the primary, and keeps its disk. */
struct owed_writes {
    struct ledger durable;
    struct ledger undone; /* by a restore */
};

/* Where in its loop a process is stopped next. */
enum pause_point {
    PAUSE_NOWHERE,
    PAUSE_AFTER_INPUT,    /* from its links and the coordinator */
    PAUSE_AFTER_COMMANDS, /* before their changes and replies have left */
};

struct machine {
    struct sim *sim;
    int index;
    struct process *process; /* NULL while it is down */
    bool is_paused;
    enum pause_point pauses_at;
    char directives[128]; /* its own, after those of every node */
    bool forwards;        /* replica-writes */
    struct buffer log;
    struct sim_disk disk;
    const char *files;             /* its directives on them */
    const struct machine *follows; /* by the flags that the operator starts it with */
    bool lacks_its_flags;          /* it runs with appendonly off, by mistake */
    bool reads_fresh;              /* it has replica-reads fresh, and a client that checks them */
    int64_t skew_us;
    int64_t boot_us;
    int64_t drift_ppm;

    /* For the checks. */
    bool stepped; /* its wall clock, since the last check */
    int64_t stepped_at_us;
    int64_t resumed_at_us; /* from its last pause, or 0 */
    bool files_predate_a_step;
    struct owed_writes owed;
    bool is_restored; /* since its last clean stop */
    uint64_t last_id; /* of the process that ran there before */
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

struct backup {
    struct buffer file;
    struct ledger writes;
    const struct machine *source;
    size_t step_count;
};

/* What the hosts have of a coordinator. */
struct sim_coordinator {
    void *context; /* NULL for none */
    struct coordinator (*connect)(void *context, struct machine *machine);
    /* Calls the process's listener. */
    void (*deliver)(void *context, struct machine *machine);
};

struct sim {
    struct random random;
    int64_t now_us;         /* true time */
    const char *directives; /* for every node, in the syntax of a file */
    struct machine machines[MACHINES_MAX];
    int machine_count;
    int primary; /* the one that the operator takes for the primary */

    struct route routes[MACHINES_MAX][MACHINES_MAX];
    size_t window_bytes; /* how much a connection holds */
    size_t frame_bytes;
    LIST_HEAD(, connection) connections;

    struct sim_coordinator coordinator;
    /* Optional: runs after each step, in place of check_promises. */
    void (*check)(void *context);
    void *check_context;

    struct backup backup;

    struct buffer milestones;
    struct buffer forwarded_fates; /* a byte for each write */
    size_t forwarded_count;        /* of those that a replica has answered */
    int write_count;
    int64_t written_at_us[LEDGER_WRITES_MAX];
    size_t step_count; /* of all clocks */
    size_t fresh_read_count;
    /* Keys that were set by then are not held to their TTL. */
    int64_t may_die_early_until_us;
    int64_t may_outlive_until_us;
    bool models_redis;   /* a teaching mode, in which replicas need not equal their primary */
    char violation[256]; /* the first broken promise */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the name. */
#define EACH_MACHINE(sim, name)                                                                 \
    for (struct machine *name = (sim)->machines; name < (sim)->machines + (sim)->machine_count; \
         name++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline int64_t sim_below(struct sim *sim, int64_t limit)
{
    return (int64_t)random_below(&sim->random, (uint64_t)limit);
}

static inline struct replication *replication_on(const struct machine *machine)
{
    return &machine->process->engine->sync.replication;
}

static inline bool machine_is_running(const struct machine *machine)
{
    return machine->process != NULL && !machine->is_paused;
}

static inline bool machine_serves_as_primary(const struct machine *machine)
{
    return replication_leads(replication_on(machine)) && !replication_on(machine)->recovery.waiting;
}

static inline bool machine_keeps_files(const struct machine *machine)
{
    return machine->process->config.save.count > 0 || machine->process->config.appendonly;
}

/* machine.c */

struct seeds {
    uint64_t first, end;
};

/* As SIM_FIRST_SEED and SIM_SEEDS say. The sanitizers make a run several times slower, so under
 * them the default is a fifth of `count`, and other seeds than the release build's. */
struct seeds sim_seeds(uint64_t count);
/* No machine is up yet. */
struct sim *sim_create(uint64_t seed, int machine_count, const char *directives);
void sim_destroy(struct sim *sim);
/* Moves time on, lets every machine work, and checks the promises. */
void sim_step(struct sim *sim, int64_t elapsed_us);
void sim_run_for(struct sim *sim, int64_t duration_ms);

/* `primary` is NULL for a node that starts as one. */
void machine_start(struct machine *machine, const struct machine *primary);
/* Does what SHUTDOWN does before the process ends. False if that failed. */
bool machine_shut_down(struct machine *machine);
void machine_crash(struct machine *machine);
void machine_step_clock(struct machine *machine, int64_t by_us);
int64_t machine_wall_ms(const struct machine *machine);
/* Sends commands, parted by ';', whose words are parted by spaces. Returns the replies that have
 * come since the last call for that client, as RESP text. A closed client connects again. */
const char *machine_call(struct machine *machine, enum client_role role, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Whether the client has every reply. */
bool machine_has_answered(const struct machine *machine, enum client_role role);
void machine_follow(struct machine *machine, const struct machine *primary);
/* Adds a line to its log, for whoever reads that of a failed seed. */
void machine_note(struct machine *machine, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool machine_has_logged(struct machine *machine, const char *text);

/* network.c */

void network_deliver(struct machine *machine);
/* Dials, sends and hangs up, as the server does for its links. */
void network_serve_links(struct machine *machine);
void network_forget_machine(struct machine *machine);
/* After a crash: its peers are not told, as when the power goes. */
void network_lose_goodbyes(struct machine *machine);
/* Once it runs again, they find out when they next send. */
void network_reset_old_connections(struct machine *machine);
void network_adopt_link(void *machine, struct client *client, struct link *link);
/* What the server sends for a primary that is in a long command. */
void network_send_busy_notices(struct machine *machine);
/* Sets both directions. */
void network_set(struct sim *sim, int a, int b, struct route route);
void network_heal(struct sim *sim);
void network_free(struct sim *sim);

/* checks.c */

void sim_violate(struct sim *sim, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Of all that is stored, whatever its order. */
uint64_t digest_of_store(struct store *store);
/* Adds a change of a walk to such a uint64_t. */
change_fn digest_add;
/* What a command that reads answers, from the store itself: 0 for nil. `words` end with NULL. */
int64_t stored_number(struct machine *machine, unsigned database, const char *const *words);
/* Notes a primary's state. Its batch must be sealed. */
void check_note_state(struct machine *machine);
void check_promises(struct sim *sim);
/* Runs until every node that is up equals the primary and keeps its time. */
void sim_converge(struct sim *sim);

/* data_checks.c */

void check_data(struct machine *machine);
/* These writes are on the disk of that machine. */
void check_note_durable(struct machine *machine, const struct ledger *writes);
/* For a primary that has just started, and will not be disturbed. False if no replica of its last
 * life is there to recover from. */
bool check_expect_recovery(struct machine *primary);

/* fresh_checks.c */

void check_send_fresh_reads(struct machine *machine, struct sim_client *reader);
/* The reader's next request has just run. */
void check_fresh_reply(struct machine *machine, struct sim_client *reader, struct slice reply);

/* forward_checks.c */

void check_send_forwarded_writes(struct machine *machine);
/* As they leave the node. */
void check_forwarded_replies(struct machine *machine);
void check_forwarded_writes_ran_once(struct machine *machine);

/* time_checks.c */

void check_lifetimes(struct machine *machine);
/* The key `date` has just been given this one. */
void check_date(struct machine *machine, int64_t date_ms);
/* After a forward step, or a start without the right time; until the cluster has one clock. */
void check_excuse_lifetimes(struct sim *sim, bool may_outlive);
void check_note_one_clock(struct sim *sim);

/* operator.c */

/* With its flags. A primary on healthy links is waited for. */
void operator_start(struct machine *machine);
/* Both return whether the data is saved. */
bool operator_stop(struct machine *machine);
bool operator_save(struct machine *machine);
void operator_cut_power(struct machine *machine);
void operator_wipe(struct machine *machine);
/* Both change its flags too. */
void operator_follow(struct machine *machine, const struct machine *primary);
void operator_promote(struct machine *machine);
void operator_back_up(struct machine *machine);
/* Stops it, puts the backup in place, and starts it. */
void operator_restore(struct machine *machine);
/* Runs it for a while with appendonly off, and stops it. */
void operator_start_without_log(struct machine *machine);

/* workload.c */

/* A few random writes, some of them in a transaction. */
void workload_write(struct machine *machine);
/* Appends one such write or a few, with the prefix before most of their keys. */
void workload_add_command(struct sim *sim, const char *key_prefix, struct buffer *line);

/* episodes.c */

void sim_disturb_route(struct sim *sim);
/* Every node that takes itself for a primary is written to. */
void sim_load(struct sim *sim, int64_t steps);
/* Random faults and changes of primary under a random load. Returns the violation, or "". */
const char *sim_run_episodes(struct sim *sim);

/* file_episodes.c */

/* The same with files, restarts of every kind, restores and wrong clocks. */
const char *sim_run_file_episodes(struct sim *sim);
