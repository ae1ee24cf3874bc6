#include "node/admin/admin.h"
#include "node/engine/commands/dispatch.h"
#include "node/engine/lifecycle.h"
#include "node/engine/turn/last_save.h"
#include "node/engine/turn/loading.h"
#include "node/engine/turn/turn.h"
#include "node/tests/sim/sim.h"
#include "proto/memory.h"

#include <assert.h>
#include <inttypes.h>

#define FIRST_WALL_US INT64_C(1800000000000000)

enum {
    WORDS_MAX = 256,
    /* So that background work runs out of time, and spreads over turns. */
    NS_PER_CLOCK_READING = 60 * 1000,
};

static struct instant read_clocks(const struct machine *machine)
{
    int64_t now_us = machine->sim->now_us;
    int64_t local_us = now_us + now_us * machine->drift_ppm / 1000000;
    return (struct instant){FIRST_WALL_US + local_us + machine->skew_us,
                            machine->boot_us + local_us};
}

int64_t machine_wall_ms(const struct machine *machine)
{
    return read_clocks(machine).wall_us / US_PER_MS;
}

static struct instant host_read_clocks(void *context, struct instant last)
{
    (void)last;
    const struct machine *machine = context;
    machine->process->work_ns = 0;
    return read_clocks(machine);
}

static int64_t host_read_clock_ns(void *context)
{
    const struct machine *machine = context;
    machine->process->work_ns += NS_PER_CLOCK_READING;
    return read_clocks(machine).monotonic_us * 1000 + machine->process->work_ns;
}

/* Clients */

static void connect_client(struct process *process, enum client_role role)
{
    struct client *client = &process->clients[role].client;
    client_init(client, &process->engine->clients, SIM_HOST ":1", SIM_HOST ":2");
    if (role == SENTINEL)
        client->name = memory_copy_text(SLICE("sentinel-0123abcd-cmd"));
}

static void run_pending(struct machine *machine, enum client_role role)
{
    struct sim_client *sender = &machine->process->clients[role];
    struct client *client = &sender->client;
    while (sender->pending.len > 0) {
        struct slice words[WORDS_MAX];
        size_t count = 0;
        const char *at = sender->pending.data;
        do {
            assert(count < WORDS_MAX);
            words[count] = (struct slice){at, strcspn(at, " ;")};
            at += words[count++].len + 1;
        } while (at[-1] != ';');
        size_t mark = client->reply.bytes.len;
        if (!dispatch_one(machine->process->engine, client, words, count))
            return;
        if (role >= FRESH_READER)
            check_fresh_reply(machine, sender,
                              slice_after(buffer_slice(&client->reply.bytes), mark));
        buffer_drop_front(&sender->pending, (size_t)(at - sender->pending.data));
    }
}

static void write_replies(struct process *process, enum client_role role)
{
    struct sim_client *receiver = &process->clients[role];
    struct client *client = &receiver->client;
    size_t count = client->held_from == NOT_HELD ? client->reply.bytes.len
                                                 : client->held_from - client->dropped_len;
    buffer_append(&receiver->received, (struct slice){client->reply.bytes.data, count});
    buffer_drop_front(&client->reply.bytes, count);
    client->dropped_len += count;
    if (client->state == CLIENT_CLOSED ||
        (client->state == CLIENT_LEAVING && client->reply.bytes.len == 0)) {
        buffer_append(&receiver->received, SLICE("(closed)"));
        receiver->pending.len = receiver->witnessed.len = 0;
        engine_release_client(process->engine, client);
        connect_client(process, role);
    }
}

static void send_to_links(void *machine)
{
    check_note_state(machine);
    network_serve_links(machine);
}

static void send_replies(void *context)
{
    struct machine *machine = context;
    check_note_state(machine);
    for (int role = 0; role < CLIENT_ROLES; role++)
        write_replies(machine->process, role);
    check_forwarded_replies(machine);
}

static bool copy_string(void *machine, struct client *client, struct slice string)
{
    (void)machine, (void)client, (void)string;
    return false;
}

static bool pauses_here(struct machine *machine, enum pause_point point)
{
    if (machine->pauses_at != point)
        return false;
    machine->pauses_at = PAUSE_NOWHERE;
    return machine->is_paused = machine->process->woken = true;
}

/* As the server's loop does. */
static void take_turn(struct machine *machine)
{
    struct process *process = machine->process;
    process->woken = machine->disk.has_news = false;
    for (int role = 0; role < CLIENT_ROLES; role++) {
        run_pending(machine, role);
        replication_seal(replication_on(machine));
        check_note_state(machine);
    }
    if (!pauses_here(machine, PAUSE_AFTER_COMMANDS))
        process->wake_at_us = engine_end_turn(process->engine);
}

/* A sleeping loop is woken only by what would wake the real one, which tests the timers too. */
static bool is_due(const struct machine *machine)
{
    const struct process *process = machine->process;
    for (int role = 0; role < CLIENT_ROLES; role++) {
        const struct sim_client *sender = &process->clients[role];
        if (sender->pending.len > 0 && sender->client.state == CLIENT_READY)
            return true;
    }
    return process->woken || machine->disk.has_news ||
           process->engine->state.now_us >= process->wake_at_us;
}

void sim_step(struct sim *sim, int64_t elapsed_us)
{
    sim->now_us += elapsed_us;
    EACH_MACHINE (sim, machine) {
        struct process *process = machine->process;
        if (machine->is_paused)
            continue;
        if (process != NULL) {
            engine_read_time(machine->process->engine);
            sim_disk_run_due_jobs(&machine->disk);
        }
        network_deliver(machine);
        if (process != NULL && sim->coordinator.context != NULL)
            sim->coordinator.deliver(sim->coordinator.context, machine);
        if (process != NULL && is_due(machine) && !pauses_here(machine, PAUSE_AFTER_INPUT))
            take_turn(machine);
    }
    if (sim->check != NULL)
        sim->check(sim->check_context);
    else
        check_promises(sim);
}

void sim_run_for(struct sim *sim, int64_t duration_ms)
{
    int64_t step_ms = duration_ms > 200 ? 10 : 1;
    for (int64_t left_ms = duration_ms; left_ms > 0; left_ms -= step_ms)
        sim_step(sim, (left_ms < step_ms ? left_ms : step_ms) * US_PER_MS);
}

const char *machine_call(struct machine *machine, enum client_role role, const char *format, ...)
{
    struct sim_client *sender = &machine->process->clients[role];
    size_t pending_before = sender->pending.len;
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&sender->pending, format, arguments);
    va_end(arguments);
    if (sender->pending.len > pending_before)
        buffer_printf(&sender->pending, ";");
    engine_read_time(machine->process->engine);
    if (role == READER) {
        /* The checks read after every step, and must not wake the loop. */
        run_pending(machine, role);
        write_replies(machine->process, role);
    } else {
        take_turn(machine);
    }
    *buffer_reserve(&sender->received, 1) = '\0';
    sender->received.len = 0;
    return sender->received.data;
}

bool machine_has_answered(const struct machine *machine, enum client_role role)
{
    const struct sim_client *sender = &machine->process->clients[role];
    return sender->pending.len == 0 && sender->client.state == CLIENT_READY &&
           sender->client.reply.bytes.len == 0;
}

void machine_follow(struct machine *machine, const struct machine *primary)
{
    machine_call(machine, OPERATOR, "REPLICAOF " SIM_HOST " %d", FIRST_PORT + primary->index);
}

bool machine_has_logged(struct machine *machine, const char *text)
{
    struct slice log = buffer_slice(&machine->log);
    return memmem(log.data, log.len, text, strlen(text)) != NULL;
}

void machine_note(struct machine *machine, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_printf(&machine->log, "--- at %" PRId64 " ms: ", machine->sim->now_us / US_PER_MS);
    buffer_vprintf(&machine->log, format, arguments);
    buffer_append_byte(&machine->log, '\n');
    va_end(arguments);
}

void machine_step_clock(struct machine *machine, int64_t by_us)
{
    machine_note(machine, "its clock steps by %" PRId64 " us", by_us);
    machine->skew_us += by_us;
    machine->stepped = true;
    machine->stepped_at_us = machine->sim->now_us;
    machine->files_predate_a_step |= by_us != 0;
    machine->sim->step_count++;
    if (machine->process != NULL && !replication_on(machine)->replica && by_us > 0)
        check_excuse_lifetimes(machine->sim, false);
    if (machine_is_running(machine)) {
        engine_read_time(machine->process->engine);
        machine->process->woken = true;
    }
}

/* Starting and stopping */

static void configure(struct machine *machine, const struct machine *primary)
{
    struct buffer text = {0};
    struct buffer error = {0};
    buffer_printf(&text, "databases %d\nport %d\n%s\n%s\n%s\n", LEDGER_DATABASE + 1,
                  FIRST_PORT + machine->index, machine->files, machine->sim->directives,
                  machine->lacks_its_flags ? "appendonly no" : "");
    buffer_printf(&text, "%s\n", machine->directives);
    if (machine->forwards)
        buffer_printf(&text, "replica-writes forward\nreplica-wait-ms 300\n");
    if (machine->reads_fresh)
        buffer_printf(&text, "replica-reads fresh\nreplica-wait-ms 300\n");
    if (primary != NULL)
        buffer_printf(&text, "replicaof " SIM_HOST " %d\n", FIRST_PORT + primary->index);
    config_init(&machine->process->config);
    if (!config_load_text(&machine->process->config, "sim", buffer_slice(&text), &error))
        sim_violate(machine->sim, "%.*s", SLICE_FORMAT(buffer_slice(&error)));
    free(machine->process->config.dir);
    machine->process->config.dir = memory_copy_text(SLICE(SIM_DIR));
    buffer_free(&text);
    buffer_free(&error);
}

static void load_files(struct machine *machine)
{
    struct engine *engine = machine->process->engine;
    bool is_open = engine_open_files(engine, &engine->load_error);
    while (is_open && engine->phase == PHASE_LOADING)
        loading_work(engine);
    if (engine->phase != PHASE_SERVING)
        sim_violate(machine->sim, "node %d does not start: %s", machine->index,
                    engine->load_error.data);
}

void machine_start(struct machine *machine, const struct machine *primary)
{
    struct sim *sim = machine->sim;
    struct process *process = machine->process = memory_zeroed(1, sizeof(*process));
    network_reset_old_connections(machine);
    configure(machine, primary);
    machine_note(machine, "it starts, with %zu save rules and appendonly %d",
                 process->config.save.count, process->config.appendonly);
    process->log = (struct log){.config = &process->config, .capture = &machine->log};
    struct engine_host host = {
        .context = machine,
        .disk = &machine->disk.disk,
        .read_clocks = host_read_clocks,
        .read_clock_ns = host_read_clock_ns,
        .send_to_links = send_to_links,
        .send_replies = send_replies,
        .send_string = copy_string,
        .adopt_link = network_adopt_link,
    };
    if (sim->coordinator.context != NULL)
        host.coordinator = sim->coordinator.connect(sim->coordinator.context, machine);
    process->store = store_create(process->config.databases, random_next(&sim->random));
    process->engine = engine_create(process->store, &process->config, &process->log, host,
                                    random_next(&sim->random));
    process->admin = admin_create(process->engine);
    /* Here maxmemory only says whether a copy fits: the checks know of no refused write. */
    process->engine->memory_limit.guarded_flags = 0;
    if (sim->frame_bytes > 0)
        replication_on(machine)->frame_bytes = sim->frame_bytes;
    for (int role = 0; role < CLIENT_ROLES; role++)
        connect_client(process, role);
    load_files(machine);
    process->whole_at_us = sim->now_us;
    process->last_history = replication_on(machine)->history;
    process->last_clock = replication_on(machine)->clock;
    take_turn(machine);
}

bool machine_shut_down(struct machine *machine)
{
    engine_read_time(machine->process->engine);
    return last_save(machine->process->engine, 0);
}

void machine_crash(struct machine *machine)
{
    struct process *process = machine->process;
    machine_note(machine, "it ends");
    machine->last_id = replication_on(machine)->node_id;
    machine->is_paused = false;
    machine->pauses_at = PAUSE_NOWHERE;
    sim_disk_kill_process(&machine->disk);
    network_forget_machine(machine);
    for (int role = 0; role < CLIENT_ROLES; role++) {
        engine_release_client(process->engine, &process->clients[role].client);
        buffer_free(&process->clients[role].pending);
        buffer_free(&process->clients[role].received);
        buffer_free(&process->clients[role].witnessed);
    }
    buffer_free(&process->awaited_writes);
    engine_close_files(process->engine);
    sim_disk_revive(&machine->disk);
    admin_destroy(process->admin);
    engine_destroy(process->engine);
    config_free(&process->config);
    free(process);
    machine->process = NULL;
}

static uint64_t from_environment(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text != NULL ? strtoull(text, NULL, 10) : fallback;
}

struct seeds sim_seeds(uint64_t count)
{
    uint64_t first = 1;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    first += count;
    count /= 5;
#endif
    first = from_environment("SIM_FIRST_SEED", first);
    return (struct seeds){first, first + from_environment("SIM_SEEDS", count)};
}

struct sim *sim_create(uint64_t seed, int machine_count, const char *directives)
{
    struct sim *sim = memory_allocate(sizeof(*sim));
    *sim = (struct sim){
        .random = {seed},
        .directives = directives,
        .machine_count = machine_count,
        .window_bytes = 1 << 20,
    };
    for (int i = 0; i < machine_count; i++) {
        sim->machines[i] = (struct machine){
            .sim = sim,
            .index = i,
            .files = "save \"\"",
            .boot_us = 1 + sim_below(sim, 1000000 * US_PER_SECOND),
            .drift_ppm = sim_below(sim, 400) - 200,
        };
        sim_disk_init(&sim->machines[i].disk, &sim->random, &sim->now_us);
    }
    return sim;
}

void sim_destroy(struct sim *sim)
{
    EACH_MACHINE (sim, machine) {
        if (machine->process != NULL)
            machine_crash(machine);
        buffer_free(&machine->log);
        sim_disk_wipe(&machine->disk);
    }
    network_free(sim);
    buffer_free(&sim->backup.file);
    buffer_free(&sim->milestones);
    buffer_free(&sim->forwarded_fates);
    free(sim);
}
