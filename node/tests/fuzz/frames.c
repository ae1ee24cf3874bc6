/* Frames that arrive on a link of a simulated pair of nodes. The first byte chooses the link. */
#include "node/tests/fuzz/fuzz.h"
#include "node/tests/sim/sim.h"

static const enum link_state STATES[] = {LINK_GREETING, LINK_FOLLOWING, LINK_PROBING, LINK_FEEDING,
                                         LINK_ANSWERING};

static void feed(struct machine *machine, enum link_state state, struct slice frames)
{
    struct link *link;
    TAILQ_FOREACH (link, &replication_on(machine)->links, in_replication) {
        if (link->state != state)
            continue;
        if (state == LINK_GREETING)
            buffer_append(&link->input, SLICE("+OK\r\n"));
        buffer_append(&link->input, frames);
        link_receive(link);
        machine->process->woken = true;
        return;
    }
}

static void accept_and_drop(void *machine, struct client *client, struct link *link)
{
    (void)machine, (void)client;
    link_drop(link, "it has no socket");
}

static void say_hello(struct machine *machine, struct slice frame)
{
    struct process *process = machine->process;
    process->engine->host.adopt_link = accept_and_drop;
    dispatch_one(process->engine, &process->clients[OPERATOR].client,
                 (struct slice[]){SLICE("LAPSE.SYNC"), SLICE("STREAM"), frame}, 3);
    process->engine->host.adopt_link = network_adopt_link;
}

int fuzz_frames(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    enum link_state state = STATES[data[0] % COUNT_OF(STATES)];
    struct buffer frames = frames_resealed((struct slice){(const char *)data + 1, size - 1});
    struct sim *sim = sim_create(1, 2, "proto-max-bulk-len 1mb");
    machine_start(&sim->machines[0], NULL);
    machine_start(&sim->machines[1], &sim->machines[0]);
    sim_run_for(sim, state == LINK_GREETING ? 0 : 8);

    EACH_MACHINE (sim, machine) {
        feed(machine, state, buffer_slice(&frames));
        say_hello(machine, buffer_slice(&frames));
        use_every_key(machine->process->engine);
    }
    for (int i = 0; i < 3; i++)
        sim_step(sim, 200 * US_PER_MS);
    sim_destroy(sim);
    buffer_free(&frames);
    return 0;
}
