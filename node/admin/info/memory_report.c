#include "node/admin/info/memory_report.h"

#include "node/admin/common/info_text.h"
#include "node/admin/common/internal.h"
#include "node/config/machine_memory.h"
#include "node/config/text_file.h"
#include "node/store/keyspace/usage.h"
#include "proto/number.h"

#include <unistd.h>

size_t memory_report_source_bytes(const struct admin *admin, const char *field)
{
    const struct memory_source *sources =
        BUFFER_ITEMS(&admin->memory_sources, struct memory_source);
    for (size_t i = 0; i < BUFFER_COUNT(&admin->memory_sources, struct memory_source); i++) {
        if (strcmp(sources[i].field, field) == 0)
            return sources[i].measure(sources[i].context);
    }
    return 0;
}

static size_t measure_sources(const struct admin *admin, struct buffer *text)
{
    const struct memory_source *sources =
        BUFFER_ITEMS(&admin->memory_sources, struct memory_source);
    size_t total = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&admin->memory_sources, struct memory_source); i++) {
        size_t bytes = sources[i].measure(sources[i].context);
        if (text != NULL)
            info_count(text, sources[i].field, bytes);
        total += bytes;
    }
    return total;
}

void memory_report_note_peak(struct admin *admin)
{
    size_t used = heap_used_bytes(admin->engine->store->heap) + admin->overhead_bytes;
    if (used > admin->peak_bytes)
        admin->peak_bytes = used;
}

struct memory_report memory_report_make(struct admin *admin)
{
    const struct engine *engine = admin->engine;
    struct memory_report report = {
        .data = heap_used_bytes(engine->store->heap),
        .startup = sizeof *engine + sizeof(struct usage) +
                   engine->store->database_count * sizeof(struct database),
        .history = ghosts_memory_bytes(&engine->store->usage->ghosts),
        .clients = heap_used_bytes(engine->clients.heap),
    };
    const struct client *client;
    /* Names that clients share are in the engine's heap, once. */
    TAILQ_FOREACH (client, &engine->clients.all, in_all)
        report.clients += client_memory_bytes(client) - client->interest_name_bytes;
    admin->overhead_bytes =
        report.startup + report.history + report.clients + measure_sources(admin, NULL);
    memory_report_note_peak(admin);
    report.used = report.data + admin->overhead_bytes;
    report.peak = admin->peak_bytes;
    return report;
}

size_t memory_report_resident_bytes(void)
{
    struct buffer line = {0};
    struct text_words words = {0};
    uint64_t pages = 0;
    if (text_file_read("/proc/self/statm", &line) && text_split(&words, buffer_slice(&line)) &&
        words.count > 1)
        number_parse_unsigned(words.items[1], &pages);
    text_words_free(&words);
    buffer_free(&line);
    return pages * (size_t)getpagesize();
}

static void write_percentage(struct buffer *text, const char *name, size_t part, size_t whole)
{
    buffer_printf(text, "%s:%.2f%%\r\n", name, 100 * memory_report_ratio(part, whole));
}

static void add_entry_size(void *total_bytes, struct entry *entry)
{
    *(size_t *)total_bytes += entry_size(entry);
}

void memory_report_write_info(void *context, struct buffer *text)
{
    struct admin *admin = context;
    const struct store *store = admin->engine->store;
    struct memory_report report = memory_report_make(admin);
    size_t resident = memory_report_resident_bytes();
    size_t active = heap_active_bytes(store->heap);
    size_t held = heap_held_bytes(store->heap);
    info_bytes(text, "used_memory", report.used);
    info_bytes(text, "used_memory_rss", resident);
    info_bytes(text, "used_memory_peak", report.peak);
    write_percentage(text, "used_memory_peak_perc", report.used, report.peak);
    info_count(text, "used_memory_overhead", report.used - report.data);
    info_count(text, "used_memory_startup", report.startup);
    info_count(text, "used_memory_dataset", report.data);
    write_percentage(text, "used_memory_dataset_perc", report.data, report.used - report.startup);
    info_count(text, "allocator_allocated", report.data);
    info_count(text, "allocator_active", active);
    info_count(text, "allocator_resident", held);
    info_ratio(text, "allocator_frag_ratio", memory_report_ratio(active, report.data));
    info_count(text, "allocator_frag_bytes", active - report.data);
    info_ratio(text, "allocator_rss_ratio", memory_report_ratio(held, active));
    info_count(text, "allocator_rss_bytes", held - active);
    info_ratio(text, "rss_overhead_ratio", memory_report_ratio(resident, held));
    info_integer(text, "rss_overhead_bytes", (int64_t)resident - (int64_t)held);
    info_text(text, "mem_allocator", "lapse");
    info_bytes(text, "total_system_memory", machine_memory_total());
    info_bytes(text, "maxmemory", admin->config->maxmemory.bytes);
    buffer_append(text, SLICE("maxmemory_policy:"));
    config_format(admin->config, "maxmemory-policy", text);
    buffer_append(text, SLICE("\r\n"));
    info_ratio(text, "mem_fragmentation_ratio", (double)resident / (double)report.used);
    info_integer(text, "mem_fragmentation_bytes", (int64_t)resident - (int64_t)report.used);
    info_count(text, "mem_not_counted_for_evict", report.used - report.data - report.history);
    info_count(text, "mem_eviction_history", report.history);
    info_count(text, "mem_clients_normal", report.clients);
    measure_sources(admin, text);
    info_count(text, "mem_total_replication_buffers",
               memory_report_source_bytes(admin, "mem_replication_backlog") +
                   memory_report_source_bytes(admin, "mem_clients_slaves"));
    size_t function_bytes = table_overhead_bytes(&store->functions);
    table_each(&store->functions, add_entry_size, &function_bytes);
    info_count(text, "used_memory_functions", function_bytes);
    info_count(text, "lazyfree_pending_objects", reclaimer_pending(store->reclaimer));
}
