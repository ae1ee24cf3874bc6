#include "tools/lab/host/startup.h"

#include "tools/lab/base/loopback.h"
#include "tools/lab/cluster/catch_up.h"
#include "tools/lab/cluster/node.h"
#include "tools/lab/cluster/ports.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/shards.h"
#include "tools/lab/cluster/supervisor.h"

#include <sys/resource.h>

enum {
    READY_TIMEOUT_MS = 30000
};

/* The front takes two for each client. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool startup_prepare(struct lab *lab, struct failure *failure)
{
    const struct options *options = &lab->options;
    size_t count = options_node_count(options);
    size_t shard_size = (size_t)options->replicas + 1;
    allow_many_descriptors();
    /* All of these first, or another port might be given one of their numbers. */
    int holders[NODES_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        int port = options->port != 0 ? (int)(options->port + (int64_t)i) : 0;
        if ((holders[i] = loopback_reserve(port)) < 0) {
            ports_explain(port, "--port", failure);
            return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct node *node = &lab->nodes[i];
        node->shard = i / shard_size;
        if (i % shard_size == 0)
            lab->primaries[lab->shard_count++] = node;
        if (!node_prepare(node, lab, NODE_DATA, holders[i], failure))
            return false;
    }
    for (int64_t i = 0; i < options->etcd_members; i++)
        if (!node_prepare(&lab->nodes[NODES_MAX + i], lab, NODE_ETCD, loopback_reserve(0), failure))
            return false;
    return true;
}

static bool start_together(struct lab *lab, enum node_kind kind, bool primaries,
                           struct failure *failure)
{
    for (EACH_OF(node, lab, kind))
        if ((node == node_primary(node)) == primaries && !node_launch(node, failure))
            return false;
    for (EACH_OF(node, lab, kind))
        if ((node == node_primary(node)) == primaries && !node_await_start(node, failure))
            return false;
    return true;
}

static bool replicas_online(struct lab *lab, const void *context)
{
    (void)context;
    for (size_t shard = 0; shard < lab->shard_count; shard++)
        if (lab->primaries[shard]->report.replicas != lab->options.replicas)
            return false;
    return true;
}

static bool sentinels_agree(struct lab *lab, const void *context)
{
    (void)context;
    for (EACH_SENTINEL(sentinel, lab))
        if (sentinel->report.sentinels < SENTINEL_COUNT ||
            sentinel->report.replicas < lab->options.replicas)
            return false;
    return true;
}

/* A new primary would wait for replicas that might hold its data, and a new lab has none. */
static bool start_without_recovery(struct lab *lab, struct failure *failure)
{
    lab->primary->skips_recovery = true;
    bool started = start_together(lab, NODE_DATA, true, failure);
    lab->primary->skips_recovery = false;
    return started && probe_command(lab->primary, failure, "CONFIG SET recover-from-replicas yes");
}

/* Under etcd the first node of a shard founds it, and so it starts alone. */
static bool start_primaries(struct lab *lab, struct failure *failure)
{
    if (lab->programs.is_lapse && !lab->options.etcd &&
        options_setting(&lab->options, "recover-from-replicas") == NULL)
        return start_without_recovery(lab, failure);
    return start_together(lab, NODE_ETCD, false, failure) &&
           start_together(lab, NODE_DATA, true, failure) &&
           (!lab->options.etcd || catch_up_await(lab, NULL, failure));
}

bool startup_run(struct lab *lab, struct failure *failure)
{
    return start_primaries(lab, failure) && start_together(lab, NODE_DATA, false, failure) &&
           catch_up_await(lab, NULL, failure) &&
           (supervisor_wait(lab, replicas_online, NULL, READY_TIMEOUT_MS) ||
            FAIL(failure, "the primary does not list all its replicas as online")) &&
           (lab->options.shards == 0 || shards_assign(lab, failure)) &&
           start_together(lab, NODE_SENTINEL, false, failure) &&
           (supervisor_wait(lab, sentinels_agree, NULL, READY_TIMEOUT_MS) ||
            FAIL(failure, "the Sentinels did not find each other and the replicas"));
}
