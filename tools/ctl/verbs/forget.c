#include "proto/memory.h"
#include "tools/ctl/verbs/verbs.h"

static bool order(struct ctl *ctl, const struct node *node, const char *format, const char *name)
{
    struct connection connection;
    if (!node_connect(node, ctl, &connection))
        return false;
    connection_set_timeout(&connection, ctl->options.wait_ms);
    bool is_taken =
        connection_order(&connection, format, name) || node_fail(node, ctl, &connection);
    connection_close(&connection);
    return is_taken;
}

static bool is_recorded(const struct survey *survey, const char *shard_name, const char *member)
{
    const struct shard *shard = survey_find_shard(survey, shard_name);
    return shard != NULL && (member == NULL || shard_has_node(shard, slice_of(member)));
}

/* `gone` is NULL for the whole shard. */
static bool await_record(struct ctl *ctl, struct survey *survey, const struct shard *shard,
                         const struct node *gone)
{
    char *shard_name = memory_copy_text(slice_of(shard->name));
    char *member = gone != NULL ? memory_copy_text(slice_of(gone->name)) : NULL;
    struct patience patience = patience_begin(ctl);
    while (survey_retake(survey, ctl) && is_recorded(survey, shard_name, member) &&
           patience_pause(&patience))
        ctl_progress(ctl, "Waiting for the coordinator");
    bool is_done = !is_recorded(survey, shard_name, member) ||
                   STOP(ctl, "the coordinator's record has not changed: see `lapse-ctl status`");
    if (is_done && member != NULL)
        ctl_say(ctl, "%s is no longer a member of shard %s.", member, shard_name);
    else if (is_done)
        ctl_say(ctl, "Shard %s is forgotten.", shard_name);
    json_object_update_new(ctl->result, json_pack("{so so}", "shard", json_text(shard_name), "node",
                                                  member ? json_text(member) : json_null()));
    free(shard_name);
    free(member);
    return is_done;
}

static bool has_stopped(struct ctl *ctl, const struct node *node)
{
    return !node_says(node, "shard", node->shard->name) ||
           STOP(ctl, "%s is running, and would join again: stop it first", node->name);
}

static bool forget_shard(struct ctl *ctl, struct survey *survey, const struct shard *shard)
{
    unsigned slot_count = slot_set_count(&shard->record.slots);
    if (survey->is_cluster && slot_count > 0)
        return STOP(ctl, "shard %s has %u slots: run `lapse-ctl drain %s` first", shard->name,
                    slot_count, shard->name);
    FOR_NODES (node, shard) {
        if (!has_stopped(ctl, node))
            return false;
    }
    return order(ctl, survey->seed, "LAPSE.FORGET SHARD %s", shard->name) &&
           await_record(ctl, survey, shard, NULL);
}

bool run_forget(struct ctl *ctl, struct survey *survey)
{
    const char *name = ctl->options.operand;
    if (!survey->is_coordinated)
        return STOP(ctl, "without a coordinator no node is recorded, so there is none to forget");
    if (survey_find_shard(survey, name) != NULL || strchr(name, ':') == NULL) {
        const struct shard *shard = survey_need_shard(survey, ctl, name);
        return shard != NULL && forget_shard(ctl, survey, shard);
    }
    const struct node *gone = survey_need_node(survey, ctl, name);
    if (gone == NULL || !has_stopped(ctl, gone))
        return false;
    const struct node *primary = shard_need_primary(gone->shard, ctl);
    return primary != NULL && order(ctl, primary, "LAPSE.FORGET %s", gone->name) &&
           await_record(ctl, survey, gone->shard, gone);
}
