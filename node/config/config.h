/* The settings of one node. Modules read the fields through a const pointer, each time they need
 * one, so most run-time changes need no further action. Fields are named after their directives.
 * Texts are never NULL; an unset one is "". A text lasts until its directive is next set. */
#pragma once

#include "proto/buffer.h"

enum log_level {
    LEVEL_DEBUG,
    LEVEL_VERBOSE,
    LEVEL_NOTICE,
    LEVEL_WARNING,
    LEVEL_NOTHING
};
enum log_format {
    LOG_FORMAT_LEGACY,
    LOG_FORMAT_LOGFMT,
    LOG_FORMAT_JSON
};
enum log_timestamp_format {
    TIMESTAMP_LEGACY,
    TIMESTAMP_ISO8601,
    TIMESTAMP_MILLISECONDS
};
enum supervisor {
    SUPERVISED_NO,
    SUPERVISED_SYSTEMD,
    SUPERVISED_AUTO,
    SUPERVISED_UPSTART /* as auto */
};
enum expire_strategy {
    EXPIRE_TIMER,
    EXPIRE_SAMPLED,
    EXPIRE_LAZY
};
enum append_fsync {
    FSYNC_EVERYSEC,
    FSYNC_ALWAYS,
    FSYNC_NO
};
enum tls_auth_clients {
    TLS_AUTH_YES,
    TLS_AUTH_NO,
    TLS_AUTH_OPTIONAL
};
enum pubsub_default {
    PUBSUB_RESET_CHANNELS,
    PUBSUB_ALL_CHANNELS
};
/* Which connections may use a guarded feature. */
enum guard {
    GUARD_NO,
    GUARD_YES,
    GUARD_LOCAL
};

enum replica_expiry {
    REPLICA_EXPIRY_PRIMARY_CLOCK,
    REPLICA_EXPIRY_LOCAL_CLOCK,
    REPLICA_EXPIRY_RELATIVE_TTL,
    REPLICA_EXPIRY_NAIVE,
};

enum replica_writes {
    REPLICA_WRITES_REFUSE,
    REPLICA_WRITES_FORWARD,
};

enum replica_reads {
    REPLICA_READS_BOUNDED,
    REPLICA_READS_FRESH,
};

enum maxmemory_policy {
    POLICY_VOLATILE_LRU,
    POLICY_VOLATILE_LFU,
    POLICY_VOLATILE_RANDOM,
    POLICY_VOLATILE_TTL,
    POLICY_VOLATILE_LRM,
    POLICY_ALLKEYS_LRU,
    POLICY_ALLKEYS_LFU,
    POLICY_ALLKEYS_RANDOM,
    POLICY_ALLKEYS_LRM,
    POLICY_NOEVICTION,
};

/* Bits of shutdown-on-sigint and shutdown-on-sigterm, and the options of SHUTDOWN. */
enum {
    SHUTDOWN_SAVE = 1,
    SHUTDOWN_NOSAVE = 2,
    SHUTDOWN_NOW = 4,
    SHUTDOWN_FORCE = 8,
    /* These two concern only a cluster. */
    SHUTDOWN_SAFE = 16,
    SHUTDOWN_FAILOVER = 32,
};
/* Bits of tls-protocols. None set means the default, 1.2 and 1.3. */
enum {
    TLS_PROTOCOL_1 = 1,
    TLS_PROTOCOL_1_1 = 2,
    TLS_PROTOCOL_1_2 = 4,
    TLS_PROTOCOL_1_3 = 8
};

/* The bit of a notify-keyspace-events letter. 'A' is stored as the letters it stands for. */
#define NOTIFY_BIT(letter) (UINT64_C(1) << ((letter) < 'A' ? (letter) == '$' : (letter) - 'A' + 2))

enum output_class {
    OUTPUT_NORMAL,
    OUTPUT_REPLICA,
    OUTPUT_PUBSUB,
    OUTPUT_CLASS_COUNT
};

/* A limit of zero is no limit. */
struct output_limit {
    size_t hard_bytes;
    size_t soft_bytes;
    int64_t soft_seconds;
};

struct memory_share {
    size_t bytes;
    unsigned percent; /* 0 when given in bytes */
};

struct text_list {
    char **items;
    size_t count;
};

struct save_rule {
    int64_t seconds;
    int64_t changes;
};

#define CONFIG_LIST_MAX 16

struct save_rules {
    struct save_rule items[CONFIG_LIST_MAX];
    size_t count;
};

struct percentiles {
    double items[CONFIG_LIST_MAX];
    size_t count;
};

struct config_address {
    char *host; /* "" for none */
    int port;
};

struct expired_stream {
    struct buffer key;
    int64_t max_length; /* 0 when off */
};

struct config {
    char *file; /* absolute path of the configuration file, or "" */

    /* Process */
    bool daemonize;
    bool disable_thp;
    enum supervisor supervised;
    char *pidfile;
    char *dir; /* absolute; the process is expected to work in it */
    char *logfile;
    enum log_level loglevel;
    enum log_format log_format;
    enum log_timestamp_format log_timestamp_format;
    bool syslog_enabled;
    char *syslog_ident;
    int syslog_facility; /* 0 is user, 1 to 8 are local0 to local7 */
    int shutdown_timeout_seconds;
    unsigned shutdown_on_sigint;
    unsigned shutdown_on_sigterm;

    /* Connections */
    int metrics_port;
    struct text_list bind; /* "*" and "::*" are all interfaces; a leading '-' means optional */
    int port;
    char *unixsocket;
    unsigned unixsocketperm;
    char *unixsocketgroup;
    char *availability_zone;
    int tcp_backlog;
    int tcp_keepalive_seconds;
    int timeout_seconds;
    int io_threads;
    size_t maxclients;
    size_t proto_max_bulk_len;
    size_t client_query_buffer_limit;
    struct output_limit output_limits[OUTPUT_CLASS_COUNT];

    /* Access */
    bool protected_mode;
    char *requirepass;
    char *aclfile;
    struct buffer users;   /* of struct config_user */
    struct buffer renames; /* of struct config_rename */
    size_t acllog_max_len;
    enum pubsub_default acl_pubsub_default;
    enum guard enable_protected_configs;
    enum guard enable_debug_command;

    /* TLS */
    int tls_port;
    bool tls_replication;
    enum tls_auth_clients tls_auth_clients;
    char *tls_cert_file;
    char *tls_key_file;
    char *tls_key_file_pass;
    char *tls_client_cert_file;
    char *tls_client_key_file;
    char *tls_client_key_file_pass;
    char *tls_ca_cert_file;
    char *tls_ca_cert_dir;
    char *tls_dh_params_file;
    unsigned tls_protocols;
    char *tls_ciphers;
    char *tls_ciphersuites;
    bool tls_prefer_server_ciphers;
    int tls_auto_reload_interval_seconds;
    bool tls_session_caching;
    int tls_session_cache_size;
    int tls_session_cache_timeout_seconds;

    /* Keys and memory */
    unsigned databases;
    enum expire_strategy expire_strategy;
    char *hash_seed;
    bool import_mode;
    int hz;
    uint64_t notify_keyspace_events; /* of NOTIFY_BIT */
    struct expired_stream expired_stream;
    struct memory_share maxmemory;         /* bytes is always filled in; 0 is no limit */
    struct memory_share maxmemory_clients; /* read through config_maxmemory_clients() */
    enum maxmemory_policy maxmemory_policy;
    bool activedefrag;
    size_t hll_sparse_max_bytes;
    size_t stream_idmp_duration_s;
    size_t stream_idmp_maxsize;
    size_t stream_node_max_entries;

    /* Replication */
    struct config_address replicaof; /* kept current through config_set_replicaof() */
    char *masteruser;
    char *masterauth;
    enum replica_expiry replica_expiry;
    enum replica_reads replica_reads;
    enum replica_writes replica_writes;
    int64_t replica_max_lag_ms;
    bool replica_serve_stale_data;
    int64_t replica_wait_ms;
    int replica_priority;
    bool replica_announced;
    char *replica_announce_ip;
    int replica_announce_port;
    size_t repl_backlog_size;
    int repl_backlog_ttl_seconds;
    int repl_ping_period_seconds;
    int repl_timeout_seconds;
    int min_replicas_to_write;
    int min_replicas_max_lag_seconds;
    int sync_replicas;
    int64_t sync_timeout_ms;
    bool recover_from_replicas;

    /* Coordination */
    char *coordinator; /* URLs in lower case, with commas between them and no last slash */
    char *coordinator_prefix;
    char *shard;
    int64_t failover_after_ms;
    char *coordinator_user;
    char *coordinator_password;
    char *coordinator_ca_cert_file;
    char *coordinator_cert_file;
    char *coordinator_key_file;
    bool cluster_enabled;

    /* Persistence */
    struct save_rules save;
    char *dbfilename;
    bool stop_writes_on_bgsave_error;
    bool appendonly;
    enum append_fsync appendfsync;
    char *appendfilename;
    char *appenddirname;
    bool aof_load_truncated;
    int auto_aof_rewrite_percentage;
    size_t auto_aof_rewrite_min_size;

    /* Scripts */
    int64_t busy_reply_threshold_ms;
    size_t script_memory_limit;

    /* Observing */
    int64_t slowlog_log_slower_than_us; /* negative is off */
    size_t slowlog_max_len;
    size_t slowlog_entry_max_argc;
    size_t slowlog_entry_max_string_len;
    int64_t commandlog_request_larger_than; /* negative is off */
    size_t commandlog_large_request_max_len;
    int64_t commandlog_reply_larger_than; /* likewise */
    size_t commandlog_large_reply_max_len;
    bool latency_tracking;
    struct percentiles latency_tracking_info_percentiles;
    int64_t latency_monitor_threshold_ms;
    size_t tracking_table_max_keys;

    /* Private to node/config/. */
    struct directive_state *states;
    struct buffer listeners;
};

/* Every directive has its default. */
void config_init(struct config *config);
void config_free(struct config *config);

/* Functions that can fail append one line with the cause to `error`, without a line end. */

/* Reads `[FILE] [-] [--directive value...]...`, the arguments after the program's name. */
bool config_load_arguments(struct config *config, int count, char *const *arguments,
                           struct buffer *error);
/* Erases passwords from those arguments, which every user of the machine can read with ps. */
void config_hide_secret_arguments(int count, char *const *arguments);
/* Reads the text of a file. `name` is for error messages. */
bool config_load_text(struct config *config, const char *name, struct slice text,
                      struct buffer *error);
/* Appends the names of the directives that were given but have no effect, if any. */
void config_list_inert(const struct config *config, struct buffer *names);

/* Runs once the new values are in the fields. After a refusal the old values are put back, and the
 * listeners that had run do so again. */
typedef bool config_listener_fn(void *context, struct buffer *error);
/* `patterns` is a constant list of globs for directive names, such as "port bind tls-*". */
void config_listen(struct config *config, const char *patterns, config_listener_fn *listener,
                   void *context);

/* Sets all the names and values in `words`, or none. The error is the text for CONFIG SET.
 * Only a privileged caller may change the directives that name files. */
bool config_set(struct config *config, const struct slice *words, size_t count, bool privileged,
                struct buffer *error);

typedef void config_value_fn(void *context, struct slice name, struct slice value);
/* Visits, once each, the names that match any of the globs. */
void config_get(const struct config *config, const struct slice *patterns, size_t count,
                config_value_fn *visit, void *context);
/* Appends the value of a directive that is known to exist. */
void config_format(const struct config *config, const char *name, struct buffer *value);
/* Whether the directive's value must stay out of logs. */
bool config_is_secret(struct slice name);

/* An empty host means none. No listener runs. */
void config_set_replicaof(struct config *config, struct slice host, int port);

/* Brings the file up to date with the fields, atomically. The error is the text for the command. */
bool config_rewrite(const struct config *config, struct buffer *error);

static inline bool config_is_coordinated(const struct config *config)
{
    return config->coordinator[0] != '\0';
}

static inline size_t config_maxmemory_clients(const struct config *config)
{
    const struct memory_share *share = &config->maxmemory_clients;
    return share->percent > 0 ? config->maxmemory.bytes / 100 * share->percent : share->bytes;
}
