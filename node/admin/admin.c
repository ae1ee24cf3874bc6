#include "node/admin/client_links.h"
#include "node/admin/info.h"
#include "node/admin/internal.h"
#include "node/admin/memory_report.h"
#include "node/admin/memory_wiring.h"
#include "node/admin/persistence.h"
#include "node/admin/random_hex.h"
#include "node/admin/replication.h"
#include "node/admin/scripting_info.h"
#include "node/engine/lifecycle.h"
#include "proto/memory.h"

enum {
    TICK_US = 100 * 1000,
    TICKS_PER_MEMORY_REPORT = 10
};

static struct rate_sample take_sample(const struct engine *engine)
{
    return (struct rate_sample){engine->state.now_us, engine->clients.stats.commands,
                                engine->clients.stats.input_bytes,
                                engine->clients.stats.output_bytes};
}

static void restart_rates(struct admin *admin)
{
    for (size_t i = 0; i < RATE_SAMPLES; i++)
        admin->samples[i] = take_sample(admin->engine);
}

struct admin *admin_create(struct engine *engine)
{
    const struct command_family *families[] = {
        &connection_commands, &client_commands,     &command_commands,     &config_commands,
        &info_commands,       &acl_commands,        &diagnostic_commands,  &memory_commands,
        &server_commands,     &standalone_commands, &redirection_commands,
    };
    struct admin *admin = memory_allocate(sizeof *admin);
    *admin = (struct admin){
        .engine = engine, .config = engine->config, .started_at_us = engine->state.now_us};
    random_hex(&admin->run_id, 2 * (size_t)RUN_ID_BYTES);
    restart_rates(admin);
    info_add_own_sections(admin);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        command_table_add(&engine->commands, families[i], admin);
    admin_watch_links(admin);
    scripting_add_to_admin(engine->scripting, admin);
    replication_add_to_admin(engine, admin);
    persistence_add_to_admin(engine, admin);
    memory_add_to_admin(engine, admin);
    return admin;
}

void admin_destroy(struct admin *admin)
{
    buffer_free(&admin->run_id);
    buffer_free(&admin->info_sources);
    buffer_free(&admin->memory_sources);
    free(admin);
}

void admin_tick(struct admin *admin)
{
    const struct node_state *state = &admin->engine->state;
    if (state->now_us < admin->next_tick_us || state->busy != NULL)
        return;
    admin->next_tick_us = state->now_us + TICK_US;
    admin->samples[admin->tick_count % RATE_SAMPLES] = take_sample(admin->engine);
    /* A whole report visits every client. */
    if (admin->tick_count++ % TICKS_PER_MEMORY_REPORT == 0)
        memory_report_make(admin);
    else
        memory_report_note_peak(admin);
}

void admin_add_memory(struct admin *admin, const char *field, memory_fn *measure, void *context)
{
    *BUFFER_PUSH(&admin->memory_sources, struct memory_source) =
        (struct memory_source){field, measure, context};
}

void admin_reset_stats(struct admin *admin)
{
    engine_reset_stats(admin->engine);
    restart_rates(admin);
    admin->peak_bytes = 0;
    persistence_reset_stats(&admin->engine->persistence);
}

void reply_outcome(struct reply *reply, bool succeeded, struct buffer *error)
{
    if (succeeded)
        reply_ok(reply);
    else
        reply_errorf(reply, "ERR %.*s", SLICE_FORMAT(buffer_slice(error)));
    buffer_free(error);
}

void reply_report(struct reply *reply, struct buffer *text)
{
    reply_verbatim(reply, buffer_slice(text));
    buffer_free(text);
}

void reply_flags(struct reply *reply, const struct named_flag *flags, size_t count,
                 void (*reply_name)(struct reply *reply, const char *name))
{
    size_t set_count = 0;
    for (size_t i = 0; i < count; i++)
        set_count += flags[i].is_set;
    reply_set(reply, set_count);
    for (size_t i = 0; i < count; i++) {
        if (flags[i].is_set)
            reply_name(reply, flags[i].name);
    }
}
