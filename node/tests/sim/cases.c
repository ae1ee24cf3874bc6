#include "node/tests/sim/cases.h"

#include "node/admin/replication/replication.h"

#include <stdio.h>
#include <stdlib.h>

struct sim *case_create(int machine_count, const char *directives)
{
    struct sim *sim = sim_create(1, machine_count, directives);
    EACH_MACHINE (sim, machine)
        machine_start(machine, machine->index > 0 ? &sim->machines[0] : NULL);
    sim_converge(sim);
    assert_string_equal(sim->violation, "");
    return sim;
}

struct sim *cluster_with_files(int machine_count, const char *files, const char *directives)
{
    struct sim *sim = sim_create(1, machine_count, directives);
    EACH_MACHINE (sim, machine) {
        machine->files = files;
        machine->follows = machine->index > 0 ? &sim->machines[0] : NULL;
        operator_start(machine);
    }
    machine_write(&sim->machines[0], 20);
    sim_converge(sim);
    assert_string_equal(sim->violation, "");
    return sim;
}

void machine_write(struct machine *machine, int batch_count)
{
    for (int i = 0; i < batch_count; i++) {
        workload_write(machine);
        sim_run_for(machine->sim, 3);
    }
}

void case_destroy(struct sim *sim)
{
    assert_string_equal(sim->violation, "");
    sim_destroy(sim);
}

void machine_configure(struct machine *machine, const char *name, const char *value)
{
    struct buffer error = {0};
    struct slice words[] = {slice_of(name), slice_of(value)};
    assert_true(config_set(&machine->process->config, words, 2, true, &error));
    machine->process->woken = true;
}

void machine_fill(struct machine *machine, int key_count)
{
    struct buffer commands = {0};
    for (int i = 0; i < key_count; i++)
        buffer_printf(&commands, "%sSET filler%d %0100d", i > 0 ? ";" : "", i, i);
    assert_starts_with(machine_call(machine, OPERATOR, "%s", commands.data), OK);
    buffer_free(&commands);
}

void machine_token(struct machine *machine, char token[POSITION_TOKEN_SIZE])
{
    assert_int_equal(sscanf(machine_call(machine, OPERATOR, "LAPSE.POSITION"), "$33 %33s", token),
                     1);
}

void cluster_settle_on(struct machine *primary)
{
    primary->sim->primary = primary->index;
    EACH_MACHINE (primary->sim, machine) {
        if (machine != primary && machine->process != NULL)
            machine_follow(machine, primary);
    }
    sim_converge(primary->sim);
    assert_string_equal(primary->sim->violation, "");
}

int64_t machine_info(const struct machine *machine, const char *field)
{
    struct buffer text = {0};
    struct buffer wanted = {0};
    replication_info(machine->process->engine, &text);
    replication_info_stats(machine->process->engine, &text);
    buffer_printf(&wanted, "\n%s:", field);
    const char *found = strstr(text.data, wanted.data);
    int64_t value = found != NULL ? strtoll(found + wanted.len, NULL, 10) : INT64_MIN;
    buffer_free(&text);
    buffer_free(&wanted);
    assert_true(value != INT64_MIN);
    return value;
}

int64_t integer_of(const char *reply)
{
    assert_starts_with(reply, ":");
    return strtoll(reply + 1, NULL, 10);
}

void assert_starts_with_at(const char *text, const char *prefix, const char *file, int line)
{
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        _assert_string_equal(text, prefix, file, line);
}
