#include "tools/lab/base/loopback.h"
#include "tools/lab/cluster/catch_up.h"
#include "tools/lab/cluster/node.h"
#include "tools/lab/cluster/shards.h"
#include "tools/lab/cluster/verbs/verb.h"

static bool run_kill(const struct request *request)
{
    node_kill(request->node);
    lab_note(request->lab, "%s killed", request->whom);
    return true;
}

static bool run_stop(const struct request *request)
{
    if (!node_stop(request->node, request->failure))
        return false;
    lab_note(request->lab, "%s stopped", request->whom);
    return true;
}

static bool start(struct node *node, struct failure *failure)
{
    bool started = node_launch(node, failure) && node_await_start(node, failure);
    if (!started)
        node_kill(node);
    return started;
}

static void note_start(struct node *node, const char *how)
{
    struct lab *lab = node->lab;
    if (node->kind != NODE_DATA || lab->options.etcd)
        lab_note(lab, "%s %s", node->name, how);
    else if (node == lab->primary)
        lab_note(lab, "%s %s as the primary", node->name, how);
    else
        lab_note(lab, "%s %s as a replica of %s", node->name, how, lab->primary->name);
}

static bool run_restart(const struct request *request)
{
    node_kill(request->node);
    if (!start(request->node, request->failure))
        return false;
    note_start(request->node, "restarted");
    return true;
}

static bool run_pause(const struct request *request)
{
    node_set_paused(request->node, true);
    lab_note(request->lab, "%s paused", request->whom);
    return true;
}

static bool run_resume(const struct request *request)
{
    node_set_paused(request->node, false);
    lab_note(request->lab, "%s resumed", request->whom);
    return true;
}

static void discard(struct node *node)
{
    struct lab *lab = node->lab;
    struct path folder = node->folder;
    for (EACH_PROCESS(other, lab)) {
        relay_drop_caller(&other->relay, &node->faults);
        faults_forget(&other->faults, &node->faults);
    }
    node_release(node);
    folder_remove_tree(folder.text);
}

static bool run_add(const struct request *request)
{
    struct lab *lab = request->lab;
    const char *word = request->order->word;
    size_t shard = *word != '\0' ? shard_named(word) : 0;
    if (*word != '\0' && lab->options.shards == 0)
        return FAIL(request->failure, "this lab has no shards: start it with --shards");
    if (shard > lab->shard_count || shard == SHARDS_MAX)
        return FAIL(request->failure,
                    "unknown shard '%s': this lab has a to %s, and a new one "
                    "takes the next letter",
                    word, shard_name(lab->shard_count - 1));
    struct node *node = lab->nodes;
    while (node < lab->nodes + NODES_MAX && node->kind != NODE_ABSENT)
        node++;
    if (node == lab->nodes + NODES_MAX)
        return FAIL(request->failure, "a lab has at most %d nodes", NODES_MAX);
    int64_t usual = lab->options.port != 0 ? lab->options.port + (node - lab->nodes) : 0;
    int fd = loopback_reserve(usual <= PORT_MAX ? (int)usual : 0);
    node->shard = shard;
    if (!node_prepare(node, lab, NODE_DATA, fd >= 0 ? fd : loopback_reserve(0), request->failure)) {
        discard(node);
        return false;
    }
    bool founds_shard = shard == lab->shard_count;
    if (founds_shard)
        lab->primaries[lab->shard_count++] = node;
    if (!start(node, request->failure)) {
        lab->shard_count -= founds_shard;
        discard(node);
        return false;
    }
    char how[32];
    snprintf(how, sizeof how, "added on port %d", node->port);
    note_start(node, how);
    return catch_up_await(lab, node, request->failure);
}

static bool run_remove(const struct request *request)
{
    struct node *node = request->node;
    if (node == node_primary(node))
        return FAIL(request->failure, "%s is the primary: give `failover` first", node->name);
    node_kill(node);
    if (request->lab->options.etcd && !shards_forget(node, request->failure))
        return false;
    lab_note(request->lab, "%s removed", node->name);
    discard(node);
    return true;
}

#define ANY_PROCESS (TAKES_NODE | TAKES_GROUP | FOR_EACH | SUITS_SENTINELS | SUITS_ETCD)

const struct verb process_verbs[] = {
    {"kill", "NODE", 1, 1, ANY_PROCESS | NEEDS_PROCESS | ENDS_PROCESS, NULL, run_kill,
     "end a node with SIGKILL"},
    {"stop", "NODE", 1, 1, ANY_PROCESS | NEEDS_PROCESS | ENDS_PROCESS, NULL, run_stop,
     "have it shut down, with SIGTERM"},
    {"restart", "NODE", 1, 1, ANY_PROCESS | AWAITS_REPLICAS, NULL, run_restart,
     "start a node again, killing it first if it runs"},
    {"pause", "NODE", 1, 1, ANY_PROCESS | NEEDS_PROCESS, NULL, run_pause,
     "freeze a node's process"},
    {"resume", "NODE", 1, 1, ANY_PROCESS | NEEDS_PROCESS | AWAITS_REPLICAS, NULL, run_resume,
     "let it go on"},
    {"add", "[SHARD]", 0, 1, 0, verb_parse_word, run_add, "start one more node"},
    {"remove", "NODE", 1, 1, TAKES_NODE, NULL, run_remove, "take a replica away for good"},
    {0},
};
