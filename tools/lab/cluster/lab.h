/* The lab process's view of its cluster.
 *
 * One thread does everything. Event callbacks only move bytes and record what they saw. Work
 * with several steps, such as a failover, is straight-line code outside any callback, which turns
 * the loop while it waits, so that the relays and the front never stop. */
#pragma once

#include "proto/slots.h"
#include "tools/lab/base/certificates.h"
#include "tools/lab/base/channel.h"
#include "tools/lab/base/network.h"
#include "tools/lab/base/relay.h"
#include "tools/lab/cluster/folder.h"
#include "tools/lab/cluster/programs.h"
#include "tools/lab/front/front.h"

#include <jansson.h>

#define NODE_SOCKET "node.sock"

enum {
    OFFSET_MARKS = 1024,
    ID_SIZE = 41
};

enum role {
    ROLE_UNKNOWN,
    ROLE_PRIMARY,
    ROLE_REPLICA
};

/* From INFO coordination. */
struct membership {
    int64_t epoch;
    bool is_serving;
    bool in_sync;
    char state[32];
    char coordinator_status[32];
    char trouble[256];
};

/* What a node last said in INFO. -1 is a figure that it does not give. */
struct report {
    int64_t received_ms; /* 0 until the process has answered */
    enum role role;
    int upstream_port; /* a replica's primary, or the one that a Sentinel believes in */
    bool link_up;      /* and the data set is whole */
    bool handing_over;
    int64_t pid;
    int64_t offset;
    int64_t priority;
    int64_t lag_ms;
    int64_t keys;
    int64_t overdue_keys;
    int64_t commands;
    int64_t replicas; /* online, or known to a Sentinel */
    int64_t sentinels;
    char run_id[ID_SIZE];
    char history_id[ID_SIZE];
    struct membership membership;
};

enum node_kind {
    NODE_ABSENT = 0,
    NODE_DATA = 1 << 0,
    NODE_SENTINEL = 1 << 1,
    NODE_ETCD = 1 << 2,
};

enum port_use {
    PORT_PUBLIC, /* the one that the lab prints; other nodes dial it too, if there is no PORT_LINK
                  */
    PORT_LINK,
    PORT_TLS,   /* from --set tls-port */
    PORT_PLAIN, /* for scenarios and the checker, if the public one speaks TLS */
    PORT_USES
};

struct port {
    struct node *node;
    int number; /* 0 if the node has no such port */
    int holder_fd;
    ev_io listener;
};

struct node {
    struct lab *lab;
    enum node_kind kind;
    char name[8];
    size_t shard;
    char listen_host[16];
    char link_host[16]; /* by which other nodes know it */
    int port;           /* the public one's number */
    struct port ports[PORT_USES];
    struct path folder;
    int folder_fd;
    char socket_path[108];

    pid_t pid; /* 0 while down */
    ev_child watcher;
    bool paused;
    bool ended_by_lab;
    bool skips_recovery; /* as it starts */
    char crash[48];      /* how it last ended, if that was nobody's wish */

    struct faults faults;
    int64_t skew_ms;
    struct relay relay;
    struct network_host host; /* with --namespaces, in place of the relay */
    struct front_target front;

    struct channel channel;
    int probes_pending;
    struct report report;
    uint8_t slot_owners[SLOT_COUNT]; /* as it last said: a shard, or SHARDS_MAX for none */
    /* Missed a change of primary, and is told as soon as it can be reached. */
    bool misdirected;
};

/* When the primary was first seen at an offset. */
struct offset_mark {
    int64_t seen_ms;
    int64_t offset;
};

/* How applications and the lab itself get in. */
struct access {
    char *password; /* the default user's, or NULL */
    struct login login;
    struct tls_files tls_files;
    SSL_CTX *tls; /* NULL without TLS */
};

struct lab {
    struct ev_loop *loop;
    struct options options;
    struct programs programs;
    struct folder folder;
    struct access access;
    struct front front;
    struct network network;
    int64_t started_ms;
    int64_t advanced_ms; /* how far `advance` has moved every clock */
    bool quiet;
    bool stopping;
    bool hurried; /* an order waits behind one whose sender does not wait */

    /* Data nodes, with gaps where one was removed; from NODES_MAX on, Sentinels or etcd. */
    struct node nodes[PROCESSES_MAX];
    size_t node_count;
    size_t shard_count;
    /* Never NULL, but it may be down. */
    union {
        struct node *primaries[SHARDS_MAX];
        struct node *primary; /* of the first or only shard */
    };
    int64_t failover_count;
    bool review_due;
    bool traced_a_link;

    struct offset_mark marks[OFFSET_MARKS];
    size_t mark_count;

    json_t *events; /* the latest, as {"number", "at_ms", "text"} */
    int64_t event_count;
    json_t *orders; /* see journal.h */
    int64_t order_count;

    /* The judge and its findings, from judge/live/. NULL unless somebody has opened them. */
    struct monitor *monitor;
    struct tally *tally;

    int sentinel_port;
    int page_port;
    /* Told of each change of the first shard's primary, if set. */
    void (*on_switch)(void *context, const struct node *former, const struct node *successor);
    void *switch_context;
};

/* The first node of one of those kinds after that one, or from the start after NULL. */
struct node *lab_next(struct lab *lab, const struct node *after, unsigned kinds);

/* For `for (EACH_NODE(node, lab))`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_OF(it, lab, kinds)                   \
    struct node *it = lab_next(lab, NULL, kinds); \
    it != NULL;                                   \
    it = lab_next(lab, it, kinds)
/* NOLINTEND(bugprone-macro-parentheses) */
#define EACH_NODE(it, lab) EACH_OF(it, lab, NODE_DATA)
#define EACH_SENTINEL(it, lab) EACH_OF(it, lab, NODE_SENTINEL)
#define EACH_ETCD(it, lab) EACH_OF(it, lab, NODE_ETCD)
#define EACH_PROCESS(it, lab) EACH_OF(it, lab, ~0U)

/* By its name, as `primary`, or as `primary:SHARD`. */
struct node *lab_find_node(struct lab *lab, const char *name, struct failure *failure);
/* The same, or `etcd` for its members, or `all` for the data nodes, as a mask. 0 if unknown. */
uint64_t lab_find_nodes(struct lab *lab, const char *name, struct failure *failure);
bool lab_is_group(const char *name);
/* The data node with that public or link port, or NULL. */
struct node *lab_node_at(struct lab *lab, int64_t port);
struct node *lab_upstream_of(const struct node *node);
/* The primary at the top of the node's chain, or NULL. */
struct node *lab_root_of(struct node *node);
void lab_adopt_primary(struct lab *lab, struct node *successor);

/* Shards are named a, b and so on. */
const char *shard_name(size_t shard);
/* SHARDS_MAX if no shard can have that name. */
size_t shard_named(const char *name);

/* Records an event for the terminal, the page and whoever gave the current order. */
void lab_note(struct lab *lab, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Handles the events of one moment. The lab's own timer keeps that short. */
void lab_turn(struct lab *lab);
void lab_idle(struct lab *lab, int64_t length_ms);

static inline bool node_is_running(const struct node *node)
{
    return node->pid != 0 && !node->paused;
}

static inline bool node_is_isolated(const struct node *node)
{
    return node->faults.partitioned || node->faults.cut;
}

static inline bool nodes_are_separated(const struct node *one, const struct node *other)
{
    return faults_separate(&one->faults, &other->faults);
}

static inline struct node *node_primary(const struct node *node)
{
    return node->lab->primaries[node->shard];
}

/* The port by which other nodes know it. */
static inline int node_link_port(const struct node *node)
{
    return node->ports[PORT_LINK].number != 0 ? node->ports[PORT_LINK].number : node->port;
}

/* A connection of the lab's own, which passes neither the relay nor the front. */
static inline struct channel node_channel(const struct node *node)
{
    if (node->kind != NODE_DATA)
        return (struct channel){.loop = node->lab->loop, .port = node->port};
    return (struct channel){.loop = node->lab->loop,
                            .socket_path = node->socket_path,
                            .login = node->lab->access.login};
}
