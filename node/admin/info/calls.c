/* The sections with a line for each command or error. */
#include "node/admin/info/sections.h"
#include "node/clients/diagnostics/latency.h"

#include <inttypes.h>
#include <sys/param.h>

static void write_commands(void *context, struct buffer *text)
{
    const struct command_table *table = &((const struct admin *)context)->engine->commands;
    for (size_t i = 0; i < table->count; i++) {
        const struct command_stats *stats = &table->commands[i].stats;
        if (stats->calls + stats->rejected == 0)
            continue;
        buffer_printf(text,
                      "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64
                      ",usec_per_call=%.2f,rejected_calls=%" PRIu64 ",failed_calls=%" PRIu64 "\r\n",
                      table->commands[i].full_name, stats->calls, stats->nanoseconds / 1000,
                      (double)stats->nanoseconds / 1000 / (double)MAX(stats->calls, 1),
                      stats->rejected, stats->failed);
    }
}

static void write_errors(void *context, struct buffer *text)
{
    const struct buffer *errors = &((const struct admin *)context)->engine->clients.error_counts;
    for (size_t i = 0; i < BUFFER_COUNT(errors, struct error_count); i++) {
        struct error_count error = BUFFER_ITEMS(errors, struct error_count)[i];
        /* A script chooses its own codes. */
        for (char *mark = error.code; (mark = strpbrk(mark, "#:")) != NULL;)
            *mark = '_';
        buffer_printf(text, "errorstat_%s:count=%" PRIu64 "\r\n", error.code, error.count);
    }
}

static void write_latencies(void *context, struct buffer *text)
{
    const struct engine *engine = ((const struct admin *)context)->engine;
    const struct percentiles *wanted = &engine->config->latency_tracking_info_percentiles;
    if (!engine->config->latency_tracking || wanted->count == 0)
        return;
    for (size_t id = 0; id < engine->commands.count; id++) {
        const struct durations *durations = engine->latency->durations[id];
        if (durations == NULL)
            continue;
        buffer_printf(text, "latency_percentiles_usec_%s", engine->commands.commands[id].full_name);
        for (size_t i = 0; i < wanted->count; i++)
            buffer_printf(text, "%cp%.10g=%.3f", i == 0 ? ':' : ',', wanted->items[i],
                          (double)durations_percentile_ns(durations, wanted->items[i]) / 1000);
        buffer_append(text, SLICE("\r\n"));
    }
}

void info_add_calls(struct admin *admin)
{
    admin_add_info(admin, "commandstats", write_commands, admin);
    admin_add_info(admin, "errorstats", write_errors, admin);
    admin_add_info(admin, "latencystats", write_latencies, admin);
}
