#include "tools/ctl/survey/problems.h"

#include <inttypes.h>

enum {
    NOTABLE_LAG_MS = 1000
};

static PRINTF_LIKE void note(json_t *problems, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    json_array_append_new(problems, json_text(text.data));
    buffer_free(&text);
}

static void check_replica(json_t *problems, const struct survey *survey, const struct node *node)
{
    int64_t lag_ms = node_number(node, "replica_lag_ms", 0);
    if (node_says(node, "master_sync_in_progress", "1"))
        note(problems, "%s is taking a full copy, and has %" PRId64 " keys of it so far",
             node->name, node_number(node, "master_sync_loaded_keys", 0));
    else if (!node_follows(node))
        note(problems, "%s has no link to a primary", node->name);
    else if (lag_ms >= NOTABLE_LAG_MS)
        note(problems, "%s is %" PRId64 " ms behind", node->name, lag_ms);
    else if (!shard_has_in_sync(survey, node))
        note(problems, "%s is not in sync, so it cannot take over", node->name);
}

static void check_primary(json_t *problems, const struct node *node)
{
    if (node != node->shard->primary)
        note(problems, "%s calls itself a primary, but is not this shard's", node->name);
    else if (node_says(node, "recovery_state", "recovering"))
        note(problems, "%s is fetching its data from a replica", node->name);
    else if (node_says(node, "recovery_state", "waiting-for-replicas"))
        note(problems, "%s has restarted, and waits to hear from its replicas", node->name);
    else if (node_says(node, "master_failover_state", "waiting-for-sync"))
        note(problems, "%s holds writes while it hands over to a replica", node->name);
}

static void check_node(json_t *problems, const struct survey *survey, const struct node *node)
{
    if (node->info == NULL) {
        note(problems, "%s cannot be asked: %s", node->name, node->silence.text);
        return;
    }
    if (node_says(node, "loading", "1"))
        note(problems, "%s is loading its files", node->name);
    else if (survey->is_coordinated && !node_says(node, "shard", node->shard->name))
        note(problems, "%s is recorded in this shard, but is not configured for it", node->name);
    else if (node_is_primary(node))
        check_primary(problems, node);
    else
        check_replica(problems, survey, node);
    struct slice trouble = node_text(node, "trouble");
    if (trouble.len > 0)
        note(problems, "%s says: %.*s", node->name, SLICE_FORMAT(trouble));
    if (survey->is_coordinated && node_says(node, "coordinator_status", "down"))
        note(problems, "%s cannot reach the coordinator, which a failover needs", node->name);
    if (node_says(node, "rdb_last_bgsave_status", "err"))
        note(problems, "%s could not save its snapshot", node->name);
    if (node_says(node, "aof_last_write_status", "err"))
        note(problems, "%s cannot write its append-only file", node->name);
}

json_t *problems_of_shard(const struct survey *survey, const struct shard *shard)
{
    json_t *problems = json_array();
    if (!shard_serves(shard))
        note(problems,
             "Shard %s has no primary that serves. If none %s, `lapse-ctl promote` makes one",
             shard->name, survey->is_coordinated ? "takes over" : "comes back");
    FOR_NODES (node, shard)
        check_node(problems, survey, node);
    return problems;
}

json_t *problems_of_cluster(const struct survey *survey)
{
    json_t *problems = json_array();
    for (size_t i = 0; i < BUFFER_COUNT(&survey->faults, struct failure); i++)
        note(problems, "%s", BUFFER_ITEMS(&survey->faults, struct failure)[i].text);
    struct slot_set unowned = survey_unowned_slots(survey);
    if (slot_set_count(&unowned) > 0)
        note(problems, "%u slots belong to no shard: `lapse-ctl rebalance` assigns them",
             slot_set_count(&unowned));
    return problems;
}
