/* What Sentinel tells clients, for those that stand in for one: a node under a coordinator, and the
 * lab. */
#pragma once

#include "proto/reply.h"

#define SENTINEL_SWITCH_CHANNEL "+switch-master"

struct sentinel_address {
    struct slice host;
    int port;
};

struct sentinel_node {
    struct sentinel_address address;
    char run_id[41];
    bool is_down;
    bool is_disconnected;
    bool reports_primary; /* as its role */

    /* Of a replica. */
    struct sentinel_address upstream;
    bool link_is_up;
    int64_t priority;
    int64_t offset;
};

/* What Sentinel calls a master: a primary and its replicas, under one name. */
struct sentinel_service {
    const char *name;
    struct sentinel_node primary;
    uint64_t epoch;
    bool is_in_doubt;        /* clients should ask elsewhere */
    struct buffer replicas;  /* of struct sentinel_node */
    struct buffer sentinels; /* likewise: the others that answer for it */
};

struct sentinel_source {
    void *context;
    size_t count;
    /* NULL if no service has that index now. */
    const char *(*name_of)(void *context, size_t index);
    /* Fills in a service that has only its name. */
    void (*describe)(void *context, size_t index, struct sentinel_service *service);
    /* Replies to SENTINEL FAILOVER. */
    void (*fail_over)(void *context, struct reply *out);
};

/* `argv` starts with the word SENTINEL. */
void sentinel_answer(const struct sentinel_source *source, const struct slice *argv, size_t argc,
                     struct reply *out);

/* The messages for +switch-master, and for the +slave that follows it. */
void sentinel_format_switch(struct buffer *message, const char *name,
                            struct sentinel_address former, struct sentinel_address successor);
void sentinel_format_replica(struct buffer *message, const char *name,
                             struct sentinel_address replica, struct sentinel_address primary);
