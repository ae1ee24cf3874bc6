/* The options of every subcommand, and of a scenario's `cluster` line. */
#pragma once

#include "tools/common/failure.h"

#include <stddef.h>
#include <stdint.h>

enum {
    REPLICAS_MAX = 15,
    NODES_MAX = 48,
    SHARDS_MAX = 16,
    SENTINEL_COUNT = 3,
    ETCD_MEMBERS_MAX = 3,
    PROCESSES_MAX = NODES_MAX + 3,
    HELP_COLUMNS = 31,
    SETTINGS_MAX = 32,
    OPERANDS_MAX = 8,
    DEFAULT_PORT = 7379
};

enum option_group {
    OPTIONS_FOLDER = 1 << 0,
    OPTIONS_SERVER = 1 << 1,
    OPTIONS_SHAPE = 1 << 2,
    OPTIONS_UP = 1 << 3,
    OPTIONS_JSON = 1 << 4,
    OPTIONS_CHECK = 1 << 5,
    OPTIONS_AUDIT = 1 << 6,
    OPTIONS_PORT = 1 << 10,
    OPTIONS_STEP = 1 << 11,
};

struct lab;

/* Runs in the lab's process, from when the cluster is ready until just before it stops. */
struct companion {
    bool (*open)(void *context, struct lab *lab, struct failure *failure);
    void (*close)(void *context);
    void *context;
};

struct audit_options {
    const char *const *command; /* what follows `--`, up to a NULL */
    const char *scenario;
    const char *faults;
    const char *junit;
    int64_t seed; /* -1 if not given */
    int64_t timeout_ms;
};

/* Texts are borrowed from the arguments. NULL, and -1 for a port, mean not given. */
struct options {
    const char *folder;
    const char *server;
    const char *sentinel_server;
    const char *etcd_server;
    const char *name;
    const char *password;
    const char *settings[SETTINGS_MAX]; /* NAME=VALUE */
    size_t setting_count;
    int64_t replicas;
    int64_t shards; /* 0 without Redis Cluster's protocol */
    int64_t etcd_members;
    int64_t port;
    int64_t sentinel_port;
    int64_t page_port;
    int64_t seed;
    int64_t duration_ms;
    int64_t fault_count; /* 0 to go by the duration */
    bool detach;
    bool no_failover;
    bool sentinel;
    bool etcd;
    bool namespaces;
    bool tls;
    bool persist;
    bool step;
    bool real_clocks;
    bool json;
    bool page; /* even for a private lab */
    struct audit_options audit;
    const struct companion *companion;
    const char *operands[OPERANDS_MAX];
    size_t operand_count;
    unsigned groups_given;
};

struct options options_default(void);
/* Accepts the options of the groups in that mask, in any order among the operands. */
bool options_parse(struct options *options, unsigned groups, const char *const *arguments,
                   size_t count, struct failure *failure);
void options_print_help(unsigned groups);

/* The last value that --set gave the directive, or NULL. */
const char *options_setting(const struct options *options, const char *name);
/* The first node's port from --set tls-port, or 0. */
int options_tls_port(const struct options *options);
size_t options_node_count(const struct options *options);
