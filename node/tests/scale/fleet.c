#include "node/tests/scale/fleet.h"

#include "proto/memory.h"

#include <err.h>
#include <stdio.h>
#include <sys/param.h>

#define PREFIX "lapse/"
#define HOST_FORMAT "10.%zu.%zu.%d"
#define HOST(number, index) (number) / 256, (number) % 256, (index) + 1

static struct coordinator connect_process(void *context, struct machine *machine)
{
    struct fleet_node *node = &((struct fleet_shard *)context)->nodes[machine->index];
    struct buffer error = {0};
    node->client = etcd_client_create(&node->loop, &machine->process->config);
    if (!etcd_client_open(node->client, &error))
        errx(1, "%s", error.data);
    return etcd_client_coordinator(node->client);
}

/* In the place of a delivery, which is just before a machine's turn. */
static void note_turn(void *context, struct machine *machine)
{
    struct fleet_shard *shard = context;
    const struct process *process = machine->process;
    shard->has_acted |= process->woken || process->engine->state.now_us >= process->wake_at_us;
}

static void note_wake(void *context)
{
    struct fleet_shard *shard = context;
    int64_t sleep_us = US_PER_SECOND;
    EACH_MACHINE (shard->sim, machine) {
        const struct process *process = machine->process;
        if (process != NULL)
            sleep_us = MIN(sleep_us, process->wake_at_us - process->engine->state.now_us);
    }
    shard->wake_at_us = shard->sim->now_us + sleep_us;
    if (shard->sim->violation[0] != '\0')
        errx(1, "shard %s: %s", shard->name, shard->sim->violation);
}

static void start_shard(struct fleet *fleet, struct fleet_shard *shard)
{
    size_t number = (size_t)(shard - fleet->shards) % SLOT_COUNT;
    snprintf(shard->name, sizeof shard->name, "s%zu", number);
    snprintf(shard->key, sizeof shard->key, PREFIX SHARD_KEY_PREFIX "s%zu", number);
    shard->slots =
        (struct slot_range){(unsigned)(number * (SLOT_COUNT - 1) / fleet->shard_count),
                            (unsigned)((number + 1) * (SLOT_COUNT - 1) / fleet->shard_count - 1)};
    shard->sim = sim_create(random_next(&fleet->clock->random), COPIES,
                            "coordinator " SERVICE_URLS "\ncluster-enabled yes");
    shard->sim->coordinator = (struct sim_coordinator){shard, connect_process, note_turn};
    shard->sim->check = note_wake;
    shard->sim->check_context = shard;
    EACH_MACHINE (shard->sim, machine) {
        snprintf(machine->directives, sizeof machine->directives,
                 "shard %s\nreplica-announce-ip " HOST_FORMAT, shard->name,
                 HOST(number, machine->index));
        machine_start(machine, NULL);
    }
}

struct fleet *fleet_create(uint64_t seed, size_t shard_count, int etcd_cores)
{
    struct fleet *fleet = memory_allocate(sizeof *fleet);
    *fleet = (struct fleet){.clock = sim_create(seed, 0, ""),
                            .shards = memory_zeroed(shard_count, sizeof *fleet->shards),
                            .shard_count = shard_count};
    loop_set_time(0);
    service_init(&fleet->service, fleet->clock, etcd_cores);
    EACH_SHARD(fleet, shard)
    start_shard(fleet, shard);
    return fleet;
}

static void leave_record(struct fleet *fleet, const struct fleet_shard *shard, uint64_t cluster_id,
                         bool is_current)
{
    struct model_gateway *gateway = &fleet->service.gateway;
    struct shard_record record = {cluster_id, .epoch = 1};
    struct buffer key = {0};
    struct buffer json = {0};
    for (int i = 0; i < COPIES; i++) {
        struct shard_member *member = BUFFER_PUSH(&record.members, struct shard_member);
        uint64_t id = is_current ? shard->sim->machines[i].process->engine->sync.replication.node_id
                                 : random_next(&fleet->clock->random);
        *member = (struct shard_member){.id = id, .is_in_sync = true};
        snprintf(member->name, sizeof member->name, HOST_FORMAT ":%d",
                 HOST((size_t)(shard - fleet->shards), i), FIRST_PORT + i);
        buffer_printf(&key, PREFIX REPORT_KEY_PREFIX "%s/%s", shard->name, member->name);
        report_encode(&(struct member_report){.id = member->id}, &json);
        gateway_put(gateway, key.data, buffer_slice(&json));
        key.len = json.len = 0;
    }
    slot_set_add_range(&record.slots, shard->slots);
    record_encode(&record, &json);
    gateway_put(gateway, shard->key, buffer_slice(&json));
    record_free(&record);
    buffer_free(&key);
    buffer_free(&json);
}

void fleet_leave_records(struct fleet *fleet, bool are_current)
{
    gateway_put(&fleet->service.gateway, PREFIX CLUSTER_KEY, SLICE("0123456789abcdef"));
    EACH_SHARD(fleet, shard)
    leave_record(fleet, shard, 0x0123456789abcdef, are_current);
}

/* A shard is stepped only when it has something to do, so its clock may be behind. */
static void catch_up(const struct fleet *fleet, struct fleet_shard *shard)
{
    shard->has_acted = false;
    sim_step(shard->sim, fleet->clock->now_us - shard->sim->now_us);
}

static uint64_t digest_of_reports(const struct membership *membership)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&membership->reports, struct known_report); i++)
        sum += (uint64_t)BUFFER_ITEMS(&membership->reports, struct known_report)[i].revision;
    return sum;
}

/* Most news is of one other shard's record, about which an idle node does nothing. That is left to
 * its next turn, which saves most of a run's time. Returns whether a turn is due. */
static bool deliver(const struct fleet *fleet, struct fleet_shard *shard, int index)
{
    struct process *process = shard->sim->machines[index].process;
    const struct directory *directory = &process->engine->directory;
    const struct membership *membership = process->engine->membership;
    uint64_t change_count = directory->change_count;
    int64_t key_revision = membership->cluster_key_revision;
    shard->sim->now_us = fleet->clock->now_us;
    uint64_t reports = digest_of_reports(membership);
    etcd_client_deliver(shard->nodes[index].client);
    bool is_of_one_other = directory->change_count == change_count + 1 &&
                           !LIST_EMPTY(&directory->by_change) &&
                           strcmp(LIST_FIRST(&directory->by_change)->name, shard->name) != 0;
    bool has_outcome = membership->answered_at_us == process->engine->state.now_us;
    process->woken |= !is_of_one_other || has_outcome || digest_of_reports(membership) != reports ||
                      membership->cluster_key_revision != key_revision ||
                      !membership_has_joined(membership);
    return process->woken;
}

void fleet_step(struct fleet *fleet)
{
    fleet->clock->now_us += STEP_US;
    loop_set_time(fleet->clock->now_us);
    service_step(&fleet->service, STEP_US);
    EACH_SHARD(fleet, shard)
    {
        bool is_due = shard->has_acted || shard->wake_at_us <= fleet->clock->now_us;
        for (int i = 0; i < COPIES; i++) {
            struct fleet_node *node = &shard->nodes[i];
            loop_run_due_timers(&node->loop);
            if (node->client != NULL && etcd_client_has_notices(node->client))
                is_due |= deliver(fleet, shard, i);
        }
        if (is_due)
            catch_up(fleet, shard);
    }
}

static void end_process(struct fleet_shard *shard, struct machine *machine)
{
    struct fleet_node *node = &shard->nodes[machine->index];
    etcd_client_destroy(node->client);
    node->client = NULL;
    buffer_free(&node->loop.timers);
    machine_crash(machine);
}

void fleet_kill(struct fleet *fleet, struct fleet_shard *shard, struct machine *machine)
{
    catch_up(fleet, shard);
    end_process(shard, machine);
    network_lose_goodbyes(machine);
}

const char *fleet_call(struct fleet *fleet, struct fleet_shard *shard, struct machine *machine,
                       const char *commands)
{
    catch_up(fleet, shard);
    shard->has_acted = true;
    return machine_call(machine, WRITER, "%s", commands);
}

struct machine *fleet_primary(const struct fleet_shard *shard)
{
    EACH_MACHINE (shard->sim, machine) {
        if (machine->process != NULL && membership_is_serving(machine->process->engine->membership))
            return machine;
    }
    return NULL;
}

void fleet_destroy(struct fleet *fleet)
{
    EACH_SHARD(fleet, shard)
    {
        EACH_MACHINE (shard->sim, machine) {
            if (machine->process != NULL)
                end_process(shard, machine);
        }
        sim_destroy(shard->sim);
    }
    service_free(&fleet->service);
    sim_destroy(fleet->clock);
    free(fleet->shards);
    free(fleet);
}
