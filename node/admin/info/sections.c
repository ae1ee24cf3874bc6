#include "node/admin/info/sections.h"

#include "node/admin/common/info_text.h"
#include "node/admin/common/internal.h"
#include "node/admin/info/memory_report.h"
#include "node/clients/auth/acl.h"
#include "node/clients/tracking/tracking.h"
#include "node/store/keyspace/expiry.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    DAY_SECONDS = 24 * 60 * 60
};

static void write_server(void *context, struct buffer *text)
{
    const struct admin *admin = context;
    const struct config *config = admin->config;
    struct utsname system = {0};
    uname(&system);
    char executable[PATH_MAX];
    ssize_t executable_len = readlink("/proc/self/exe", executable, sizeof executable - 1);
    executable[executable_len > 0 ? executable_len : 0] = '\0';
    int64_t uptime_seconds = (admin->engine->state.now_us - admin->started_at_us) / 1000000;

    info_text(text, "redis_version", REDIS_VERSION);
    info_text(text, "server_name", "lapse");
    info_text(text, "lapse_version", LAPSE_VERSION);
    info_text(text, "redis_mode", "standalone");
    buffer_printf(text, "os:%s %s %s\r\n", system.sysname, system.release, system.machine);
    info_count(text, "arch_bits", sizeof(void *) * CHAR_BIT);
    info_text(text, "multiplexing_api", "epoll");
    info_integer(text, "process_id", getpid());
    info_text(text, "run_id", admin->run_id.data);
    info_integer(text, "tcp_port", config->port != 0 ? config->port : config->tls_port);
    info_integer(text, "server_time_usec", admin->engine->state.date_us);
    info_integer(text, "uptime_in_seconds", uptime_seconds);
    info_integer(text, "uptime_in_days", uptime_seconds / DAY_SECONDS);
    info_integer(text, "hz", config->hz);
    info_integer(text, "configured_hz", config->hz);
    info_text(text, "executable", executable);
    info_text(text, "config_file", config->file);
    info_text(text, "availability_zone", config->availability_zone);
}

static void write_clients(void *context, struct buffer *text)
{
    static const char *const paused_actions[] = {
        [PAUSE_NONE] = "none", [PAUSE_WRITE] = "write", [PAUSE_ALL] = "all"};
    const struct engine *engine = ((const struct admin *)context)->engine;
    size_t subscribed = 0;
    size_t watching = 0;
    size_t largest_input = 0;
    size_t largest_output = 0;
    const struct client *client;
    TAILQ_FOREACH (client, &engine->clients.all, in_all) {
        subscribed += client_is_subscribed(client);
        watching += client->transaction.watched.count > 0;
        largest_input = MAX(largest_input, client->input_bytes);
        largest_output = MAX(largest_output, client_output_len(client));
    }
    info_count(text, "connected_clients", engine->clients.count);
    info_count(text, "maxclients", engine->config->maxclients);
    info_count(text, "client_recent_max_input_buffer", largest_input);
    info_count(text, "client_recent_max_output_buffer", largest_output);
    info_count(text, "blocked_clients", engine->clients.waits.count + engine->clients.parked_count);
    info_count(text, "tracking_clients", tracking_count(engine->tracking).clients);
    info_count(text, "pubsub_clients", subscribed);
    info_count(text, "watching_clients", watching);
    info_count(text, "total_watched_keys", topics_count(&engine->watched_keys));
    info_count(text, "total_blocking_keys", topics_count(&engine->blocking.awaited_keys));
    info_text(text, "paused_actions", paused_actions[engine->state.pause]);
}

static void write_traffic(void *context, struct buffer *text)
{
    const struct admin *admin = context;
    const struct engine *engine = admin->engine;
    const struct client_stats *stats = &engine->clients.stats;
    const struct rate_sample *oldest = &admin->samples[admin->tick_count % RATE_SAMPLES];
    double per_second = engine->state.now_us > oldest->at_us
                            ? 1e6 / (double)(engine->state.now_us - oldest->at_us)
                            : 0;
    info_count(text, "total_connections_received", stats->connections);
    info_count(text, "total_commands_processed", stats->commands);
    info_integer(text, "instantaneous_ops_per_sec",
                 (int64_t)((double)(int64_t)(stats->commands - oldest->commands) * per_second));
    info_count(text, "total_net_input_bytes", stats->input_bytes);
    info_count(text, "total_net_output_bytes", stats->output_bytes);
    info_ratio(text, "instantaneous_input_kbps",
               (double)(stats->input_bytes - oldest->input_bytes) * per_second / 1024);
    info_ratio(text, "instantaneous_output_kbps",
               (double)(stats->output_bytes - oldest->output_bytes) * per_second / 1024);
    info_count(text, "rejected_connections", stats->rejected_connections);
    info_count(text, "total_error_replies", stats->error_replies);
    info_count(text, "total_reads_processed", stats->reads);
    info_count(text, "total_writes_processed", stats->writes);
    info_count(text, "client_query_buffer_limit_disconnections", stats->input_limit_closes);
    info_count(text, "client_output_buffer_limit_disconnections", stats->output_limit_closes);
}

static void write_expiry(void *context, struct buffer *text)
{
    const struct store *store = ((const struct admin *)context)->engine->store;
    const struct store_stats *stats = &store->stats;
    info_count(text, "expired_keys", stats->expired_lazily + stats->expired_actively);
    info_count(text, "expired_keys_lazy", stats->expired_lazily);
    info_count(text, "expired_keys_active", stats->expired_actively);
    info_count(text, "expired_subkeys", stats->expired_members);
    info_ratio(text, "expire_lateness_avg_ms",
               (double)stats->lateness_sum_ms / (double)MAX(stats->expired_actively, 1));
    info_count(text, "expire_lateness_p50_ms", expiry_lateness_percentile_ms(stats, 50));
    info_count(text, "expire_lateness_p99_ms", expiry_lateness_percentile_ms(stats, 99));
    info_count(text, "expire_lateness_max_ms", stats->lateness_max_ms);
    info_count(text, "overdue_keys", expiry_overdue_count(store));
    info_count(text, "expired_reads_hidden", stats->expired_reads_hidden);
    info_count(text, "expired_reads_served", stats->expired_reads_served);
}

static void write_usage(void *context, struct buffer *text)
{
    const struct engine *engine = ((const struct admin *)context)->engine;
    struct tracking_counts tracked = tracking_count(engine->tracking);
    info_count(text, "keyspace_hits", engine->store->stats.hits);
    info_count(text, "keyspace_misses", engine->store->stats.misses);
    info_count(text, "pubsub_channels", topics_count(&engine->pubsub.channels[CHANNEL_PLAIN]));
    info_count(text, "pubsub_patterns", topics_count(&engine->pubsub.channels[CHANNEL_PATTERN]));
    info_count(text, "pubsubshard_channels", topics_count(&engine->pubsub.channels[CHANNEL_SHARD]));
    info_count(text, "tracking_total_keys", tracked.keys);
    info_count(text, "tracking_total_items", tracked.items);
    info_count(text, "tracking_total_prefixes", tracked.prefixes);
    info_count(text, "acl_access_denied_auth", engine->acl->denial_counts[DENIED_AUTH]);
    info_count(text, "acl_access_denied_cmd", engine->acl->denial_counts[DENIED_COMMAND]);
    info_count(text, "acl_access_denied_db", engine->acl->denial_counts[DENIED_DATABASE]);
    info_count(text, "acl_access_denied_key", engine->acl->denial_counts[DENIED_KEY]);
    info_count(text, "acl_access_denied_channel", engine->acl->denial_counts[DENIED_CHANNEL]);
}

static void write_cpu_of(int whom, const char *suffix, struct buffer *text)
{
    struct rusage usage = {0};
    getrusage(whom, &usage);
    buffer_printf(text, "used_cpu_sys%s:%ld.%06ld\r\nused_cpu_user%s:%ld.%06ld\r\n", suffix,
                  usage.ru_stime.tv_sec, usage.ru_stime.tv_usec, suffix, usage.ru_utime.tv_sec,
                  usage.ru_utime.tv_usec);
}

static void write_cpu(void *context, struct buffer *text)
{
    (void)context;
    write_cpu_of(RUSAGE_SELF, "", text);
    write_cpu_of(RUSAGE_CHILDREN, "_children", text);
    write_cpu_of(RUSAGE_THREAD, "_main_thread", text);
}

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

static void write_cluster(void *context, struct buffer *text)
{
    (void)context;
    info_count(text, "cluster_enabled", 0);
}

static int64_t average_ttl_ms(const struct database *database, int64_t now_ms)
{
    if (database->deadline_count == 0)
        return 0;
    int64_t deadline_ms = (int64_t)(database->deadline_sum_ms / (int64_t)database->deadline_count);
    return deadline_ms > now_ms ? deadline_ms - now_ms : 0;
}

static void write_keyspace(void *context, struct buffer *text)
{
    const struct store *store = ((const struct admin *)context)->engine->store;
    for (unsigned i = 0; i < store->database_count; i++) {
        const struct database *database = &store->databases[i];
        if (database->keys.count > 0)
            buffer_printf(text, "db%u:keys=%zu,expires=%zu,avg_ttl=%" PRId64 "\r\n", i,
                          database->keys.count, database->deadline_count,
                          average_ttl_ms(database, store->now_ms));
    }
}

void info_add_own_sections(struct admin *admin)
{
    admin_add_info(admin, "server", write_server, admin);
    admin_add_info(admin, "clients", write_clients, admin);
    admin_add_info(admin, "memory", memory_report_write_info, admin);
    admin_add_info(admin, "stats", write_traffic, admin);
    admin_add_info(admin, "stats", write_expiry, admin);
    admin_add_info(admin, "stats", write_usage, admin);
    admin_add_info(admin, "cpu", write_cpu, admin);
    admin_add_info(admin, "commandstats", write_commands, admin);
    admin_add_info(admin, "errorstats", write_errors, admin);
    admin_add_info(admin, "cluster", write_cluster, admin);
    admin_add_info(admin, "keyspace", write_keyspace, admin);
}
