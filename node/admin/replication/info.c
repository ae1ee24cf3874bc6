/* ROLE, and INFO's view of replication. Sentinel reads both; it needs `role` to come first. */
#include "node/admin/replication/replication.h"

#include "node/engine/state/access.h"

#include <inttypes.h>
#include <sys/param.h>
#include <xxhash.h>

static uint64_t shown_offset(const struct replication *replication)
{
    return replication->whole ? replication_offset(replication) : 0;
}

/* Behind Redis it is in Redis's stream, so that the two can be compared. */
static uint64_t followed_offset(const struct replication *replication)
{
    return replication->whole && replication->upstream.is_foreign
               ? replication->upstream.foreign_offset
               : shown_offset(replication);
}

/* Tools compare a primary's offset with its replicas'. Where those are all of Redis's kind, their
 * stream is the one that is shown. */
static uint64_t fed_offset(const struct engine *engine)
{
    const struct redis_feeder *feeder = &engine->redis_feeder;
    return redis_feeder_is_only_stream(feeder) ? command_log_offset(&feeder->commands)
                                               : shown_offset(&engine->sync.replication);
}

static uint64_t acked_offset(const struct engine *engine, const struct link *link)
{
    return link_is_online(link) && link->is_foreign &&
                   redis_feeder_is_only_stream(&engine->redis_feeder)
               ? consumer_of(link->foreign_replica)->position.offset
               : link->ack.offset;
}

static int shown_priority(const struct sync *sync)
{
    return replication_is_promotable(&sync->replication) ? sync->config->replica_priority : 0;
}

static int64_t lag_ms(int64_t lag_us)
{
    return lag_us == LAG_UNKNOWN ? -1 : lag_us / US_PER_MS;
}

static int64_t seconds_since(const struct replication *replication, int64_t at_us)
{
    return (replication->clock.read.monotonic_us - at_us) / US_PER_SECOND;
}

static bool is_listed(const struct link *link)
{
    return link_is_replica(link) && !link->donating;
}

static void add_number(struct buffer *text, const char *name, int64_t value)
{
    buffer_printf(text, "%s:%" PRId64 "\r\n", name, value);
}

/* Tools expect 40 hex digits, so the id is followed by a hash of itself. */
static void add_id(struct buffer *text, const char *name, uint64_t id)
{
    XXH128_hash_t tail = id != 0 ? XXH3_128bits(&id, sizeof(id)) : (XXH128_hash_t){0};
    buffer_printf(text, "%s:%016" PRIx64 "%016" PRIx64 "%08" PRIx32 "\r\n", name, id, tail.low64,
                  (uint32_t)tail.high64);
}

static void add_upstream(const struct engine *engine, struct buffer *text)
{
    const struct sync *sync = &engine->sync;
    const struct replication *replication = &sync->replication;
    const struct upstream *upstream = &replication->upstream;
    bool up = replication_follows_primary(replication);
    bool loading = replication->incoming.state != INCOMING_NONE;
    buffer_printf(text, "master_host:%s\r\nmaster_port:%d\r\nmaster_link_status:%s\r\n",
                  ADDRESS_FORMAT(upstream->address), up ? "up" : "down");
    add_number(text, "master_last_io_seconds_ago",
               up ? seconds_since(replication, upstream->stream->heard_at_us) : -1);
    add_number(text, "master_sync_in_progress", loading);
    add_number(text, "slave_read_repl_offset",
               (int64_t)(followed_offset(replication) + (up ? upstream->stream->input.len : 0)));
    add_number(text, "slave_repl_offset", (int64_t)followed_offset(replication));
    if (loading) {
        add_number(text, "master_sync_read_bytes", (int64_t)replication->incoming.received_bytes);
        add_number(text, "master_sync_loaded_keys", (int64_t)store_key_count(sync->staging));
        add_number(text, "master_sync_last_io_seconds_ago",
                   upstream->stream != NULL
                       ? seconds_since(replication, upstream->stream->heard_at_us)
                       : -1);
    }
    if (!up)
        add_number(text, "master_link_down_since_seconds",
                   upstream->down_since_us == NEVER
                       ? -1
                       : seconds_since(replication, upstream->down_since_us));
    add_number(text, "slave_priority", shown_priority(sync));
    add_number(text, "slave_read_only", 1);
    bool serves = !engine->state.is_loading && !access_is_refused(engine->state.reads);
    add_number(text, "replica_announced", sync->config->replica_announced && serves);
    add_number(text, "replica_lag_ms", lag_ms(clock_lag_us(&replication->clock)));
    add_number(text, "fresh_read_waiting_clients", (int64_t)engine->fresh_reads.held_count);
}

static void add_replicas(const struct engine *engine, struct buffer *text)
{
    const struct sync *sync = &engine->sync;
    const struct replication *replication = &sync->replication;
    add_number(text, "connected_slaves", (int64_t)replication_count_replicas(replication));
    if (sync->config->min_replicas_to_write > 0 && sync->config->min_replicas_max_lag_seconds > 0)
        add_number(text, "min_slaves_good_slaves", (int64_t)sync_good_replica_count(sync));
    size_t index = 0;
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (is_listed(link))
            buffer_printf(text,
                          "slave%zu:ip=%s,port=%d,state=%s,offset=%" PRIu64 ",lag=%" PRId64
                          ",lag_ms=%" PRId64 "\r\n",
                          index++, ADDRESS_FORMAT(link->address),
                          link_is_online(link) ? "online" : "send_bulk", acked_offset(engine, link),
                          seconds_since(replication, link->acked_at_us),
                          lag_ms(replication_replica_lag_us(link)));
    }
}

static void add_stream(const struct engine *engine, struct buffer *text)
{
    const struct replication *replication = &engine->sync.replication;
    const struct history *history = &replication->history;
    const struct command_log *commands = &engine->redis_feeder.commands;
    bool shows_commands = redis_feeder_is_only_stream(&engine->redis_feeder);
    const struct change_log *log = shows_commands ? &commands->log : &replication->log;
    bool has_backlog = shows_commands || replication->logging;
    bool has_second = !shows_commands && history->count > 1;
    if (shows_commands)
        buffer_printf(text, "master_replid:%s\r\n", commands->id);
    else
        add_id(text, "master_replid", history_last(history).id);
    add_id(text, "master_replid2", has_second ? history->terms[history->count - 2].id : 0);
    add_number(text, "master_repl_offset", (int64_t)fed_offset(engine));
    add_number(text, "second_repl_offset",
               has_second ? (int64_t)history_last(history).start_offset + 1 : -1);
    add_number(text, "repl_backlog_active", has_backlog);
    add_number(text, "repl_backlog_size", (int64_t)engine->config->repl_backlog_size);
    add_number(text, "repl_backlog_first_byte_offset", has_backlog ? (int64_t)log->start + 1 : 0);
    add_number(text, "repl_backlog_histlen", (int64_t)(log->end - log->start));
    if (commands->is_open) {
        buffer_printf(text, "redis_replid:%s\r\n", commands->id);
        add_number(text, "redis_repl_offset", (int64_t)command_log_offset(commands));
    }
}

void replication_info(const struct engine *engine, struct buffer *text)
{
    static const char *const failover_states[] = {
        [HANDOVER_NONE] = "no-failover",
        [HANDOVER_DRAINING] = "waiting-for-sync",
        [HANDOVER_ASKING] = "failover-in-progress",
    };
    const struct sync *sync = &engine->sync;
    const struct replication *replication = &sync->replication;
    const struct recovery *recovery = &replication->recovery;
    buffer_printf(text, "role:%s\r\n", replication->replica ? "slave" : "master");
    if (replication->replica)
        add_upstream(engine, text);
    add_replicas(engine, text);
    buffer_printf(text, "master_failover_state:%s\r\n",
                  failover_states[replication->handover.state]);
    add_stream(engine, text);
    add_number(text, "primary_clock_offset_ms",
               (replication->clock.now_us - replication->clock.read.wall_us) / US_PER_MS);
    add_number(text, "date_offset_ms", replication->clock.date_offset_ms);
    add_number(text, "clock_steps", (int64_t)replication->stats.clock_steps);
    add_number(text, "clock_last_step_ms", replication->stats.last_clock_step_us / US_PER_MS);
    buffer_printf(text, "recovery_state:%s\r\n",
                  recovery->pulling   ? "recovering"
                  : recovery->waiting ? "waiting-for-replicas"
                                      : "none");
}

void replication_info_stats(const struct engine *engine, struct buffer *text)
{
    const struct replication_stats *stats = &engine->sync.replication.stats;
    add_number(text, "total_net_repl_input_bytes", (int64_t)stats->input_bytes);
    add_number(text, "total_net_repl_output_bytes", (int64_t)stats->output_bytes);
    add_number(text, "sync_full", (int64_t)stats->full_syncs);
    add_number(text, "sync_partial_ok", (int64_t)stats->partial_syncs);
    add_number(text, "sync_partial_err", (int64_t)stats->partial_syncs_refused);
    add_number(text, "sync_slow_replicas_dropped", (int64_t)stats->output_limit_drops);
    add_number(text, "sync_recoveries", (int64_t)stats->recoveries);
    const struct clients *clients = &engine->clients;
    add_number(text, "forwarded_commands", (int64_t)clients->stats.forwarded_commands);
    add_number(text, "forwarded_not_run", (int64_t)clients->stats.forwarded_not_run);
    add_number(text, "forwarded_unconfirmed", (int64_t)clients->stats.forwarded_unconfirmed);
    add_number(text, "forwarding_sessions", (int64_t)clients->session_count);
    add_number(text, "fresh_reads", (int64_t)engine->fresh_reads.stats.served);
    add_number(text, "fresh_reads_timed_out", (int64_t)engine->fresh_reads.stats.timed_out);
    add_number(text, "fresh_questions_sent", (int64_t)stats->questions_sent);
    add_number(text, "fresh_answers_sent", (int64_t)stats->answers_sent);
}

size_t replication_backlog_bytes(const struct engine *engine)
{
    size_t limit_bytes = engine->config->repl_backlog_size;
    return MIN(change_log_memory(&engine->sync.replication.log), limit_bytes) +
           MIN(command_log_memory(&engine->redis_feeder.commands), limit_bytes);
}

size_t replication_links_bytes(const struct engine *engine)
{
    size_t bytes = change_log_memory(&engine->sync.replication.log) +
                   command_log_memory(&engine->redis_feeder.commands) -
                   replication_backlog_bytes(engine);
    const struct link *link;
    TAILQ_FOREACH (link, &engine->sync.replication.links, in_replication)
        bytes += link->input.capacity + link->output.own.capacity;
    return bytes;
}

static const char *link_state_name(const struct link *link)
{
    if (link == NULL)
        return "connect";
    if (link->state == LINK_FOLLOWING)
        return "connected";
    if (link->state == LINK_LOADING)
        return "sync";
    return link->state == LINK_DIALING ? "connecting" : "handshake";
}

void replication_reply_role(const struct engine *engine, struct reply *reply)
{
    const struct replication *replication = &engine->sync.replication;
    if (replication->replica) {
        bool up = replication_upstream_is(replication, LINK_FOLLOWING);
        reply_array(reply, 5);
        reply_text(reply, "slave");
        reply_text(reply, replication->upstream.address.host);
        reply_integer(reply, replication->upstream.address.port);
        reply_text(reply, link_state_name(replication->upstream.stream));
        reply_integer(reply, up ? (int64_t)followed_offset(replication) : -1);
        return;
    }
    reply_array(reply, 3);
    reply_text(reply, "master");
    reply_integer(reply, (int64_t)fed_offset(engine));
    reply_array(reply, replication_count_acked(replication, 0));
    const struct link *link;
    TAILQ_FOREACH (link, &replication->links, in_replication) {
        if (!link_is_online(link))
            continue;
        reply_array(reply, 3);
        reply_text(reply, link->address.host);
        reply_bulk_integer(reply, link->address.port);
        reply_bulk_integer(reply, (int64_t)acked_offset(engine, link));
    }
}
