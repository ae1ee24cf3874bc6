/* What the files of node/admin/ share. Every handler's context is the admin. */
#pragma once

#include "node/config/version.h"
#include "node/engine/state/engine.h"
#include "node/types/call/help.h"

/* Needs no data, so it runs in any state of the node. */
#define CMD_ANY_STATE (CMD_LOADING | CMD_STALE)
/* About the caller's own connection, which a script has none of. */
#define CMD_OWN (CMD_ANY_STATE | CMD_NO_SCRIPT)
#define CMD_OPERATOR (CMD_OWN | CMD_ADMIN)

enum {
    RUN_ID_BYTES = 20,
    RATE_SAMPLES = 16
};

struct admin;

/* Appends "name:value\r\n" lines to a section of INFO, which is named in lower case. */
typedef void info_fn(void *context, struct buffer *text);
void admin_add_info(struct admin *admin, const char *section, info_fn *write, void *context);

/* Memory outside the store and the clients. It counts in used_memory, and has a field of INFO. */
typedef size_t memory_fn(void *context);
void admin_add_memory(struct admin *admin, const char *field, memory_fn *measure, void *context);

struct info_source {
    const char *section;
    info_fn *write;
    void *context;
};

struct memory_source {
    const char *field;
    memory_fn *measure;
    void *context;
};

struct rate_sample {
    int64_t at_us;
    uint64_t commands;
    uint64_t input_bytes;
    uint64_t output_bytes;
    uint64_t replication_input_bytes;
    uint64_t replication_output_bytes;
    struct turn_stats turns;
};

struct admin {
    struct engine *engine;
    struct config *config;
    int64_t started_at_us;
    struct buffer run_id;
    struct cluster_commands *cluster_commands;

    struct buffer info_sources;   /* struct info_source, in the order of INFO */
    struct buffer memory_sources; /* struct memory_source */

    struct rate_sample samples[RATE_SAMPLES]; /* a ring, by tick_count */
    size_t tick_count;
    int64_t next_tick_us;
    size_t overhead_bytes; /* as last measured */
    size_t peak_bytes;

    struct buffer announced_primaries; /* by +switch-master, for each shard */
    uint64_t announced_change_count;   /* the directory's */
};

extern const struct command_family connection_commands, client_commands, command_commands,
    config_commands, info_commands, acl_commands, diagnostic_commands, log_commands,
    hotkeys_commands, debug_commands, memory_commands, server_commands, restore_commands,
    discovery_commands, standalone_commands, redirection_commands;

/* Redis's clock for idle times has 24 bits. */
static inline int64_t lru_clock_of(int64_t unix_seconds)
{
    return unix_seconds & 0xffffff;
}

static inline bool guard_admits(enum guard guard, const struct client *client)
{
    return guard == GUARD_YES || (guard == GUARD_LOCAL && client->is_local);
}

/* Both free the text. An error gets the code ERR. */
void reply_outcome(struct reply *reply, bool succeeded, struct buffer *error);
void reply_report(struct reply *reply, struct buffer *text);

struct named_flag {
    const char *name;
    bool is_set;
};

/* A set of the names of those that are set. */
void reply_flags(struct reply *reply, const struct named_flag *flags, size_t count,
                 void (*reply_name)(struct reply *reply, const char *name));
