#include "node/admin/admin.h"

#include "node/admin/cluster/commands.h"
#include "node/admin/common/internal.h"
#include "node/admin/common/random_hex.h"
#include "node/admin/connections/links.h"
#include "node/admin/discovery/discovery.h"
#include "node/admin/info/eviction.h"
#include "node/admin/info/memory_report.h"
#include "node/admin/info/rates.h"
#include "node/admin/info/scripting.h"
#include "node/admin/info/sections.h"
#include "node/admin/moves/commands.h"
#include "node/admin/operations/persistence.h"
#include "node/admin/replication/replication.h"
#include "proto/memory.h"

enum {
    TICK_US = 100 * 1000,
    TICKS_PER_MEMORY_REPORT = 10
};

struct admin *admin_create(struct engine *engine)
{
    const struct command_family *families[] = {
        &connection_commands, &client_commands,    &command_commands,    &config_commands,
        &info_commands,       &acl_commands,       &diagnostic_commands, &log_commands,
        &hotkeys_commands,    &debug_commands,     &memory_commands,     &server_commands,
        &restore_commands,    &discovery_commands, &standalone_commands, &redirection_commands,
    };
    struct admin *admin = memory_allocate(sizeof *admin);
    *admin = (struct admin){
        .engine = engine, .config = engine->config, .started_at_us = engine->state.now_us};
    random_hex(&admin->run_id, 2 * (size_t)RUN_ID_BYTES);
    rates_restart(admin);
    info_add_own_sections(admin);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        command_table_add(&engine->commands, families[i], admin);
    command_table_add(&engine->commands, &slots_commands, NULL);
    admin_watch_links(admin);
    scripting_add_to_admin(engine->scripting, admin);
    replication_add_to_admin(engine, admin);
    persistence_add_to_admin(engine, admin);
    memory_add_to_admin(engine, admin);
    admin->cluster_commands = cluster_commands_create(engine);
    return admin;
}

void admin_destroy(struct admin *admin)
{
    cluster_commands_destroy(admin->cluster_commands);
    buffer_free(&admin->run_id);
    buffer_free(&admin->info_sources);
    buffer_free(&admin->memory_sources);
    buffer_free(&admin->announced_primaries);
    free(admin);
}

void admin_tick(struct admin *admin)
{
    const struct node_state *state = &admin->engine->state;
    discovery_announce(admin);
    if (state->now_us < admin->next_tick_us || state->busy != NULL)
        return;
    admin->next_tick_us = state->now_us + TICK_US;
    admin->samples[admin->tick_count % RATE_SAMPLES] = rates_sample(admin->engine);
    /* A whole report visits every client. */
    if (admin->tick_count++ % TICKS_PER_MEMORY_REPORT == 0)
        memory_report_make(admin);
    else
        memory_report_note_peak(admin);
}
