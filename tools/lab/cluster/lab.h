/* The lab process's view of its cluster.
 *
 * One thread does everything. Event callbacks only move bytes and record what they saw. Work
 * with several steps, such as a failover, is straight-line code outside any callback, which turns
 * the loop while it waits, so that the relays never stop. */
#pragma once

#include "tools/lab/base/channel.h"
#include "tools/lab/base/relay.h"
#include "tools/lab/cluster/folder.h"
#include "tools/lab/cluster/programs.h"

#include <jansson.h>

enum {
    OFFSET_MARKS = 1024,
    ID_SIZE = 41
};

enum role {
    ROLE_UNKNOWN,
    ROLE_PRIMARY,
    ROLE_REPLICA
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
};

struct node {
    struct lab *lab;
    char name[8];
    bool is_sentinel;
    int port;
    int port_holder_fd;
    struct path folder;

    pid_t pid; /* 0 while down */
    ev_child watcher;
    bool paused;
    bool killed_by_lab;
    char crash[48]; /* how it last ended, if that was nobody's wish */

    struct faults faults;
    int64_t skew_ms;
    struct relay relay;

    struct channel channel;
    int probes_pending;
    struct report report;
    /* Missed a change of primary, and is told as soon as it can be reached. */
    bool misdirected;
};

/* When the primary was first seen at an offset. */
struct offset_mark {
    int64_t seen_ms;
    int64_t offset;
};

struct lab {
    struct ev_loop *loop;
    struct options options;
    struct programs programs;
    struct folder folder;
    int64_t started_ms;
    bool quiet;
    bool stopping;

    /* Data nodes, then Sentinels. */
    struct node nodes[NODES_MAX + SENTINEL_COUNT];
    size_t node_count;
    size_t sentinel_count;
    struct node *primary; /* never NULL, but it may be down */
    bool review_due;
    bool traced_a_link;

    struct offset_mark marks[OFFSET_MARKS];
    size_t mark_count;

    json_t *events; /* the latest, as {"number", "at_ms", "text"} */
    int64_t event_count;

    int sentinel_port;
    int page_port;
    /* Told of each change of primary, if set. */
    void (*on_switch)(void *context, const struct node *former, const struct node *successor);
    void *switch_context;
};

/* For `for (EACH_NODE(node, lab))`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_BETWEEN(it, first, end) \
    struct node *it = (first);       \
    it < (end);                      \
    it++
/* NOLINTEND(bugprone-macro-parentheses) */
#define NODES_END(lab) ((lab)->nodes + (lab)->node_count)
#define SENTINELS_END(lab) (NODES_END(lab) + (lab)->sentinel_count)
#define EACH_NODE(it, lab) EACH_BETWEEN(it, (lab)->nodes, NODES_END(lab))
#define EACH_SENTINEL(it, lab) EACH_BETWEEN(it, NODES_END(lab), SENTINELS_END(lab))
#define EACH_PROCESS(it, lab) EACH_BETWEEN(it, (lab)->nodes, SENTINELS_END(lab))

struct node *lab_find_node(struct lab *lab, const char *name, struct failure *failure);
struct node *lab_upstream_of(const struct node *node);
/* The primary at the top of the node's chain, or NULL. */
struct node *lab_root_of(struct node *node);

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
