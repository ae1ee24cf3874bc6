#include "tools/lab/audit/faults.h"

#include "tools/common/duration.h"
#include "tools/lab/base/process.h"
#include "tools/lab/base/rng.h"
#include "tools/lab/check/injector.h"
#include "tools/lab/scenario/runner.h"

#include <sys/random.h>
#include <unistd.h>

enum {
    SEED_MAX = 1000000,
    LAG_MIN_MS = 100,
    LAG_MAX_MS = 300,
    LAG_LASTS_MS = 2000,
    POLL_MS = 20,
    RNG_STREAM = 40
};

static const char *const choice_names[] = {"all", "lag", "none"};

static const struct step *steps_of(const struct fault_plan *plan)
{
    return BUFFER_ITEMS(&plan->script.steps, struct step);
}

static size_t step_count_of(const struct fault_plan *plan)
{
    return BUFFER_COUNT(&plan->script.steps, struct step);
}

static bool read_scenario(struct fault_plan *plan, struct options *options, struct failure *failure)
{
    plan->choice = FAULTS_OF_SCENARIO;
    if (options->audit.faults != NULL)
        return FAIL(failure, "--scenario and --faults contradict each other");
    if (!script_read(&plan->script, options->audit.scenario, failure))
        return false;
    bool has_begun = false;
    for (size_t i = 0; i < step_count_of(plan); i++) {
        const struct step *step = &steps_of(plan)[i];
        if (step->kind == STEP_PART || (step->kind == STEP_CLUSTER && has_begun))
            return FAIL(failure,
                        "%s:%zu: an audit has one cluster: `cluster` must come first, and "
                        "`part` cannot be used",
                        plan->script.name, step->line_number);
        if (step->kind == STEP_CLUSTER) {
            plan->first_step = i + 1;
            if (!step_shape(step, options, failure))
                return false;
        }
        has_begun = has_begun || (step->kind != STEP_TITLE && step->kind != STEP_SAY);
    }
    return true;
}

bool fault_plan_read(struct fault_plan *plan, struct options *options, struct failure *failure)
{
    *plan = (struct fault_plan){0};
    if (options->audit.scenario != NULL)
        return read_scenario(plan, options, failure);
    const char *name = options->audit.faults != NULL ? options->audit.faults : "all";
    while (strcasecmp(name, choice_names[plan->choice]) != 0)
        if (++plan->choice == COUNT_OF(choice_names))
            return FAIL(failure, "--faults takes all, lag or none, not '%s'", name);
    if (plan->choice != FAULTS_NONE && options->replicas == 0)
        return FAIL(failure, "these faults need a replica: give --replicas 1, or --faults none");
    uint32_t bits = 0;
    if (options->audit.seed < 0 && getrandom(&bits, sizeof bits, 0) < 0)
        return FAIL(failure, "cannot draw a seed: give one with --seed");
    options->seed = options->audit.seed >= 0 ? options->audit.seed : bits % SEED_MAX;
    return true;
}

void fault_plan_free(struct fault_plan *plan)
{
    script_free(&plan->script);
}

static bool run_steps(const struct fault_plan *plan, size_t first, size_t end,
                      const struct harness *harness, const struct options *options,
                      struct failure *failure)
{
    if (first == end)
        return true;
    struct script part = {
        plan->script.name,
        {(char *)(steps_of(plan) + first), (end - first) * sizeof(struct step), 0}};
    return run_script(&part, options, harness->folder.text, failure);
}

/* What a `let` keeps, and what a `needs` skips, must lie on the same side of the start. */
static bool precedes_command(const struct step *step)
{
    return step->kind != STEP_WAIT && step->kind != STEP_NEEDS && step->within_ms == 0 &&
           step->variable == NULL;
}

static size_t first_step_beside_command(const struct fault_plan *plan)
{
    size_t start = plan->first_step;
    while (start < step_count_of(plan) && precedes_command(&steps_of(plan)[start]))
        start++;
    return start;
}

bool fault_plan_has_steps_beside_command(const struct fault_plan *plan)
{
    return first_step_beside_command(plan) < step_count_of(plan);
}

static bool play_scenario(const struct fault_plan *plan, const struct harness *harness,
                          const struct options *options, struct failure *failure)
{
    size_t start = first_step_beside_command(plan);
    return run_steps(plan, plan->first_step, start, harness, options, failure) &&
           kill(getppid(), SIGNAL_FAULTS_READY) == 0 &&
           run_steps(plan, start, step_count_of(plan), harness, options, failure);
}

/* Lag comes first and holds until the command is at work, so that the shortest one meets it. */
static bool draw_faults(const struct fault_plan *plan, struct harness *harness,
                        const struct options *options, const struct auditor *auditor,
                        struct failure *failure)
{
    struct injector injector = injector_new(harness, options, stdout);
    struct rng rng = rng_seeded(options->seed, RNG_STREAM);
    struct duration_text lag = duration_format(rng_between(&rng, LAG_MIN_MS, LAG_MAX_MS));
    if (plan->choice != FAULTS_NONE && !injector_lag_primaries(&injector, lag.text, failure))
        return false;
    kill(getppid(), SIGNAL_FAULTS_READY);
    if (plan->choice != FAULTS_ALL)
        return true;
    while (!auditor_has_seen_requests(auditor))
        sleep_ms(POLL_MS);
    for (;;) {
        sleep_ms(LAG_LASTS_MS);
        injector_order(&injector, (const char *[]){"heal"}, 1);
        if (!injector_cause_next(&injector, failure) ||
            !injector_lag_primaries(&injector, lag.text, failure))
            return false;
    }
}

pid_t fault_plan_start(const struct fault_plan *plan, struct harness *harness,
                       const struct options *options, const struct auditor *auditor, int output_fd)
{
    pid_t pid = process_fork_tied(SIGKILL);
    if (pid != 0)
        return pid;
    dup2(output_fd, STDOUT_FILENO);
    struct failure failure;
    bool done = plan->choice == FAULTS_OF_SCENARIO
                    ? play_scenario(plan, harness, options, &failure)
                    : draw_faults(plan, harness, options, auditor, &failure);
    if (!done)
        fprintf(stderr, "lapse-lab: %s\n", failure.text);
    fflush(NULL);
    _exit(done ? EXIT_SUCCESS : EXIT_FAILURE);
}
