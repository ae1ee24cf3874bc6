/* switchover and promote. */
#include "tools/common/duration.h"
#include "tools/ctl/verbs/verbs.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    /* Writes are held for so long at most, while a replica catches up. */
    DRAIN_MAX_MS = 5000
};

/* Sentinel would undo a change of roles that it did not make. */
static bool is_free_of_sentinel(struct ctl *ctl, const struct survey *survey,
                                struct connection *connection)
{
    if (survey->is_coordinated)
        return true;
    redisReply *reply = connection_call(connection, "CLIENT LIST TYPE pubsub");
    bool is_watched =
        reply != NULL && reply->str != NULL && strstr(reply->str, " name=sentinel-") != NULL;
    freeReplyObject(reply);
    return !is_watched ||
           STOP(ctl, "Sentinel decides these nodes' roles: send it SENTINEL FAILOVER instead");
}

static bool has_settled(const struct node *node)
{
    return node_says(node, "master_failover_state", "no-failover");
}

/* Without a coordinator, each node must be told who leads, and must remember it. */
static void tell_role(struct ctl *ctl, struct node *node, const struct node *primary)
{
    struct endpoint address;
    struct connection connection;
    bool is_told = connection_open(&connection, ctl, &node->endpoint) &&
                   (node == primary || !endpoint_parse(slice_of(primary->name), &address) ||
                    connection_order(&connection, "REPLICAOF %s %d", address.host, address.port));
    if (!is_told)
        ctl_warn(ctl, "%s was not told to follow %s: %s", node->name, primary->name,
                 connection.failure.text);
    else if (node_text(node, "config_file").len == 0)
        ctl_warn(ctl, "%s has no configuration file: change its replicaof before it restarts",
                 node->name);
    else if (!connection_order(&connection, "CONFIG REWRITE"))
        ctl_warn(ctl, "%s has not saved its role, so change its replicaof before it restarts: %s",
                 node->name, connection.failure.text);
    connection_close(&connection);
}

static void await_link(struct ctl *ctl, struct node *node)
{
    struct patience patience = patience_begin(ctl);
    int64_t read_bytes = 0;
    while (node_probe(node, ctl) && !node_follows(node) && patience_pause(&patience)) {
        ctl_progress(ctl, "Waiting for %s to follow", node->name);
        if (node_number(node, "master_sync_read_bytes", 0) > read_bytes)
            patience.until_ms = patience_begin(ctl).until_ms;
        read_bytes = MAX(read_bytes, node_number(node, "master_sync_read_bytes", 0));
    }
    if (!node_follows(node))
        ctl_warn(ctl, "%s does not follow the new primary yet: see its log", node->name);
}

/* Replicas further down a chain keep their places. */
static void regroup(struct ctl *ctl, const struct shard *shard, struct node *successor)
{
    tell_role(ctl, successor, successor);
    FOR_NODES (node, shard) {
        if (node != successor && node->info == NULL)
            ctl_warn(ctl, "%s cannot be reached: give it `replicaof` for %s before clients use it",
                     node->name, successor->name);
        else if (node != successor && (node == shard->primary || node->upstream == shard->primary))
            tell_role(ctl, node, successor);
    }
    FOR_NODES (node, shard) {
        if (node != successor && node->info != NULL)
            await_link(ctl, node);
    }
}

static bool announce(struct ctl *ctl, const struct shard *shard, const struct node *successor)
{
    ctl_say(ctl, "%s is now the primary of shard %s.", successor->name, shard->name);
    json_object_update_new(
        ctl->result,
        json_pack("{so so so}", "shard", json_text(shard->name), "primary",
                  json_text(successor->name), "former_primary",
                  shard->primary != NULL ? json_text(shard->primary->name) : json_null()));
    return true;
}

static bool await_serving(struct ctl *ctl, struct node *node)
{
    struct connection connection;
    struct patience patience = patience_begin(ctl);
    if (!node_connect(node, ctl, &connection))
        return false;
    connection_set_timeout(&connection, ctl->options.wait_ms);
    while (node_refresh(node, &connection) && !node_serves(node) && patience_pause(&patience))
        ctl_progress(ctl, "Waiting for %s to serve", node->name);
    connection_close(&connection);
    if (node->info == NULL)
        return node_fail(node, ctl, &connection);
    return node_serves(node) ||
           STOP(ctl, "%s does not serve yet: see `lapse-ctl status`", node->name);
}

/* switchover */

static bool can_succeed(const struct survey *survey, const struct node *node)
{
    return node_follows(node) && shard_has_in_sync(survey, node) &&
           (survey->is_coordinated || node->upstream == node->shard->primary);
}

/* replica-priority counts as it does for Sentinel: the lowest wins, and 0 never does. */
static struct node *choose_successor(const struct survey *survey, const struct shard *shard)
{
    struct node *best = NULL;
    FOR_NODES (node, shard) {
        int64_t priority = node_number(node, "slave_priority", 0);
        if (!can_succeed(survey, node) || priority == 0)
            continue;
        int64_t lead = best != NULL ? node_number(best, "slave_priority", 0) - priority : 1;
        if (lead == 0)
            lead = node_number(node, "slave_repl_offset", 0) -
                   node_number(best, "slave_repl_offset", 0);
        best = lead > 0 ? node : best;
    }
    return best;
}

static bool hand_over(struct ctl *ctl, const struct survey *survey, struct node *primary,
                      const struct node *successor, struct connection *connection)
{
    struct endpoint target;
    if (!endpoint_parse(slice_of(successor->name), &target))
        return STOP(ctl, "%s has no address that its primary knows", successor->name);
    if (!is_free_of_sentinel(ctl, survey, connection))
        return false;
    connection_set_timeout(connection, ctl->options.wait_ms);
    if (!connection_order(connection, "FAILOVER TO %s %d TIMEOUT %d", target.host, target.port,
                          (int)MIN(ctl->options.wait_ms, DRAIN_MAX_MS)))
        return node_fail(primary, ctl, connection);
    struct patience patience = patience_begin(ctl);
    patience.until_ms += DRAIN_MAX_MS;
    /* A node that steps down closes its clients' connections. */
    while ((node_refresh(primary, connection) || node_probe(primary, ctl)) &&
           !has_settled(primary)) {
        ctl_progress(ctl, "Waiting for %s to take over", successor->name);
        if (!patience_pause(&patience))
            return STOP(ctl, "%s is still handing over: see `lapse-ctl status`", primary->name);
    }
    return !node_is_primary(primary) ||
           STOP(ctl, "%s did not take over, and %s stays the primary: its log says why",
                successor->name, primary->name);
}

bool run_switchover(struct ctl *ctl, struct survey *survey)
{
    const struct options *options = &ctl->options;
    struct node *successor = NULL;
    if (options->operand != NULL &&
        (successor = survey_need_node(survey, ctl, options->operand)) == NULL)
        return false;
    const struct shard *shard = successor != NULL && options->shard == NULL
                                    ? successor->shard
                                    : survey_need_shard(survey, ctl, options->shard);
    struct node *primary = shard != NULL ? shard_need_primary(shard, ctl) : NULL;
    if (primary == NULL)
        return false;
    if (successor == primary)
        return announce(ctl, shard, primary);
    if (successor != NULL && (successor->shard != shard || !can_succeed(survey, successor)))
        return STOP(ctl, "%s is not a replica that is in sync with %s", successor->name,
                    primary->name);
    if (successor == NULL && (successor = choose_successor(survey, shard)) == NULL)
        return STOP(ctl, "%s has no replica that is in sync and may take over", primary->name);

    struct connection connection;
    int64_t began_us = monotonic_us();
    bool is_done = node_connect(primary, ctl, &connection) &&
                   hand_over(ctl, survey, primary, successor, &connection) &&
                   await_serving(ctl, successor);
    connection_close(&connection);
    if (!is_done)
        return false;
    json_object_set_new(ctl->result, "duration_us", json_integer(monotonic_us() - began_us));
    if (!survey->is_coordinated)
        regroup(ctl, shard, successor);
    return announce(ctl, shard, successor);
}

/* promote */

static void note_risk(struct ctl *ctl, json_t *risks, const struct failure *sentence)
{
    ctl_say(ctl, "  %s", sentence->text);
    json_array_append_new(risks, json_text(sentence->text));
}

#define RISK(...) (failure_set(&sentence, __VA_ARGS__), note_risk(ctl, risks, &sentence))

static void explain_risks(struct ctl *ctl, const struct survey *survey, const struct node *chosen)
{
    const struct shard *shard = chosen->shard;
    json_t *risks = json_array();
    struct failure sentence;
    int64_t offset = node_number(chosen, "master_repl_offset", 0);
    int64_t lag_ms = node_number(chosen, "replica_lag_ms", -1);
    ctl_say(ctl, "%s would lead shard %s with the %" PRId64 " keys that it has.", chosen->name,
            shard->name, node_key_count(chosen));
    if (node_serves(chosen))
        RISK("It serves as a primary, and has every write that it has acknowledged.");
    else if (survey->is_coordinated && shard_has_in_sync(survey, chosen))
        RISK("It is recorded as in sync, so only writes since that record may be lost.");
    else if (lag_ms >= 0)
        RISK("The writes of the last %" PRId64 " ms may be lost.", lag_ms);
    else
        RISK("It does not know how far behind it is: any write that it lacks is lost.");
    FOR_NODES (node, shard) {
        if (node == chosen)
            continue;
        if (node->info == NULL)
            RISK("%s cannot be asked. Writes that only it has are lost, and if it still takes "
                 "writes, so are those.",
                 node->name);
        else if (node_serves(node) && (node_is_fenced(node) || node_is_fenced(chosen)))
            RISK("%s serves as a primary, with %" PRId64 " keys, and would be demoted. Writes that "
                 "only it has are lost.",
                 node->name, node_key_count(node));
        else if (node_serves(node))
            RISK("%s still serves as the primary, and would be demoted. `lapse-ctl switchover` "
                 "does that and loses nothing.",
                 node->name);
        /* While writes go on, whichever replica is asked later seems further. */
        else if (node_number(node, "master_repl_offset", 0) > offset &&
                 !(node_follows(node) && shard_serves(shard)))
            RISK("%s has come further, with %" PRId64 " keys: promoting it may lose less.",
                 node->name, node_key_count(node));
    }
    if (!survey->is_coordinated && (shard->primary == NULL || shard->primary->info == NULL))
        RISK("Other replicas of that primary cannot be found from here: point them to %s.",
             chosen->name);
    json_object_set_new(ctl->result, "risks", risks);
}

static bool promote(struct ctl *ctl, const struct survey *survey, struct node *chosen,
                    struct connection *connection)
{
    if (!is_free_of_sentinel(ctl, survey, connection))
        return false;
    explain_risks(ctl, survey, chosen);
    if (!ctl_confirm(ctl, "Promote it?"))
        return false;
    connection_set_timeout(connection, ctl->options.wait_ms);
    return connection_order(connection,
                            survey->is_coordinated ? "LAPSE.PROMOTE" : "REPLICAOF NO ONE") ||
           node_fail(chosen, ctl, connection);
}

bool run_promote(struct ctl *ctl, struct survey *survey)
{
    const char *address = ctl->options.operand;
    struct node *chosen = address != NULL ? survey_need_node(survey, ctl, address) : survey->seed;
    if (chosen == NULL)
        return false;
    /* Under a coordinator, a primary whose record has vanished needs this too. */
    if (node_is_primary(chosen) &&
        (!survey->is_coordinated || (node_serves(chosen) && chosen == chosen->shard->primary &&
                                     node_text(chosen, "trouble").len == 0)))
        return announce(ctl, chosen->shard, chosen);
    struct connection connection;
    bool is_done = node_connect(chosen, ctl, &connection) &&
                   promote(ctl, survey, chosen, &connection) && await_serving(ctl, chosen);
    connection_close(&connection);
    if (is_done && !survey->is_coordinated)
        regroup(ctl, chosen->shard, chosen);
    return is_done && announce(ctl, chosen->shard, chosen);
}
