#include "node/config/directive.h"

#include <limits.h>

#define FIELD(field) \
    .offset = offsetof(struct config, field), .size = sizeof(((struct config *)NULL)->field)
#define KIND(kind_name, field, value) .kind = &kind_##kind_name, FIELD(field), .initial = value
#define BOOL(field, value) KIND(flag, field, value)
#define TEXT(field, value) KIND(text, field, value)
#define CHOICE(field, value, names) KIND(choice, field, value), .choices = names
#define BITS(field, value, names) KIND(bits, field, value), .choices = names
#define INTEGER(field, value, low, high) KIND(integer, field, #value), .min = (low), .max = (high)
#define BYTES(field, value, low) KIND(bytes, field, value), .min = (low), .max = INT64_MAX
#define SHUTDOWN_OPTIONS(field) \
    KIND(shutdown_options, field, "default"), .choices = "default save nosave now force"
#define PORT(field, value) INTEGER(field, value, 0, 65535)

/* A directive that tunes what lapse does not have. Its value is checked and remembered. */
#define INERT(kind_name, value)                                                               \
    .kind = &kind_##kind_name, .initial = (value), .size = sizeof(int64_t), .min = INT64_MIN, \
    .max = INT64_MAX, .flags = NO_FIELD
/* A directive for which lapse has only the default behaviour. */
#define FIXED(kind_name, value, why) INERT(kind_name, value), .refusal = why

#define GUARDS "no yes local"
#define NO_PINNING "threads cannot be pinned one by one; start the server under taskset"

/* Keeps sums of times and timeouts far from overflow. */
#define MILLISECONDS_MAX (INT64_C(1) << 42)

const struct directive directives[] = {
    {"daemonize", BOOL(daemonize, "no"), .flags = IMMUTABLE},
    {"disable-thp", BOOL(disable_thp, "yes"), .flags = IMMUTABLE},
    {"supervised", CHOICE(supervised, "no", "no systemd auto"), .flags = IMMUTABLE},
    {"pidfile", TEXT(pidfile, ""), .flags = IMMUTABLE},
    {"dir", KIND(directory, dir, "."), .flags = PROTECTED},
    {"logfile", TEXT(logfile, ""), .flags = IMMUTABLE},
    {"loglevel", CHOICE(loglevel, "notice", "debug verbose notice warning nothing")},
    {"syslog-enabled", BOOL(syslog_enabled, "no"), .flags = IMMUTABLE},
    {"syslog-ident", TEXT(syslog_ident, "redis"), .flags = IMMUTABLE},
    {"syslog-facility",
     CHOICE(syslog_facility, "local0",
            "user local0 local1 local2 local3 local4 local5 local6 local7"),
     .flags = IMMUTABLE},
    {"shutdown-timeout", INTEGER(shutdown_timeout_seconds, 10, 0, INT_MAX)},
    {"shutdown-on-sigint", SHUTDOWN_OPTIONS(shutdown_on_sigint)},
    {"shutdown-on-sigterm", SHUTDOWN_OPTIONS(shutdown_on_sigterm)},

    {"bind", KIND(bind, bind, "127.0.0.1 -::1")},
    {"port", PORT(port, 6379)},
    {"unixsocket", TEXT(unixsocket, ""), .flags = IMMUTABLE},
    {"unixsocketperm", KIND(octal, unixsocketperm, "0"), .flags = IMMUTABLE},
    {"tcp-backlog", INTEGER(tcp_backlog, 511, 0, INT_MAX), .flags = IMMUTABLE},
    {"tcp-keepalive", INTEGER(tcp_keepalive_seconds, 300, 0, INT_MAX)},
    {"timeout", INTEGER(timeout_seconds, 0, 0, INT_MAX)},
    {"io-threads", INTEGER(io_threads, 1, 1, 128), .flags = IMMUTABLE},
    {"maxclients", INTEGER(maxclients, 10000, 1, UINT_MAX)},
    /* Replicas and files take no longer string. */
    {"proto-max-bulk-len", KIND(bytes, proto_max_bulk_len, "512mb"), .min = 1 << 20, .max = 1 << 30,
     .flags = CAPPED},
    {"client-query-buffer-limit", BYTES(client_query_buffer_limit, "1gb", 1 << 20)},
    {"client-output-buffer-limit",
     KIND(output_limits, output_limits, "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60")},

    {"protected-mode", BOOL(protected_mode, "yes")},
    {"requirepass", TEXT(requirepass, ""), .flags = SECRET},
    {"aclfile", TEXT(aclfile, ""), .flags = IMMUTABLE},
    {"acllog-max-len", INTEGER(acllog_max_len, 128, 0, INT64_MAX)},
    {"acl-pubsub-default",
     CHOICE(acl_pubsub_default, "resetchannels", "resetchannels allchannels")},
    {"enable-protected-configs", CHOICE(enable_protected_configs, "no", GUARDS),
     .flags = IMMUTABLE},
    {"enable-debug-command", CHOICE(enable_debug_command, "no", GUARDS), .flags = IMMUTABLE},

    {"tls-port", PORT(tls_port, 0)},
    {"tls-replication", BOOL(tls_replication, "no")},
    {"tls-auth-clients", CHOICE(tls_auth_clients, "yes", "yes no optional")},
    {"tls-cert-file", TEXT(tls_cert_file, "")},
    {"tls-key-file", TEXT(tls_key_file, "")},
    {"tls-key-file-pass", TEXT(tls_key_file_pass, ""), .flags = SECRET},
    {"tls-client-cert-file", TEXT(tls_client_cert_file, "")},
    {"tls-client-key-file", TEXT(tls_client_key_file, "")},
    {"tls-client-key-file-pass", TEXT(tls_client_key_file_pass, ""), .flags = SECRET},
    {"tls-ca-cert-file", TEXT(tls_ca_cert_file, "")},
    {"tls-ca-cert-dir", TEXT(tls_ca_cert_dir, "")},
    {"tls-dh-params-file", TEXT(tls_dh_params_file, "")},
    /* The first choice, which means no bit, is the empty word. */
    {"tls-protocols", BITS(tls_protocols, "", " TLSv1 TLSv1.1 TLSv1.2 TLSv1.3")},
    {"tls-ciphers", TEXT(tls_ciphers, "")},
    {"tls-ciphersuites", TEXT(tls_ciphersuites, "")},
    {"tls-prefer-server-ciphers", BOOL(tls_prefer_server_ciphers, "no")},
    {"tls-session-caching", BOOL(tls_session_caching, "yes")},
    {"tls-session-cache-size", INTEGER(tls_session_cache_size, 20480, 0, INT_MAX)},
    {"tls-session-cache-timeout", INTEGER(tls_session_cache_timeout_seconds, 300, 0, INT_MAX)},

    {"databases", INTEGER(databases, 16, 1, 65536), .flags = IMMUTABLE},
    {"expire-strategy", CHOICE(expire_strategy, "timer", "timer sampled lazy")},
    {"hz", INTEGER(hz, 10, 1, 500), .flags = CAPPED},
    {"notify-keyspace-events", KIND(events, notify_keyspace_events, "")},
    {"expired-stream", KIND(expired_stream, expired_stream, "")},
    {"maxmemory", KIND(memory_limit, maxmemory, "75%")},
    {"maxmemory-clients", KIND(memory_share, maxmemory_clients, "0")},
    {"maxmemory-policy", CHOICE(maxmemory_policy, "noeviction",
                                "volatile-lru volatile-lfu volatile-random volatile-ttl "
                                "allkeys-lru allkeys-lfu allkeys-random noeviction")},
    {"activedefrag", BOOL(activedefrag, "yes")},
    {"hll-sparse-max-bytes", BYTES(hll_sparse_max_bytes, "3000", 0)},
    {"stream-node-max-entries", INTEGER(stream_node_max_entries, 100, 0, INT64_MAX)},

    {"replicaof", "slaveof", KIND(address, replicaof, ""), .flags = IMMUTABLE},
    {"masteruser", "primaryuser", TEXT(masteruser, ""), .flags = SECRET},
    {"masterauth", "primaryauth", TEXT(masterauth, ""), .flags = SECRET},
    {"replica-expiry",
     CHOICE(replica_expiry, "primary-clock", "primary-clock local-clock relative-ttl naive")},
    {"replica-max-lag-ms", INTEGER(replica_max_lag_ms, 60000, 0, MILLISECONDS_MAX)},
    {"replica-serve-stale-data", "slave-serve-stale-data", BOOL(replica_serve_stale_data, "yes")},
    {"replica-priority", "slave-priority", INTEGER(replica_priority, 100, 0, INT_MAX)},
    {"replica-announced", BOOL(replica_announced, "yes")},
    {"replica-announce-ip", "slave-announce-ip", TEXT(replica_announce_ip, "")},
    {"replica-announce-port", "slave-announce-port", PORT(replica_announce_port, 0)},
    {"repl-backlog-size", BYTES(repl_backlog_size, "1mb", 1)},
    {"repl-timeout", INTEGER(repl_timeout_seconds, 60, 1, INT_MAX)},
    {"min-replicas-to-write", "min-slaves-to-write", INTEGER(min_replicas_to_write, 0, 0, INT_MAX)},
    {"min-replicas-max-lag", "min-slaves-max-lag",
     INTEGER(min_replicas_max_lag_seconds, 10, 0, INT_MAX)},
    {"sync-replicas", INTEGER(sync_replicas, 0, 0, INT_MAX)},
    {"sync-timeout-ms", INTEGER(sync_timeout_ms, 1000, 1, MILLISECONDS_MAX)},
    {"recover-from-replicas", BOOL(recover_from_replicas, "yes"), .flags = ONE_START},

    {"save", KIND(save, save, "3600 1 300 100 60 10000")},
    {"dbfilename", KIND(file_name, dbfilename, "dump.rdb"), .flags = PROTECTED},
    {"stop-writes-on-bgsave-error", BOOL(stop_writes_on_bgsave_error, "yes")},
    {"appendonly", BOOL(appendonly, "no")},
    {"appendfsync", CHOICE(appendfsync, "everysec", "everysec always no")},
    {"appendfilename", KIND(file_name, appendfilename, "appendonly.aof"), .flags = IMMUTABLE},
    {"appenddirname", KIND(file_name, appenddirname, "appendonlydir"), .flags = IMMUTABLE},
    {"aof-load-truncated", BOOL(aof_load_truncated, "yes")},
    {"auto-aof-rewrite-percentage", INTEGER(auto_aof_rewrite_percentage, 100, 0, INT_MAX)},
    {"auto-aof-rewrite-min-size", BYTES(auto_aof_rewrite_min_size, "64mb", 0)},

    {"busy-reply-threshold", "lua-time-limit",
     INTEGER(busy_reply_threshold_ms, 5000, 0, MILLISECONDS_MAX)},
    {"script-memory-limit", BYTES(script_memory_limit, "1gb", 1 << 20)},

    {"slowlog-log-slower-than", INTEGER(slowlog_log_slower_than_us, 10000, -1, INT64_MAX)},
    {"slowlog-max-len", INTEGER(slowlog_max_len, 128, 0, INT64_MAX)},
    {"latency-monitor-threshold", INTEGER(latency_monitor_threshold_ms, 0, 0, INT64_MAX)},
    {"tracking-table-max-keys", INTEGER(tracking_table_max_keys, 1000000, 0, INT64_MAX)},

    {"replica-read-only", "slave-read-only", FIXED(flag, "yes", "replicas are always read-only")},
    {"replica-ignore-maxmemory", "slave-ignore-maxmemory",
     FIXED(flag, "yes", "only the primary evicts")},
    {"cluster-enabled", FIXED(flag, "no", "there is no cluster mode")},
    {"bind-source-addr", FIXED(text, "", "outgoing connections use the system's routing")},
    {"socket-mark-id", FIXED(integer, "0", "sockets are not marked")},
    {"oom-score-adj", FIXED(text, "no", "set the OOM score in the service manager")},
    {"locale-collate", FIXED(text, "", "strings are always compared by their bytes")},
    {"propagation-error-behavior",
     FIXED(text, "ignore", "a replica that cannot apply the stream syncs again")},
    {"tls-auth-clients-user", FIXED(text, "off", "certificates do not select a user")},
    {"server-cpulist", "server_cpulist", FIXED(text, "", NO_PINNING)},

    {"active-defrag-cycle-max", INERT(integer, "25")},
    {"active-defrag-cycle-min", INERT(integer, "1")},
    {"active-defrag-ignore-bytes", INERT(bytes, "100mb")},
    {"active-defrag-max-scan-fields", INERT(integer, "1000")},
    {"active-defrag-threshold-lower", INERT(integer, "10")},
    {"active-defrag-threshold-upper", INERT(integer, "100")},
    {"active-expire-effort", INERT(integer, "1")},
    {"activerehashing", INERT(flag, "yes")},
    {"always-show-logo", INERT(flag, "no")},
    {"aof-rewrite-cpulist", "aof_rewrite_cpulist", INERT(text, "")},
    {"aof-rewrite-incremental-fsync", INERT(flag, "yes")},
    {"aof-timestamp-enabled", INERT(flag, "no")},
    {"aof-use-rdb-preamble", INERT(flag, "yes")},
    {"bgsave-cpulist", "bgsave_cpulist", INERT(text, "")},
    {"bio-cpulist", "bio_cpulist", INERT(text, "")},
    {"cluster-allow-pubsubshard-when-down", INERT(flag, "yes")},
    {"cluster-allow-reads-when-down", INERT(flag, "no")},
    {"cluster-allow-replica-migration", INERT(flag, "yes")},
    {"cluster-announce-bus-port", INERT(integer, "0")},
    {"cluster-announce-hostname", INERT(text, "")},
    {"cluster-announce-human-nodename", INERT(text, "")},
    {"cluster-announce-ip", INERT(text, "")},
    {"cluster-announce-port", INERT(integer, "0")},
    {"cluster-announce-tls-port", INERT(integer, "0")},
    {"cluster-config-file", INERT(text, "nodes.conf")},
    {"cluster-link-sendbuf-limit", INERT(bytes, "0")},
    {"cluster-migration-barrier", INERT(integer, "1")},
    {"cluster-node-timeout", INERT(integer, "15000")},
    {"cluster-port", INERT(integer, "0")},
    {"cluster-preferred-endpoint-type", INERT(text, "ip")},
    {"cluster-replica-no-failover", "cluster-slave-no-failover", INERT(flag, "no")},
    {"cluster-replica-validity-factor", "cluster-slave-validity-factor", INERT(integer, "10")},
    {"cluster-require-full-coverage", INERT(flag, "yes")},
    {"crash-log-enabled", INERT(flag, "yes")},
    {"crash-memcheck-enabled", INERT(flag, "yes")},
    {"dynamic-hz", INERT(flag, "yes")},
    {"enable-module-command", INERT(text, "no")},
    {"hash-max-listpack-entries", "hash-max-ziplist-entries", INERT(integer, "512")},
    {"hash-max-listpack-value", "hash-max-ziplist-value", INERT(bytes, "64")},
    {"hide-user-data-from-log", INERT(flag, "no")},
    {"ignore-warnings", INERT(phrase, "")},
    {"io-threads-do-reads", INERT(flag, "no")},
    {"jemalloc-bg-thread", INERT(flag, "yes")},
    {"latency-tracking", INERT(flag, "yes")},
    {"latency-tracking-info-percentiles", INERT(phrase, "50 99 99.9")},
    {"lazyfree-lazy-eviction", INERT(flag, "no")},
    {"lazyfree-lazy-expire", INERT(flag, "no")},
    {"lazyfree-lazy-server-del", INERT(flag, "no")},
    {"lazyfree-lazy-user-del", INERT(flag, "no")},
    {"lazyfree-lazy-user-flush", INERT(flag, "no")},
    {"lfu-decay-time", INERT(integer, "1")},
    {"lfu-log-factor", INERT(integer, "10")},
    {"list-compress-depth", INERT(integer, "0")},
    {"list-max-listpack-size", "list-max-ziplist-size", INERT(integer, "-2")},
    {"list-max-ziplist-entries", INERT(integer, "512")},
    {"list-max-ziplist-value", INERT(bytes, "64")},
    {"lookahead", INERT(integer, "16")},
    {"lua-replicate-commands", INERT(flag, "yes")},
    {"max-new-connections-per-cycle", INERT(integer, "10")},
    {"max-new-tls-connections-per-cycle", INERT(integer, "1")},
    {"maxmemory-eviction-tenacity", INERT(integer, "10")},
    {"maxmemory-samples", INERT(integer, "5")},
    {"no-appendfsync-on-rewrite", INERT(flag, "no")},
    {"oom-score-adj-values", INERT(phrase, "0 200 800")},
    {"proc-title-template", INERT(text, "{title} {listen-addr} {server-mode}")},
    {"rdb-del-sync-files", INERT(flag, "no")},
    {"rdb-save-incremental-fsync", INERT(flag, "yes")},
    {"rdbchecksum", INERT(flag, "yes")},
    {"rdbcompression", INERT(flag, "yes")},
    {"repl-backlog-ttl", INERT(integer, "3600")},
    {"repl-disable-tcp-nodelay", INERT(flag, "no")},
    {"repl-diskless-load", INERT(text, "disabled")},
    {"repl-diskless-sync", INERT(flag, "yes")},
    {"repl-diskless-sync-delay", INERT(integer, "5")},
    {"repl-diskless-sync-max-replicas", INERT(integer, "0")},
    {"repl-ping-replica-period", "repl-ping-slave-period", INERT(integer, "10")},
    {"replica-full-sync-buffer-limit", INERT(bytes, "0")},
    {"replica-ignore-disk-write-errors", INERT(flag, "no")},
    {"replica-lazy-flush", "slave-lazy-flush", INERT(flag, "no")},
    {"sanitize-dump-payload", INERT(text, "no")},
    {"set-max-intset-entries", INERT(integer, "512")},
    {"set-max-listpack-entries", INERT(integer, "128")},
    {"set-max-listpack-value", INERT(bytes, "64")},
    {"set-proc-title", INERT(flag, "yes")},
    {"stream-node-max-bytes", INERT(bytes, "4096")},
    {"tls-cluster", INERT(flag, "no")},
    {"zset-max-listpack-entries", "zset-max-ziplist-entries", INERT(integer, "128")},
    {"zset-max-listpack-value", "zset-max-ziplist-value", INERT(bytes, "64")},
};

const size_t directive_count = COUNT_OF(directives);

const struct directive *directive_find(struct slice name)
{
    for (const struct directive *row = directives; row < directives + directive_count; row++)
        if (slice_is(name, row->name) || (row->alias != NULL && slice_is(name, row->alias)))
            return row;
    return NULL;
}

const char *directive_unsupported(struct slice name)
{
    if (slice_is(name, "rename-command"))
        return "commands cannot be renamed; deny them with an ACL rule such as -flushall";
    if (slice_is(name, "loadmodule"))
        return "there are no modules";
    if (slice_is(name, "sentinel"))
        return "this server is not a Sentinel; run redis-sentinel or valkey-sentinel beside it";
    return NULL;
}
