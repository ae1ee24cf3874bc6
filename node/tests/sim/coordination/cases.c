#include "node/tests/sim/coordination/cases.h"

#include "node/admin/replication/replication.h"

struct shard *settled_shard(int machine_count, const char *files, const char *directives)
{
    struct shard *shard = shard_create(1, machine_count, FAILOVER_MS, directives);
    EACH_MACHINE (shard->sim, machine)
        machine->files = files;
    machine_start(&shard->sim->machines[0], NULL);
    shard_run_for(shard, 100);
    shard_heal(shard);
    assert_string_equal(shard->sim->violation, "");
    return shard;
}

void end_shard(struct shard *shard)
{
    assert_string_equal(shard->sim->violation, "");
    shard_destroy(shard);
}

const char *shard_call(struct shard *shard, struct machine *machine, const char *commands)
{
    buffer_printf(&machine->process->clients[OPERATOR].pending, "%s;", commands);
    for (int steps = 0; !machine_has_answered(machine, OPERATOR); steps++) {
        assert_string_equal(shard->sim->violation, "");
        assert_true(steps < 10000);
        shard_run_for(shard, 1);
    }
    return machine_poll(machine, OPERATOR);
}

bool shows(struct machine *machine, const char *text)
{
    struct buffer info = {0};
    coordination_info(machine->process->engine, &info);
    bool has_text = memmem(info.data, info.len, text, strlen(text)) != NULL;
    buffer_free(&info);
    return has_text;
}
