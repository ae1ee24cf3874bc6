#include "node/admin/replication/replication.h"

static void write_section(void *engine, struct buffer *text)
{
    replication_info(engine, text);
}

static void write_stats(void *engine, struct buffer *text)
{
    replication_info_stats(engine, text);
}

static size_t measure_backlog(void *engine)
{
    return replication_backlog_bytes(engine);
}

static size_t measure_links(void *engine)
{
    return replication_links_bytes(engine);
}

void replication_add_to_admin(struct engine *engine, struct admin *admin)
{
    /* First, since LAPSE.SYNC shares PSYNC's right. */
    command_table_add(&engine->commands, &psync_commands, NULL);
    command_table_add(&engine->commands, &replication_commands, NULL);
    command_table_add(&engine->commands, &replication_waiting_commands, NULL);
    command_table_add(&engine->commands, &coordination_commands, NULL);
    admin_add_info(admin, "replication", write_section, engine);
    admin_add_info(admin, "coordination", coordination_info, engine);
    admin_add_info(admin, "stats", write_stats, engine);
    admin_add_memory(admin, "mem_replication_backlog", measure_backlog, engine);
    admin_add_memory(admin, "mem_clients_slaves", measure_links, engine);
}
