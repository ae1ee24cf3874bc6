/* rebalance and drain. They keep no state: each round looks at the cluster, plans, and takes the
 * plan's first step. A move is the nodes' own business once it has begun. */
#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/ctl/verbs/plan.h"
#include "tools/ctl/verbs/verbs.h"

#include <inttypes.h>

enum {
    /* A move also fails while the loss of a primary has not been noticed yet. */
    ATTEMPTS_MAX = 3,
    RETRY_PAUSE_MS = 250,
    SHOWN_RANGES_MAX = 4,
};

struct job {
    struct ctl *ctl;
    struct survey *survey;
    const char *drained; /* or NULL */
    struct patience patience;
    unsigned failure_count;
    uint64_t failed_at_changes;
    struct failure cause; /* of the last failure */
};

static json_t *describe_step(const struct step *step)
{
    return json_pack("{so so si so}", "from",
                     step->source != NULL ? json_text(step->source->name) : json_null(), "to",
                     json_text(step->target->name), "slots", (int)slot_set_count(&step->slots),
                     "slot_ranges", json_slot_ranges(&step->slots));
}

static void say_step(struct ctl *ctl, const char *lead, const struct step *step)
{
    struct buffer text = {0};
    struct slot_range range;
    buffer_printf(&text, "%u slots (", slot_set_count(&step->slots));
    for (unsigned from = 0, count = 0;
         count <= SHOWN_RANGES_MAX && slot_set_next_range(&step->slots, from, &range);
         from = range.last + 1, count++)
        buffer_printf(&text, count == SHOWN_RANGES_MAX ? "%s..." : "%s%u-%u", count > 0 ? ", " : "",
                      range.first, range.last);
    ctl_say(ctl, "%s%s) %s%s to %s", lead, text.data, step->source != NULL ? "from " : "",
            step->source != NULL ? step->source->name : "of no shard", step->target->name);
    buffer_free(&text);
}

static bool make_plan(struct job *job, struct buffer *steps)
{
    const struct survey *survey = job->survey;
    const struct shard *drained = survey_need_shard(survey, job->ctl, job->drained);
    if (drained == NULL)
        return false;
    if (survey->faults.len > 0)
        return STOP(job->ctl, "%s", BUFFER_ITEMS(&survey->faults, struct failure)->text);
    plan_make(survey, job->drained != NULL ? drained : NULL, steps);
    return job->drained == NULL || steps->len > 0 || slot_set_is_empty(&drained->record.slots) ||
           STOP(job->ctl, "there is no other shard to take the slots of %s", job->drained);
}

static bool show_plan(struct job *job)
{
    struct ctl *ctl = job->ctl;
    struct buffer steps = {0};
    if (!make_plan(job, &steps))
        return false;
    json_t *plan = json_array();
    ctl_say(ctl, "%s", steps.len > 0 ? "Plan:" : "No slot needs to move.");
    for (size_t i = 0; i < BUFFER_COUNT(&steps, struct step); i++) {
        say_step(ctl, "  ", &BUFFER_ITEMS(&steps, struct step)[i]);
        json_array_append_new(plan, describe_step(&BUFFER_ITEMS(&steps, struct step)[i]));
    }
    json_object_update_new(ctl->result, json_pack("{so s[]}", "plan", plan, "done"));
    buffer_free(&steps);
    return true;
}

/* Running a step. These leave the cause of a failure in the job. */

static bool follow_move(struct job *job, struct node *source, struct connection *connection)
{
    const struct move_report *move = &source->move;
    struct patience patience = patience_begin(job->ctl);
    int64_t keys_sent = -1;
    while (node_refresh(source, connection) && node_is_moving_slots(source)) {
        if (move->keys_sent != keys_sent || move->is_target_saving)
            patience.until_ms = job->patience.until_ms = patience_begin(job->ctl).until_ms;
        keys_sent = move->keys_sent;
        ctl_progress(job->ctl, "%s to %s: %s, %" PRId64 " of %" PRId64 " keys", source->shard->name,
                     move->target, move->is_target_saving ? "saving" : move->state, move->keys_sent,
                     move->keys_total);
        if (!patience_pause(&patience))
            return FAIL(&job->cause, "the move from %s to %s makes no progress",
                        source->shard->name, move->target);
    }
    if (source->info == NULL)
        return FAIL(&job->cause, "%s: %s", source->name, source->silence.text);
    return strcmp(move->state, "done") == 0 ||
           FAIL(&job->cause, "the move from %s was undone: %s", source->shard->name,
                move->error.text[0] != '\0' ? move->error.text : "its primary has changed");
}

static bool order_step(struct connection *connection, const struct step *step)
{
    struct buffer words = {0};
    *BUFFER_PUSH(&words, char *) = memory_copy_text(SLICE("LAPSE.SLOTS"));
    *BUFFER_PUSH(&words, char *) = memory_copy_text(slice_of(step->source ? "MOVE" : "ASSIGN"));
    if (step->source != NULL)
        *BUFFER_PUSH(&words, char *) = memory_copy_text(slice_of(step->target->name));
    struct slot_range range;
    for (unsigned from = 0; slot_set_next_range(&step->slots, from, &range);
         from = range.last + 1) {
        for (int end = 0; end < 2; end++) {
            struct buffer number = {0};
            buffer_printf(&number, "%u", end == 0 ? range.first : range.last);
            *BUFFER_PUSH(&words, char *) = number.data;
        }
    }
    size_t count = BUFFER_COUNT(&words, char *);
    bool is_taken = connection_order_words(connection, BUFFER_ITEMS(&words, const char *), count);
    for (size_t i = 0; i < count; i++)
        free(BUFFER_ITEMS(&words, char *)[i]);
    buffer_free(&words);
    return is_taken;
}

/* Without a step, it only follows the move that this primary is making. */
static bool work_on(struct job *job, struct node *primary, const struct step *step)
{
    struct connection connection;
    bool is_done = (connection_open(&connection, job->ctl, &primary->endpoint) &&
                    (step == NULL || order_step(&connection, step))) ||
                   FAIL(&job->cause, "%s: %s", primary->name, connection.failure.text);
    if (is_done && (step == NULL || step->source != NULL))
        is_done = follow_move(job, primary, &connection);
    connection_close(&connection);
    return is_done;
}

static bool has_slots(const struct survey *survey, const char *name, const struct slot_set *slots)
{
    const struct shard *shard = survey_find_shard(survey, name);
    return shard != NULL && slot_set_overlaps(&shard->record.slots, slots);
}

/* The next plan must not come from records that are older than this step. */
static bool await_record(struct job *job, const struct step *step)
{
    char *target = memory_copy_text(slice_of(step->target->name));
    struct patience patience = patience_begin(job->ctl);
    bool is_recorded;
    do
        is_recorded =
            survey_retake(job->survey, job->ctl) && has_slots(job->survey, target, &step->slots);
    while (!is_recorded && patience_pause(&patience));
    free(target);
    return is_recorded || STOP(job->ctl, "the coordinator's records do not show the last step");
}

/* Rounds */

/* A node that has just started knows of no shard, which is nothing to plan by. */
static bool has_records(struct job *job)
{
    const struct node *seed = job->survey->seed;
    return record_member_count(&seed->shard->record) > 0 ||
           FAIL(&job->cause, "%s has no record from the coordinator yet", seed->name);
}

static bool look_again(struct job *job)
{
    do {
        ctl_progress(job->ctl, "Waiting: %s", job->cause.text);
        if (!patience_pause(&job->patience))
            return STOP(job->ctl, "%s", job->cause.text);
    } while (!survey_retake(job->survey, job->ctl) || !has_records(job));
    return true;
}

static bool is_ready(struct job *job, const struct shard *shard)
{
    if (shard == NULL)
        return true;
    if (shard_need_primary(shard, job->ctl) == NULL)
        return FAIL(&job->cause, "%s", job->ctl->failure.text);
    return !node_says(shard->primary, "coordinator_status", "down") ||
           FAIL(&job->cause, "%s cannot reach the coordinator", shard->primary->name);
}

/* Another primary, or a move by another run, makes an attempt a new one. */
static uint64_t count_changes(const struct shard *shard)
{
    return shard->record.epoch + shard->record.slot_change_count;
}

static bool take_step(struct job *job, const struct step *step)
{
    struct ctl *ctl = job->ctl;
    if (!is_ready(job, step->source) || !is_ready(job, step->target))
        return look_again(job);
    const struct shard *actor = step->source != NULL ? step->source : step->target;
    if (work_on(job, actor->primary, step)) {
        say_step(ctl, "Done: ", step);
        json_array_append_new(json_object_get(ctl->result, "done"), describe_step(step));
        job->failure_count = 0;
        job->patience = patience_begin(ctl);
        return await_record(job, step);
    }
    uint64_t changes = count_changes(actor) + count_changes(step->target);
    job->failure_count = changes == job->failed_at_changes ? job->failure_count + 1 : 1;
    job->failed_at_changes = changes;
    if (job->failure_count == ATTEMPTS_MAX || is_interrupted())
        return STOP(ctl, "%s", job->cause.text);
    ctl_say(ctl, "Will try again: %s", job->cause.text);
    sleep_ms(RETRY_PAUSE_MS * (int64_t)job->failure_count);
    return look_again(job);
}

static struct node *find_mover(const struct survey *survey)
{
    FOR_SHARDS (shard, survey) {
        if (shard->primary != NULL && node_is_moving_slots(shard->primary))
            return shard->primary;
    }
    return NULL;
}

/* An earlier run, or one that lost its connection, may have left a move under way. */
static bool let_moves_end(struct job *job)
{
    for (struct node *mover; (mover = find_mover(job->survey)) != NULL;) {
        ctl_say(job->ctl, "Waiting for the move from %s to %s that is under way.",
                mover->shard->name, mover->move.target);
        if (work_on(job, mover, NULL))
            job->patience = patience_begin(job->ctl);
        if (!look_again(job))
            return false;
    }
    return true;
}

static bool take_rounds(struct job *job)
{
    for (;;) {
        struct buffer steps = {0};
        if (!let_moves_end(job) || !make_plan(job, &steps))
            return false;
        if (steps.len == 0)
            return true;
        struct step first = BUFFER_ITEMS(&steps, struct step)[0];
        buffer_free(&steps);
        plan_fit_to_cache(&first);
        if (!take_step(job, &first))
            return false;
    }
}

static bool run_job(struct ctl *ctl, struct survey *survey, const char *drained)
{
    struct job job = {ctl, survey, drained, .patience = patience_begin(ctl)};
    if (!survey->is_cluster)
        return STOP(ctl, "only a cluster has slots to move, and %s lacks `cluster-enabled yes`",
                    survey->seed->name);
    if (!has_records(&job) && !look_again(&job))
        return false;
    if (ctl_has(ctl, OPTION_DRY_RUN))
        return show_plan(&job);
    if (let_moves_end(&job) && show_plan(&job) && take_rounds(&job))
        return true;
    return is_interrupted() &&
           STOP(ctl, "interrupted. A move that has begun ends by itself: run this again to go on");
}

bool run_rebalance(struct ctl *ctl, struct survey *survey)
{
    return run_job(ctl, survey, NULL);
}

bool run_drain(struct ctl *ctl, struct survey *survey)
{
    const char *name = ctl->options.operand;
    if (!run_job(ctl, survey, name))
        return false;
    if (!ctl_has(ctl, OPTION_DRY_RUN))
        ctl_say(ctl, "Shard %s has no slots. Stop its nodes, and then run `lapse-ctl forget %s`.",
                name, name);
    return true;
}
