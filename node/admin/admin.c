#include "node/admin/info.h"
#include "node/admin/internal.h"
#include "node/admin/memory_report.h"
#include "node/admin/random_hex.h"
#include "proto/memory.h"

enum {
    TICKS_PER_MEMORY_REPORT = 10
};

static struct rate_sample take_sample(const struct hub *hub)
{
    return (struct rate_sample){hub->now_us, hub->stats.commands, hub->stats.input_bytes,
                                hub->stats.output_bytes};
}

static void restart_rates(struct admin *admin)
{
    for (size_t i = 0; i < RATE_SAMPLES; i++)
        admin->samples[i] = take_sample(admin->hub);
}

struct admin *admin_create(struct hub *hub, struct config *config, struct admin_host host)
{
    const struct command_family *families[] = {
        &connection_commands, &client_commands,     &command_commands,     &config_commands,
        &info_commands,       &acl_commands,        &diagnostic_commands,  &memory_commands,
        &server_commands,     &standalone_commands, &redirection_commands,
    };
    struct admin *admin = memory_allocate(sizeof *admin);
    *admin =
        (struct admin){.hub = hub, .config = config, .host = host, .started_at_us = hub->now_us};
    random_hex(&admin->run_id, 2 * (size_t)RUN_ID_BYTES);
    restart_rates(admin);
    info_add_own_sections(admin);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        command_table_add(&hub->commands, families[i], admin);
    return admin;
}

void admin_destroy(struct admin *admin)
{
    buffer_free(&admin->run_id);
    buffer_free(&admin->info_sources);
    buffer_free(&admin->memory_sources);
    buffer_free(&admin->reset_listeners);
    free(admin);
}

void admin_tick(struct admin *admin)
{
    admin->samples[admin->tick_count % RATE_SAMPLES] = take_sample(admin->hub);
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

void admin_add_reset(struct admin *admin, reset_fn *reset, void *context)
{
    *BUFFER_PUSH(&admin->reset_listeners, struct reset_listener) =
        (struct reset_listener){reset, context};
}

void admin_reset_stats(struct admin *admin)
{
    hub_reset_stats(admin->hub);
    restart_rates(admin);
    admin->peak_bytes = 0;
    const struct reset_listener *listeners =
        BUFFER_ITEMS(&admin->reset_listeners, struct reset_listener);
    for (size_t i = 0; i < BUFFER_COUNT(&admin->reset_listeners, struct reset_listener); i++)
        listeners[i].reset(listeners[i].context);
}

int64_t admin_time_us(const struct admin *admin)
{
    const struct admin_host *host = &admin->host;
    return host->date_us != NULL ? host->date_us(host->context) : admin->hub->wall_us;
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
