/* Runs the commands that Redis writes to its append-only files and sends to its replicas.
 *
 * They go to lapse's own handlers, unchecked, since Redis has admitted them. Nothing expires
 * meanwhile: Redis has written a DEL wherever something did. */
#pragma once

#include "node/clients/pubsub/pubsub.h"
#include "node/scripting/host.h"
#include "proto/rdb/input.h"
#include "proto/request.h"

struct redis_replay {
    unsigned database;
    bool is_from_redis_8;  /* or later, as the snapshot before the commands has said */
    bool wants_ack;        /* REPLCONF GETACK has come; the caller resets it */
    struct buffer problem; /* after RDB_BAD: a clause */

    const struct config *node_config;
    struct config config; /* that, without the limits on values; its pointers are borrowed */
    struct store *store;
    struct node_state state;
    struct command_table table;
    struct call_host call_host;
    struct clients clients; /* only the one below, which scripts run for */
    struct pubsub pubsub;   /* with no subscribers: messages go out as changes */
    struct acl *acl;
    struct script_host script_host;
    struct scripting *scripting;
    struct client client;
    struct request_parser parser;
    struct request_progress progress;
    size_t scanned_len;     /* of a transaction whose EXEC has not come */
    struct buffer commands; /* that are parsed and wait to run */
};

struct redis_replay *redis_replay_create(struct store *store, const struct config *config,
                                         const struct log *log);
/* Before the store. Takes NULL. */
void redis_replay_destroy(struct redis_replay *replay);

/* Runs the whole commands and transactions at the start of `*bytes`, and moves past them. After
 * RDB_INCOMPLETE, pass the rest again with what follows it, or call redis_replay_drop_rest. After
 * RDB_BAD, `*bytes` starts at the command that failed. */
enum rdb_status redis_replay_run(struct redis_replay *replay, struct slice *bytes);
void redis_replay_drop_rest(struct redis_replay *replay);
