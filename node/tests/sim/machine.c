#include "node/admin/persistence.h"
#include "node/admin/replication.h"
#include "node/clients/commands.h"
#include "node/clients/dispatch.h"
#include "node/store/keyspace/expiry.h"
#include "node/tests/sim/sim.h"
#include "proto/memory.h"

#include <assert.h>
#include <inttypes.h>

#define FIRST_WALL_US INT64_C(1800000000000000)

enum {
    WORDS_MAX = 256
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

static void set_time(void *context)
{
    struct machine *machine = context;
    sync_clients_set_time(&machine->process->sync_clients, read_clocks(machine));
}

static int64_t read_clock_ns(void *context)
{
    return read_clocks(context).monotonic_us * 1000;
}

/* Clients */

static void connect_client(struct process *process, enum client_role role)
{
    struct client *client = &process->clients[role].client;
    client_init(client, process->hub, SIM_HOST ":1", SIM_HOST ":2");
    if (role == SENTINEL)
        client->name = memory_copy_text(SLICE("sentinel-0123abcd-cmd"));
}

static void run_pending(struct sim_client *sender)
{
    struct client *client = &sender->client;
    while (sender->pending.len > 0 && client->state == CLIENT_READY) {
        struct slice words[WORDS_MAX];
        size_t count = 0;
        const char *at = sender->pending.data;
        do {
            assert(count < WORDS_MAX);
            words[count] = (struct slice){at, strcspn(at, " ;")};
            at += words[count++].len + 1;
        } while (at[-1] != ';');
        if (!dispatch_one(client, words, count))
            return;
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
        receiver->pending.len = 0;
        client_release(client);
        connect_client(process, role);
    }
}

/* One turn of the server's loop. */
static void take_turn(struct machine *machine)
{
    struct process *process = machine->process;
    struct replication *replication = replication_on(machine);
    process->woken = machine->disk.has_news = false;
    for (int role = 0; role < CLIENT_ROLES; role++) {
        run_pending(&process->clients[role]);
        replication_seal(replication);
        check_note_state(machine);
    }
    while (expiry_step(process->store) || reclaimer_run(process->store->reclaimer, 1000))
        continue;
    replication_seal(replication);
    check_note_state(machine);
    sync_clients_tick(&process->sync_clients);
    check_note_state(machine);
    network_serve_links(machine);
    persistence_tick(&process->persistence);
    if (persistence_step(&process->persistence))
        process->woken = true;
    persistence_tick(&process->persistence);
    check_note_state(machine);
    for (int role = 0; role < CLIENT_ROLES; role++)
        write_replies(process, role);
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
           process->hub->now_us >= process->persistence.recorder.wake_at_us ||
           process->hub->now_us >= sync_clients_wake_at_us(&process->sync_clients) ||
           (process->store->expiry_rule == EXPIRY_DELETE &&
            process->store->now_ms > expiry_next_deadline(process->store));
}

void sim_step(struct sim *sim, int64_t elapsed_us)
{
    sim->now_us += elapsed_us;
    EACH_MACHINE (sim, machine) {
        struct process *process = machine->process;
        if (machine->is_paused)
            continue;
        if (process != NULL) {
            set_time(machine);
            sim_disk_run_due_jobs(&machine->disk);
            size_t waiting = process->hub->waiting_count + process->hub->pause_mode;
            hub_run_timers(process->hub);
            process->woken |= waiting != process->hub->waiting_count + process->hub->pause_mode;
        }
        network_deliver(machine);
        if (process != NULL && is_due(machine))
            take_turn(machine);
    }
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
    set_time(machine);
    if (role == READER) {
        /* The checks read after every step, and must not wake the loop. */
        run_pending(sender);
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
        set_time(machine);
        machine->process->woken = true;
    }
}

/* Starting and stopping */

/* The real one comes with commands that need a whole server. */
static void cmd_select(struct call *call)
{
    unsigned database;
    if (call_database(call, 1, &database)) {
        call_select(call, database);
        reply_ok(call->reply);
    }
}

static const struct command select_rows[] = {{"select", cmd_select, 2, .flags = CMD_FAST}, {0}};
static const struct command_family select_commands = {&GROUP_CONNECTION, select_rows};

static void configure(struct machine *machine, const struct machine *primary)
{
    struct buffer text = {0};
    struct buffer error = {0};
    buffer_printf(&text, "databases %d\nport %d\n%s\n%s\n%s\n", LEDGER_DATABASE + 1,
                  FIRST_PORT + machine->index, machine->files, machine->sim->directives,
                  machine->lacks_its_flags ? "appendonly no" : "");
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
    struct persistence *persistence = &machine->process->persistence;
    struct buffer error = {0};
    enum load_status status = persistence_open(persistence, &error) ? LOAD_MORE : LOAD_FAILED;
    while (status == LOAD_MORE)
        status = persistence_load_step(persistence, &error);
    if (status == LOAD_FAILED)
        sim_violate(machine->sim, "node %d does not start: %s", machine->index, error.data);
    buffer_free(&error);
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
    process->store = store_create(process->config.databases, random_next(&sim->random));
    process->hub = hub_create(process->store, &process->config, &process->log);
    process->hub->host =
        (struct hub_host){.context = machine, .read_clock_ns = read_clock_ns, .set_time = set_time};
    struct sync_clients *clients = &process->sync_clients;
    sync_clients_init(clients, process->hub, &process->config, &process->log, read_clocks(machine),
                      random_next(&sim->random));
    clients->adopt_link = network_adopt_link;
    clients->adopt_link_context = machine;
    if (sim->frame_bytes > 0)
        clients->sync.replication.frame_bytes = sim->frame_bytes;
    persistence_init(&process->persistence, clients, &machine->disk.disk);
    command_table_add(&process->hub->commands, &persistence_commands, &process->persistence);
    commands_add_all(&process->hub->commands);
    command_table_add(&process->hub->commands, &select_commands, NULL);
    command_table_add(&process->hub->commands, &replication_commands, clients);
    command_table_add(&process->hub->commands, &replication_waiting_commands, clients);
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
    set_time(machine);
    return persistence_finish(&machine->process->persistence, 0);
}

void machine_crash(struct machine *machine)
{
    struct process *process = machine->process;
    machine_note(machine, "it ends");
    machine->last_id = replication_on(machine)->node_id;
    machine->is_paused = false;
    sim_disk_kill_process(&machine->disk);
    network_forget_machine(machine);
    for (int role = 0; role < CLIENT_ROLES; role++) {
        client_release(&process->clients[role].client);
        buffer_free(&process->clients[role].pending);
        buffer_free(&process->clients[role].received);
    }
    persistence_free(&process->persistence);
    sim_disk_revive(&machine->disk);
    sync_clients_free(&process->sync_clients);
    hub_destroy(process->hub);
    store_destroy(process->store);
    config_free(&process->config);
    free(process);
    machine->process = NULL;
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
    free(sim);
}
