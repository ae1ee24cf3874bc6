/* Takes a simulated cluster through its start, rest, one change, broken watches, and the death of
 * a third of its primaries. Prints a line of JSON for each, in simulated time. A `new` cluster
 * finds etcd empty, an `old` one finds its records as a power cut would leave them, and a `ready`
 * one finds records that need no change, which spares most of a run's time. */
#include "node/tests/scale/fleet.h"
#include "proto/memory.h"
#include "proto/number.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#define USAGE "usage: lapse-scale new|old|ready SHARDS [ETCD_CORES [SEED]], with 1 to 2000 shards"
#define PATIENCE_US (120 * US_PER_SECOND)
/* With 500 shards, each node probes once in this time. */
#define REST_US (8 * US_PER_SECOND)

enum {
    DEFAULT_ETCD_CORES = 4,
    COMMAND_SIZE = 64,
};

struct phase {
    struct fleet *fleet;
    const char *name;
    int64_t began_at_us;
    struct service_load load;
};

static struct phase begin(struct fleet *fleet, const char *name)
{
    return (struct phase){fleet, name, fleet->clock->now_us, fleet->service.load};
}

static double seconds_of(const struct phase *phase)
{
    return (double)(phase->fleet->clock->now_us - phase->began_at_us) / US_PER_SECOND;
}

/* Takes `figures`, which is optional. */
static void end(const struct phase *phase, json_t *figures)
{
    const struct service_load *load = &phase->fleet->service.load;
#define SPENT(field) #field, (json_int_t)(load->field - phase->load.field)
    json_t *line =
        json_pack("{ss sf sI sI sI sI sI sI sI sI}", "phase", phase->name, "seconds",
                  seconds_of(phase), SPENT(probes), SPENT(pages), SPENT(audits),
                  SPENT(transactions), SPENT(watches), SPENT(events), SPENT(bytes), SPENT(cpu_us));
#undef SPENT
    json_object_update_new(line, figures);
    json_dumpf(line, stdout, JSON_REAL_PRECISION(6));
    json_decref(line);
    putchar('\n');
    fflush(stdout);
}

static void step(const struct phase *phase)
{
    if (phase->fleet->clock->now_us - phase->began_at_us > PATIENCE_US) {
        end(phase, NULL);
        errx(1, "the phase %s does not end", phase->name);
    }
    fleet_step(phase->fleet);
}

/* Conditions */

static bool is_whole(const struct fleet_shard *shard)
{
    EACH_MACHINE (shard->sim, machine) {
        if (machine->process != NULL &&
            !membership_is_in_sync(machine->process->engine->membership))
            return false;
    }
    return fleet_primary(shard) != NULL;
}

static const struct etcd_value *stored_record(const struct fleet *fleet,
                                              const struct fleet_shard *shard)
{
    return etcd_get(&fleet->service.gateway.model, shard->key);
}

/* Until every node has the record that etcd had last of any shard, and so all before it. */
static void await_news(const struct phase *phase)
{
    const struct fleet_shard *last = phase->fleet->shards;
    int64_t revision = 0;
    EACH_SHARD(phase->fleet, shard)
    {
        int64_t own = stored_record(phase->fleet, shard)->revision;
        last = own > revision ? shard : last;
        revision = own > revision ? own : revision;
    }
    EACH_SHARD(phase->fleet, shard)
    {
        EACH_MACHINE (shard->sim, machine) {
            while (machine->process != NULL &&
                   machine->process->engine->membership->watched_revision < revision)
                step(phase);
            if (machine->process != NULL &&
                directory_find(&machine->process->engine->directory, slice_of(last->name))
                        ->revision < revision)
                errx(1, "a node of %s has missed a change of %s", shard->name, last->name);
        }
    }
}

static void await_whole_shards(const struct phase *phase)
{
    EACH_SHARD(phase->fleet, shard)
    {
        while (!is_whole(shard))
            step(phase);
    }
    await_news(phase);
}

static const char *await_reply(const struct phase *phase, struct fleet_shard *shard,
                               const char *command)
{
    while (fleet_primary(shard) == NULL)
        step(phase);
    struct machine *primary = fleet_primary(shard);
    const char *reply = fleet_call(phase->fleet, shard, primary, command);
    while (reply[0] == '\0') {
        step(phase);
        reply = fleet_call(phase->fleet, shard, primary, "");
    }
    if (reply[0] == '-')
        errx(1, "%s on %s: %s", command, shard->name, reply);
    return reply;
}

static void assign(const struct phase *phase, struct fleet_shard *shard, struct slot_range range)
{
    char command[COMMAND_SIZE];
    snprintf(command, sizeof command, "LAPSE.SLOTS ASSIGN %u %u", range.first, range.last);
    await_reply(phase, shard, command);
}

/* Counts up a key of that shard. */
static const char *increment_for(const struct fleet_shard *shard, char command[COMMAND_SIZE])
{
    struct slot_range range = shard->slots;
    for (unsigned number = 0;; number++) {
        snprintf(command, COMMAND_SIZE, "INCR %u", number);
        unsigned slot = slot_of_key(slice_of(command + strlen("INCR ")));
        if (slot >= range.first && slot <= range.last)
            return command;
    }
}

/* Phases */

static void start_cold(struct fleet *fleet)
{
    struct phase phase = begin(fleet, "start");
    EACH_SHARD(fleet, shard)
    {
        while (fleet_primary(shard) == NULL)
            step(&phase);
    }
    double worst_s = seconds_of(&phase);
    await_whole_shards(&phase);
    end(&phase, json_pack("{sf}", "worst", worst_s));
}

/* One shard after the other, as lapse-ctl does. */
static void assign_slots(struct fleet *fleet)
{
    struct phase phase = begin(fleet, "assign");
    EACH_SHARD(fleet, shard)
    assign(&phase, shard, shard->slots);
    await_news(&phase);
    end(&phase, NULL);
}

static void rest(struct fleet *fleet, const char *name)
{
    struct phase phase = begin(fleet, name);
    while (fleet->clock->now_us < phase.began_at_us + REST_US)
        step(&phase);
    end(&phase, NULL);
}

static void change_one_record(struct fleet *fleet)
{
    struct phase phase = begin(fleet, "change");
    assign(&phase, fleet->shards, (struct slot_range){SLOT_COUNT - 1, SLOT_COUNT - 1});
    await_news(&phase);
    end(&phase, NULL);
}

/* A change follows the break, and has to reach all. */
static void break_watches(struct fleet *fleet)
{
    struct phase phase = begin(fleet, "break");
    service_break_watches(&fleet->service, 0);
    struct machine *primary = fleet_primary(fleet->shards);
    int64_t revision = stored_record(fleet, fleet->shards)->revision;
    fleet_call(fleet, fleet->shards, primary, "");
    membership_rewrite(primary->process->engine->membership);
    while (stored_record(fleet, fleet->shards)->revision == revision)
        step(&phase);
    await_news(&phase);
    while (!service_is_idle(&fleet->service))
        step(&phase);
    end(&phase, NULL);
}

static uint64_t sum_of_epochs(const struct fleet *fleet)
{
    uint64_t sum = 0;
    EACH_SHARD(fleet, shard)
    {
        const struct directory *directory =
            &fleet_primary(fleet->shards)->process->engine->directory;
        sum += directory_find(directory, slice_of(shard->name))->record.epoch;
    }
    return sum;
}

/* A shard serves again once it has acknowledged a write, which also shows the one before. */
static bool serves_again(struct fleet *fleet, struct fleet_shard *shard, struct machine **asked)
{
    char command[COMMAND_SIZE] = "";
    if (*asked == NULL && (*asked = fleet_primary(shard)) != NULL)
        increment_for(shard, command);
    const char *reply = *asked != NULL ? fleet_call(fleet, shard, *asked, command) : "";
    if (reply[0] != '\0' && strcmp(reply, ":2\r\n") != 0)
        errx(1, "after its failover, %s counts on with %s", shard->name, reply);
    return reply[0] != '\0';
}

static void kill_a_third(struct fleet *fleet)
{
    size_t count = (fleet->shard_count + 2) / 3;
    struct victim {
        struct machine *asked;
        bool serves;
    } *victims = memory_zeroed(count, sizeof *victims);
    struct phase phase = begin(fleet, "writes");
    char command[COMMAND_SIZE];
    for (size_t i = 0; i < count; i++)
        await_reply(&phase, &fleet->shards[3 * i], increment_for(&fleet->shards[3 * i], command));
    uint64_t epochs = sum_of_epochs(fleet);

    phase = begin(fleet, "failover");
    for (size_t i = 0; i < count; i++)
        fleet_kill(fleet, &fleet->shards[3 * i], fleet_primary(&fleet->shards[3 * i]));
    double median_s = 0;
    for (size_t serving_count = 0; serving_count < count;) {
        step(&phase);
        for (size_t i = 0; i < count; i++) {
            if (victims[i].serves || !serves_again(fleet, &fleet->shards[3 * i], &victims[i].asked))
                continue;
            victims[i].serves = true;
            median_s = serving_count++ == count / 2 ? seconds_of(&phase) : median_s;
        }
    }
    double worst_s = seconds_of(&phase);
    await_news(&phase);
    double known_s = seconds_of(&phase);
    await_whole_shards(&phase);
    end(&phase, json_pack("{sf sf sf sI sI}", "median", median_s, "worst", worst_s, "known",
                          known_s, "killed", (json_int_t)count, "failovers",
                          (json_int_t)(sum_of_epochs(fleet) - epochs)));
    free(victims);
}

static uint64_t argument(int argc, char **argv, int index, uint64_t fallback, uint64_t highest)
{
    uint64_t number = fallback;
    if ((index < argc && !number_parse_unsigned(slice_of(argv[index]), &number)) || number < 1 ||
        number > highest)
        errx(2, USAGE);
    return number;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 5)
        errx(2, USAGE);
    bool is_new = strcmp(argv[1], "new") == 0;
    bool is_ready = strcmp(argv[1], "ready") == 0;
    if (!is_new && !is_ready && strcmp(argv[1], "old") != 0)
        errx(2, USAGE);
    struct fleet *fleet =
        fleet_create(argument(argc, argv, 4, 1, UINT64_MAX), argument(argc, argv, 2, 0, 2000),
                     (int)argument(argc, argv, 3, DEFAULT_ETCD_CORES, 1024));
    if (!is_new)
        fleet_leave_records(fleet, is_ready);
    start_cold(fleet);
    if (is_new)
        assign_slots(fleet);
    rest(fleet, "calm");
    rest(fleet, "rest");
    change_one_record(fleet);
    break_watches(fleet);
    kill_a_third(fleet);
    fleet_destroy(fleet);
    return 0;
}
