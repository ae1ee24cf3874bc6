#include "node/admin/info/sections.h"

#include "node/admin/common/info_text.h"
#include "node/admin/common/internal.h"
#include "node/admin/info/memory_report.h"
#include "node/admin/info/rates.h"
#include "node/clients/auth/acl.h"
#include "node/clients/tracking/tracking.h"
#include "node/store/keyspace/expiry.h"
#include "node/store/keyspace/slot_state.h"

#include <inttypes.h>
#include <sys/param.h>

static void count_if_awaited_gone(void *context, struct topic *topic)
{
    const struct interest *each;
    TAILQ_FOREACH (each, &topic->interests.items, in_topic) {
        if (blocked_of(each->client)->block.wakes_when_gone) {
            ++*(size_t *)context;
            return;
        }
    }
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
    size_t awaited_gone = 0;
    if (engine->blocking.gone_waiter_count > 0)
        topics_each(&engine->blocking.awaited_keys, count_if_awaited_gone, &awaited_gone);
    info_count(text, "total_blocking_keys_on_nokey", awaited_gone);
    info_count(text, "clients_in_timeout_table", engine->clients.waits.timed.count);
    info_text(text, "paused_actions", paused_actions[engine->state.pause]);
}

static void write_traffic(void *context, struct buffer *text)
{
    const struct admin *admin = context;
    const struct engine *engine = admin->engine;
    const struct client_stats *stats = &engine->clients.stats;
    info_count(text, "total_connections_received", stats->connections);
    info_count(text, "total_commands_processed", stats->commands);
    info_count(text, "total_net_input_bytes", stats->input_bytes);
    info_count(text, "total_net_output_bytes", stats->output_bytes);
    info_count(text, "rejected_connections", stats->rejected_connections);
    info_count(text, "total_error_replies", stats->error_replies);
    info_count(text, "total_reads_processed", stats->reads);
    info_count(text, "total_writes_processed", stats->writes);
    bool has_threads = engine->config->io_threads > 1;
    info_count(text, "io_threaded_reads_processed", has_threads ? stats->reads : 0);
    info_count(text, "io_threaded_writes_processed", has_threads ? stats->writes : 0);
    info_count(text, "eventloop_cycles", engine->turn_stats.count);
    info_count(text, "eventloop_duration_sum", engine->turn_stats.total_us);
    info_count(text, "eventloop_duration_cmd_sum", engine->turn_stats.client_work_us);
    info_count(text, "client_query_buffer_limit_disconnections", stats->input_limit_closes);
    info_count(text, "client_output_buffer_limit_disconnections", stats->output_limit_closes);
}

static void write_expiry(void *context, struct buffer *text)
{
    const struct engine *engine = ((const struct admin *)context)->engine;
    const struct store *store = engine->store;
    size_t overdue_count = expiry_overdue_count(store);
    size_t timed_count = 0;
    for (unsigned i = 0; i < store->database_count; i = store_next_used(store, i + 1))
        timed_count += (size_t)store_tally(store, i).deadline_count;
    const struct store_stats *stats = &store->stats;
    info_count(text, "expired_keys", stats->expired_lazily + stats->expired_actively);
    info_count(text, "expired_keys_lazy", stats->expired_lazily);
    info_count(text, "expired_keys_active", stats->expired_actively);
    info_count(text, "expired_subkeys", stats->expired_members);
    info_ratio(text, "expire_lateness_avg_ms",
               (double)stats->lateness_sum_ms / (double)MAX(stats->expired_actively, 1));
    info_count(text, "expire_lateness_sum_ms", stats->lateness_sum_ms);
    info_count(text, "expire_lateness_p50_ms", expiry_lateness_percentile_ms(stats, 50));
    info_count(text, "expire_lateness_p99_ms", expiry_lateness_percentile_ms(stats, 99));
    info_count(text, "expire_lateness_max_ms", stats->lateness_max_ms);
    info_count(text, "overdue_keys", overdue_count);
    info_ratio(text, "expired_stale_perc",
               100 * (double)MIN(overdue_count, timed_count) / (double)MAX(timed_count, 1));
    info_count(text, "expired_time_cap_reached_count", engine->expirer.time_cap_count);
    info_count(text, "expire_cycle_cpu_milliseconds", engine->expirer.total_us / 1000);
    info_count(text, "expired_reads_hidden", stats->expired_reads_hidden);
    info_count(text, "expired_reads_served", stats->expired_reads_served);
}

static void write_usage(void *context, struct buffer *text)
{
    const struct engine *engine = ((const struct admin *)context)->engine;
    struct tracking_counts tracked = tracking_count(engine->tracking);
    info_count(text, "keyspace_hits", engine->store->stats.hits);
    info_count(text, "keyspace_misses", engine->store->stats.misses);
    info_count(text, "dump_payload_sanitizations", engine->store->stats.checked_payloads);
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

static void write_cluster(void *context, struct buffer *text)
{
    const struct admin *admin = context;
    info_count(text, "cluster_enabled", admin->config->cluster_enabled);
}

static int64_t average_ttl_ms(struct key_tally tally, int64_t now_ms)
{
    if (tally.deadline_count == 0)
        return 0;
    int64_t deadline_ms = (int64_t)(tally.deadline_sum_ms / tally.deadline_count);
    return deadline_ms > now_ms ? deadline_ms - now_ms : 0;
}

static void write_keyspace(void *context, struct buffer *text)
{
    const struct store *store = ((const struct admin *)context)->engine->store;
    for (unsigned i = 0; i < store->database_count; i = store_next_used(store, i + 1)) {
        struct key_tally tally = store_tally(store, i);
        if (tally.key_count > 0)
            buffer_printf(text,
                          "db%u:keys=%" PRId64 ",expires=%" PRId64 ",avg_ttl=%" PRId64
                          ",subexpiry=%" PRId64 "\r\n",
                          i, tally.key_count, tally.deadline_count,
                          average_ttl_ms(tally, store->now_ms), tally.timed_collection_count);
    }
}

void info_add_own_sections(struct admin *admin)
{
    info_add_process(admin);
    admin_add_info(admin, "clients", write_clients, admin);
    admin_add_info(admin, "memory", memory_report_write_info, admin);
    admin_add_info(admin, "stats", write_traffic, admin);
    admin_add_info(admin, "stats", rates_write_info, admin);
    admin_add_info(admin, "stats", write_expiry, admin);
    admin_add_info(admin, "stats", write_usage, admin);
    info_add_calls(admin);
    info_add_absent(admin);
    admin_add_info(admin, "cluster", write_cluster, admin);
    admin_add_info(admin, "keyspace", write_keyspace, admin);
}
