#include "tools/ctl/survey/problems.h"
#include "tools/ctl/verbs/verbs.h"

#include <inttypes.h>
#include <sys/param.h>

static const char *role_of(const struct node *node)
{
    if (node->info == NULL)
        return "down";
    return node_is_primary(node) ? "primary" : "replica";
}

/* Negative if it is unknown. */
static int64_t lag_ms_of(const struct node *node)
{
    return node_is_primary(node) ? 0 : node_number(node, "replica_lag_ms", -1);
}

static unsigned slot_count_of(const struct survey *survey, const struct shard *shard)
{
    return survey->is_cluster ? slot_set_count(&shard->record.slots) : SLOT_COUNT;
}

static json_t *count_or_null(int64_t count)
{
    return count >= 0 ? json_integer(count) : json_null();
}

static json_t *describe_node(const struct survey *survey, const struct node *node)
{
    const char *offset = node_is_primary(node) ? "master_repl_offset" : "slave_repl_offset";
    return json_pack("{so ss sb so so so}", "name", json_text(node->name), "role", role_of(node),
                     "in_sync", shard_has_in_sync(survey, node), "lag_ms",
                     count_or_null(lag_ms_of(node)), "offset",
                     count_or_null(node_number(node, offset, -1)), "keys",
                     count_or_null(node->info != NULL ? node_key_count(node) : -1));
}

static json_t *describe_move(const struct node *primary)
{
    if (primary == NULL || !node_is_moving_slots(primary))
        return json_null();
    const struct move_report *move = &primary->move;
    return json_pack("{so sI sI}", "to", json_text(move->target), "keys_sent",
                     (json_int_t)move->keys_sent, "keys_total", (json_int_t)move->keys_total);
}

static json_t *describe_shard(const struct survey *survey, const struct shard *shard,
                              json_t *problems)
{
    json_t *in_sync = json_array();
    json_t *nodes = json_array();
    FOR_NODES (node, shard) {
        json_array_append_new(nodes, describe_node(survey, node));
        if (shard_has_in_sync(survey, node))
            json_array_append_new(in_sync, json_text(node->name));
    }
    return json_pack("{so si so so sb so so so so so}", "name", json_text(shard->name), "slots",
                     (int)slot_count_of(survey, shard), "primary",
                     shard->primary != NULL ? json_text(shard->primary->name) : json_null(),
                     "in_sync", in_sync, "is_serving", shard_serves(shard), "epoch",
                     count_or_null(survey->is_coordinated ? (int64_t)shard->record.epoch : -1),
                     "slot_ranges",
                     survey->is_cluster ? json_slot_ranges(&shard->record.slots) : json_null(),
                     "move", describe_move(shard->primary), "nodes", nodes, "problems", problems);
}

static void print_node(struct ctl *ctl, const struct survey *survey, const struct node *node,
                       int name_width)
{
    char lag[32] = "-";
    char keys[32] = "-";
    if (!node_is_primary(node) && lag_ms_of(node) >= 0)
        snprintf(lag, sizeof lag, "%" PRId64 " ms", lag_ms_of(node));
    if (node->info != NULL)
        snprintf(keys, sizeof keys, "%" PRId64, node_key_count(node));
    ctl_say(ctl, "  %-*s  %-7s  %-7s  %8s  %10s", name_width, node->name, role_of(node),
            shard_has_in_sync(survey, node) ? "yes" : "no", lag, keys);
}

static void print_shard(struct ctl *ctl, const struct survey *survey, const struct shard *shard)
{
    int name_width = 0;
    FOR_NODES (node, survey)
        name_width = MAX(name_width, (int)strlen(node->name));
    if (survey->is_cluster)
        ctl_say(ctl, "Shard %s: epoch %" PRIu64 ", %u slots", shard->name, shard->record.epoch,
                slot_count_of(survey, shard));
    else if (survey->is_coordinated)
        ctl_say(ctl, "Shard %s: epoch %" PRIu64, shard->name, shard->record.epoch);
    else
        ctl_say(ctl, "Shard %s: no coordinator", shard->name);
    ctl_say(ctl, "  %-*s  %-7s  %-7s  %8s  %10s", name_width, "NODE", "ROLE", "IN SYNC", "LAG",
            "KEYS");
    const struct node *primary = shard->primary;
    if (primary != NULL)
        print_node(ctl, survey, primary, name_width);
    FOR_NODES (node, shard) {
        if (node != primary)
            print_node(ctl, survey, node, name_width);
    }
    if (primary != NULL && node_is_moving_slots(primary))
        ctl_say(ctl, "  Moving slots to %s: %" PRId64 " of %" PRId64 " keys", primary->move.target,
                primary->move.keys_sent, primary->move.keys_total);
    ctl_say(ctl, "%s", "");
}

bool run_status(struct ctl *ctl, struct survey *survey)
{
    const char *wanted = ctl->options.shard;
    if (survey_need_shard(survey, ctl, wanted) == NULL)
        return false;
    json_t *problems = wanted == NULL ? problems_of_cluster(survey) : json_array();
    json_t *shards = json_array();
    bool serves = json_array_size(problems) == 0;
    FOR_SHARDS (shard, survey) {
        if (wanted != NULL && strcmp(wanted, shard->name) != 0)
            continue;
        json_t *own = problems_of_shard(survey, shard);
        json_array_extend(problems, own);
        json_array_append_new(shards, describe_shard(survey, shard, own));
        serves &= shard_serves(shard) || slot_count_of(survey, shard) == 0;
        if (!ctl->options.wants_json)
            print_shard(ctl, survey, shard);
    }
    size_t count = json_array_size(problems);
    if (!ctl->options.wants_json) {
        ctl_say(ctl, "%s", count == 0 ? "Nothing is wrong." : "Problems:");
        for (size_t i = 0; i < count; i++)
            ctl_say(ctl, "  %s", json_string_value(json_array_get(problems, i)));
    }
    json_object_update_new(ctl->result,
                           json_pack("{sb sb so so}", "coordinated", survey->is_coordinated,
                                     "is_serving", serves, "shards", shards, "problems", problems));
    if (!serves)
        return STOP_AS(ctl, EXIT_UNHEALTHY, "some keys have no primary that serves");
    return count == 0 || !ctl_has(ctl, OPTION_STRICT) ||
           STOP_AS(ctl, EXIT_UNHEALTHY, "all keys are served, but something is wrong");
}
