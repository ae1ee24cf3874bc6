#include "node/admin/common/internal.h"
#include "node/admin/info/memory_report.h"
#include "node/engine/turn/background.h"
#include "proto/allocator.h"
#include "proto/field.h"

#include <stdio.h>

enum {
    DEFAULT_SAMPLES = 5,
    /* A cache line serves a bucket, whose slots are about three quarters full. */
    TABLE_BYTES_PER_KEY = 64 * 4 / (3 * BUCKET_SLOTS),
    /* Below this, the program itself outweighs whatever the doctor could find. */
    NOTABLE_BYTES = 32 << 20,
};

static void cmd_usage(struct call *call)
{
    int64_t samples = DEFAULT_SAMPLES;
    for (size_t i = 3; i < call->argc; i += 2) {
        bool is_option = slice_is(call->argv[i], "samples") && i + 1 < call->argc;
        if (is_option && !call_integer(call, i + 1, &samples))
            return;
        if (!is_option || samples < 0) {
            call_fail(call, ERR_SYNTAX);
            return;
        }
    }
    const struct entry *entry = key_find(call->store, call->database, call->argv[2]).entry;
    if (entry == NULL) {
        reply_null(call->reply);
        return;
    }
    reply_integer(call->reply,
                  (int64_t)(value_memory_bytes(entry, (size_t)samples) + TABLE_BYTES_PER_KEY));
}

static const struct {
    const char *name;
    const char *info_field;
} SOURCES[] = {
    {"replication.backlog", "mem_replication_backlog"},
    {"clients.slaves", "mem_clients_slaves"},
    {"aof.buffer", "mem_aof_buffer"},
    {"lua.caches", "used_memory_scripts_eval"},
};

static size_t used_database_count(const struct store *store)
{
    size_t count = 0;
    for (unsigned i = 0; i < store->database_count; i++)
        count += store->databases[i].keys.count > 0;
    return count;
}

static void reply_tables(struct reply *reply, const struct store *store)
{
    for (unsigned i = 0; i < store->database_count; i++) {
        const struct table *keys = &store->databases[i].keys;
        if (keys->count == 0)
            continue;
        char name[sizeof "db.4294967295"];
        snprintf(name, sizeof name, "db.%u", i);
        reply_text(reply, name);
        reply_map(reply, 2);
        field_integer(reply, "overhead.hashtable.main", (int64_t)table_overhead_bytes(keys));
        field_integer(reply, "overhead.hashtable.expires", 0);
    }
}

static void reply_heap(struct reply *reply, const struct heap *heap)
{
    size_t used = heap_used_bytes(heap);
    size_t active = heap_active_bytes(heap);
    field_integer(reply, "allocator.allocated", (int64_t)used);
    field_integer(reply, "allocator.active", (int64_t)active);
    field_integer(reply, "allocator.resident", (int64_t)heap_held_bytes(heap));
    field_double(reply, "allocator-fragmentation.ratio", memory_report_ratio(active, used));
    field_integer(reply, "allocator-fragmentation.bytes", (int64_t)(active - used));
}

static void cmd_stats(struct call *call)
{
    struct memory_report report = memory_report_make(call->context);
    size_t key_count = store_key_count(call->store);
    size_t resident = memory_report_resident_bytes();
    struct reply *reply = call->reply;
    reply_map(reply, 18 + COUNT_OF(SOURCES) + used_database_count(call->store));
    field_integer(reply, "peak.allocated", (int64_t)report.peak);
    field_integer(reply, "total.allocated", (int64_t)report.used);
    field_integer(reply, "startup.allocated", (int64_t)report.startup);
    field_integer(reply, "clients.normal", (int64_t)report.clients);
    for (size_t i = 0; i < COUNT_OF(SOURCES); i++)
        field_integer(reply, SOURCES[i].name,
                      (int64_t)memory_report_source_bytes(call->context, SOURCES[i].info_field));
    field_integer(reply, "eviction.history", (int64_t)report.history);
    reply_tables(reply, call->store);
    field_integer(reply, "overhead.total", (int64_t)(report.used - report.data));
    field_integer(reply, "keys.count", (int64_t)key_count);
    field_integer(reply, "keys.bytes-per-key",
                  key_count > 0 ? (int64_t)(report.data / key_count) : 0);
    field_integer(reply, "dataset.bytes", (int64_t)report.data);
    field_double(reply, "dataset.percentage",
                 100 * (double)report.data / (double)(report.used - report.startup));
    field_double(reply, "peak.percentage", 100 * (double)report.used / (double)report.peak);
    reply_heap(reply, call->store->heap);
    field_double(reply, "fragmentation", (double)resident / (double)report.used);
    field_integer(reply, "fragmentation.bytes", (int64_t)resident - (int64_t)report.used);
}

static void cmd_doctor(struct call *call)
{
    struct memory_report report = memory_report_make(call->context);
    size_t gaps = heap_held_bytes(call->store->heap) - report.data;
    struct buffer text = {0};
    if (gaps > NOTABLE_BYTES && gaps > report.data / 2)
        buffer_printf(&text, "Gaps between stored values take %zu MB. See activedefrag.\n",
                      gaps >> 20);
    if (report.clients > NOTABLE_BYTES && report.clients > report.data / 2)
        buffer_printf(&text, "Clients take %zu MB. Look for a large tot-mem in CLIENT LIST.\n",
                      report.clients >> 20);
    if (report.peak - report.used > NOTABLE_BYTES && report.peak / 3 > report.used / 2)
        buffer_printf(&text, "Use has been as high as %zu MB. Leave room for that.\n",
                      report.peak >> 20);
    size_t limit_bytes = call->engine->config->maxmemory.bytes;
    if (limit_bytes > 0 && report.data > limit_bytes + limit_bytes / 16)
        buffer_printf(&text, "The data is %zu bytes above maxmemory.\n", report.data - limit_bytes);
    if (text.len == 0)
        buffer_printf(&text, "No memory problem found.\n");
    reply_report(call->reply, &text);
}

static void cmd_malloc_stats(struct call *call)
{
    struct buffer text = {0};
    buffer_printf(&text, "The data takes %zu bytes, in pages of %zu bytes in all.\n",
                  heap_used_bytes(call->store->heap), heap_held_bytes(call->store->heap));
    reply_report(call->reply, &text);
}

static void cmd_purge(struct call *call)
{
    call->engine->background.is_trimming = true;
    while (background_free_memory(call->engine))
        continue;
    allocator_release();
    reply_ok(call->reply);
}

static const struct command SUBCOMMANDS[] = {
    {"usage",
     cmd_usage,
     -3,
     CMD_READ,
     {{2, 2, 1, KEY_PEEK}},
     .syntax = "key [SAMPLES count]",
     .summary = "Estimates the bytes that a key takes. With 0 samples it is exact."},
    {"stats", cmd_stats, 2, .summary = "Gives figures of memory use."},
    {"doctor", cmd_doctor, 2, .summary = "Looks for memory problems."},
    {"malloc-stats", cmd_malloc_stats, 2, .summary = "Describes the heap that holds the data."},
    {"purge", cmd_purge, 2, .summary = "Gives empty pages back to the system now."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"memory", NULL, -2, .summary = "Reports on memory.", .subcommands = SUBCOMMANDS},
    {0},
};

const struct command_family memory_commands = {&GROUP_SERVER, ROWS};
