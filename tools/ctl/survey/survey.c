#include "tools/ctl/survey/survey.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/ctl/survey/crawl.h"

static struct shard *add_shard(struct survey *survey, struct slice name)
{
    struct shard *shard = memory_zeroed(1, sizeof *shard);
    shard->name = memory_copy_text(name);
    *BUFFER_PUSH(&survey->shards, struct shard *) = shard;
    return shard;
}

static void join(struct shard *shard, struct node *node)
{
    node->shard = shard;
    *BUFFER_PUSH(&shard->nodes, struct node *) = node;
}

static void add_members(struct survey *survey, struct shard *shard)
{
    struct node *seed = survey->seed;
    for (size_t i = 0; i < record_member_count(&shard->record); i++) {
        const char *name = record_members(&shard->record)[i].name;
        struct endpoint endpoint;
        struct node *node = seed;
        if (seed->shard != NULL || strcmp(seed->name, name) != 0 ||
            !node_says(seed, "shard", shard->name)) {
            endpoint_parse(slice_of(name), &endpoint);
            node = *BUFFER_PUSH(&survey->nodes, struct node *) = node_create(&endpoint);
        }
        join(shard, node);
        if (i == shard->record.primary)
            shard->primary = node;
    }
}

static void add_record(struct survey *survey, const redisReply *entry)
{
    if (entry->elements < 2 || entry->element[0]->str == NULL || entry->element[1]->str == NULL)
        return;
    const char *name = entry->element[0]->str;
    struct shard_record record;
    struct buffer error = {0};
    if (record_decode(slice_of(entry->element[1]->str), &record, &error)) {
        struct shard *shard = add_shard(survey, slice_of(name));
        shard->record = record;
        add_members(survey, shard);
    } else {
        failure_set(BUFFER_PUSH(&survey->faults, struct failure),
                    "The record of shard %s cannot be read: %s", name, error.data);
    }
    buffer_free(&error);
}

/* A node that has yet to be recorded, or has not heard from the coordinator, is still shown. */
static void place_seed(struct survey *survey)
{
    if (survey->seed->shard != NULL)
        return;
    char *name = memory_copy_text(node_text(survey->seed, "shard"));
    struct shard *shard = survey_find_shard(survey, name);
    join(shard != NULL ? shard : add_shard(survey, slice_of(name)), survey->seed);
    free(name);
}

static bool read_records(struct survey *survey, struct connection *connection)
{
    struct node *seed = survey->seed;
    redisReply *reply = connection_call(connection, "LAPSE.SHARDS");
    if (reply == NULL)
        return false;
    if (node_text(seed, "member_name").len > 0)
        snprintf(seed->name, sizeof seed->name, "%.*s",
                 SLICE_FORMAT(node_text(seed, "member_name")));
    for (size_t i = 0; i < reply->elements; i++)
        add_record(survey, reply->element[i]);
    freeReplyObject(reply);
    place_seed(survey);
    return true;
}

bool shard_has_node(const struct shard *shard, struct slice name)
{
    FOR_NODES (node, shard) {
        if (slice_equal(slice_of(node->name), name))
            return true;
    }
    return false;
}

static void add_applicants_of(struct survey *survey, const struct node *node)
{
    struct slice rest = node_text(node, "applicants");
    while (rest.len > 0 && node_says(node, "shard", node->shard->name)) {
        const char *comma = memchr(rest.data, ',', rest.len);
        struct slice name = {rest.data, comma != NULL ? (size_t)(comma - rest.data) : rest.len};
        struct endpoint endpoint;
        rest = slice_after(rest, name.len + (comma != NULL));
        if (!shard_has_node(node->shard, name) && endpoint_parse(name, &endpoint))
            join(node->shard, *BUFFER_PUSH(&survey->nodes, struct node *) = node_create(&endpoint));
    }
}

/* A node that cannot join is in no record, and nor is any if the record is lost. A primary that has
 * seen that happen serves on, whatever the first node takes for the record. */
static void look_beyond_records(struct survey *survey, const struct ctl *ctl)
{
    size_t asked_count = BUFFER_COUNT(&survey->nodes, struct node *);
    FOR_NODES (node, survey)
        add_applicants_of(survey, node);
    crawl(ctl, &survey->nodes, asked_count, false);
    FOR_NODES (node, survey) {
        if (node_is_fenced(node) && node_serves(node) && !shard_serves(node->shard))
            node->shard->primary = node;
    }
}

static void gather_by_links(struct survey *survey)
{
    struct shard *shard = add_shard(survey, SLICE("main"));
    struct node *top = survey->seed;
    for (size_t steps = BUFFER_COUNT(&survey->nodes, struct node *);
         top->upstream != NULL && steps > 0; steps--)
        top = top->upstream;
    if (top->info == NULL || node_is_primary(top))
        join(shard, shard->primary = top);
    FOR_NODES (node, survey) {
        if (node != shard->primary)
            join(shard, node);
    }
}

static bool take_from(struct survey *survey, struct ctl *ctl, const struct endpoint *endpoint)
{
    struct node *seed = node_create(endpoint);
    *survey = (struct survey){.seed = seed};
    *BUFFER_PUSH(&survey->nodes, struct node *) = seed;
    struct connection connection;
    bool has_answered =
        connection_open(&connection, ctl, endpoint) && node_refresh(seed, &connection);
    survey->is_coordinated = node_says(seed, "coordinator_enabled", "1");
    survey->is_cluster = node_says(seed, "cluster_enabled", "1");
    if (survey->is_coordinated)
        has_answered = read_records(survey, &connection);
    bool wants_password = !has_answered && connection_was_refused(&connection, "NOAUTH");
    connection_close(&connection);
    if (wants_password)
        return STOP(ctl, "%s needs a password: set REDISCLI_AUTH, or give --askpass", seed->name);
    if (!has_answered)
        return node_fail(seed, ctl, &connection);
    if (node_text(seed, "role").len == 0)
        return STOP(ctl, "%s has no role in INFO: give the address of a node, not of a Sentinel",
                    seed->name);
    if (survey->is_cluster && !survey->is_coordinated)
        return STOP(ctl, "%s belongs to a Redis Cluster, which lapse-ctl does not run", seed->name);
    crawl(ctl, &survey->nodes, 1, !survey->is_coordinated);
    if (survey->is_coordinated)
        look_beyond_records(survey, ctl);
    else
        gather_by_links(survey);
    return true;
}

/* Every primary holds requests for a moment after its start, which is no fault. */
static void let_primary_start(const struct survey *survey, const struct ctl *ctl)
{
    struct node *primary = survey->seed->shard->primary;
    struct patience patience = patience_begin(ctl);
    patience.until_ms = monotonic_ms() + ctl->options.timeout_ms;
    while (primary != NULL && node_says(primary, "recovery_state", "waiting-for-replicas") &&
           patience_pause(&patience))
        node_probe(primary, ctl);
}

bool survey_take(struct survey *survey, struct ctl *ctl)
{
    if (!take_from(survey, ctl, &ctl->options.endpoint)) {
        ctl->failure_code = EXIT_UNREACHABLE;
        return false;
    }
    let_primary_start(survey, ctl);
    return true;
}

static bool hears_coordinator(const struct node *node)
{
    return node->info != NULL && !node_says(node, "coordinator_status", "down");
}

bool survey_retake(struct survey *survey, struct ctl *ctl)
{
    /* The first round leaves out the nodes that were silent, or whose records were old. */
    for (int round = 0; round < 2; round++) {
        FOR_NODES (node, survey) {
            if (hears_coordinator(node) != (round == 0))
                continue;
            struct survey fresh;
            bool is_taken = take_from(&fresh, ctl, &node->endpoint);
            survey_free(is_taken ? survey : &fresh);
            if (is_taken) {
                *survey = fresh;
                return true;
            }
        }
    }
    return false;
}

void survey_free(struct survey *survey)
{
    FOR_NODES (node, survey)
        node_destroy(node);
    FOR_SHARDS (shard, survey) {
        free(shard->name);
        record_free(&shard->record);
        buffer_free(&shard->nodes);
        free(shard);
    }
    buffer_free(&survey->nodes);
    buffer_free(&survey->shards);
    buffer_free(&survey->faults);
}

struct shard *survey_find_shard(const struct survey *survey, const char *name)
{
    FOR_SHARDS (shard, survey) {
        if (strcmp(shard->name, name) == 0)
            return shard;
    }
    return NULL;
}

struct shard *survey_need_shard(const struct survey *survey, struct ctl *ctl, const char *name)
{
    struct shard *shard = name != NULL ? survey_find_shard(survey, name) : survey->seed->shard;
    if (shard == NULL)
        failure_set(&ctl->failure, "there is no shard named %s", name);
    return shard;
}

struct node *survey_need_node(const struct survey *survey, struct ctl *ctl, const char *address)
{
    struct endpoint endpoint;
    if (!endpoint_parse(slice_of(address), &endpoint)) {
        ctl->failure_code = EXIT_USAGE;
        failure_set(&ctl->failure, "%s is not HOST:PORT", address);
        return NULL;
    }
    struct node *wanted = node_create(&endpoint);
    struct node *found = NULL;
    FOR_NODES (node, survey)
        found = strcmp(node->name, wanted->name) == 0 ? node : found;
    if (found == NULL && node_probe(wanted, ctl)) {
        FOR_NODES (node, survey)
            found = nodes_are_one(node, wanted) ? node : found;
    }
    if (found == NULL)
        failure_set(&ctl->failure, "%s is none of the nodes that `lapse-ctl status` lists",
                    address);
    node_destroy(wanted);
    return found;
}

struct node *shard_need_primary(const struct shard *shard, struct ctl *ctl)
{
    const struct node *primary = shard->primary;
    if (shard_serves(shard))
        return shard->primary;
    if (primary == NULL)
        failure_set(&ctl->failure, "shard %s has no primary", shard->name);
    else
        failure_set(&ctl->failure, "%s, the primary of shard %s, does not serve: %s", primary->name,
                    shard->name,
                    primary->info == NULL ? primary->silence.text : "see `lapse-ctl status`");
    return NULL;
}

struct slot_set survey_unowned_slots(const struct survey *survey)
{
    struct slot_set unowned = {0};
    if (survey->is_cluster)
        slot_set_add_range(&unowned, (struct slot_range){0, SLOT_COUNT - 1});
    FOR_SHARDS (shard, survey)
        slot_set_remove(&unowned, &shard->record.slots);
    return unowned;
}

bool shard_has_in_sync(const struct survey *survey, const struct node *node)
{
    if (!survey->is_coordinated)
        return node == node->shard->primary ? node->info != NULL : node_follows(node);
    if (node_is_fenced(node))
        return node_says(node, "in_sync", "1");
    const struct shard_member *member =
        record_find_member(&node->shard->record, slice_of(node->name));
    /* The record vouches for one process, and not for whatever has that address now. */
    struct slice id = node_text(node, "member_id");
    return member != NULL && member->is_in_sync &&
           (id.len == 0 || strtoull(id.data, NULL, 16) == member->id);
}
