#include "tools/lab/audit/audit.h"

#include "tools/common/duration.h"
#include "tools/lab/audit/environment.h"
#include "tools/lab/audit/faults.h"
#include "tools/lab/audit/keeper.h"
#include "tools/lab/audit/report.h"
#include "tools/lab/base/output.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/host/banner.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2
};

struct audit {
    struct options options;
    struct fault_plan plan;
    struct auditor *auditor;
    struct harness harness;
    FILE *progress; /* and the command's output */
    FILE *junit;
    pid_t faults_pid, keeper_pid; /* 0 unless they run */
    bool scenario_was_cut_short;
};

static bool has_ended(pid_t *pid, int *status)
{
    if (*pid <= 0 || waitpid(*pid, status, WNOHANG) != *pid)
        return false;
    *pid = 0;
    *status = keeper_status_of(*status);
    return true;
}

static void end_child(pid_t *pid, int signal_number)
{
    if (*pid > 0) {
        kill(*pid, signal_number);
        waitpid(*pid, NULL, 0);
    }
    *pid = 0;
}

static int supervise(struct audit *audit, const sigset_t *signals, struct failure *failure)
{
    const struct audit_options *options = &audit->options.audit;
    int64_t end_ms = monotonic_ms() + options->timeout_ms;
    for (int64_t left_ms; (left_ms = end_ms - monotonic_ms()) > 0;) {
        int number = sigtimedwait(signals, NULL,
                                  &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000});
        int status;
        if (number == SIGNAL_FAULTS_READY && audit->keeper_pid == 0) {
            audit->keeper_pid = keeper_start(options->command, fileno(audit->progress));
            end_ms = monotonic_ms() + options->timeout_ms;
        } else if (number > 0 && number != SIGCHLD && number != SIGNAL_FAULTS_READY) {
            failure_set(failure, "the audit was ended by SIG%s", sigabbrev_np(number));
            return EXIT_BY_SIGNAL + number;
        }
        if (audit->keeper_pid < 0 || audit->faults_pid < 0) {
            failure_set(failure, "cannot start a process: %s", strerror(errno));
            return EXIT_FAILURE;
        }
        if (has_ended(&audit->faults_pid, &status) && status != 0) {
            failure_set(failure, "the faults broke off, so the command was ended");
            return EXIT_FAILURE;
        }
        if (has_ended(&audit->keeper_pid, &status)) {
            failure_set(failure, "the command ended with status %d", status);
            return status;
        }
    }
    failure_set(failure, "the command did not end within %s: --timeout allows more",
                duration_format(options->timeout_ms).text);
    return EXIT_TIMED_OUT;
}

static int run_command(struct audit *audit, struct failure *failure)
{
    sigset_t signals = keeper_signals();
    sigaddset(&signals, SIGNAL_FAULTS_READY);
    /* For good: a second Ctrl-C must not cut the clearing up short. */
    sigprocmask(SIG_BLOCK, &signals, NULL);
    environment_export(&audit->harness, auditor_primary_port(audit->auditor));
    audit->faults_pid = fault_plan_start(&audit->plan, &audit->harness, &audit->options,
                                         audit->auditor, fileno(audit->progress));
    raise(SIGCHLD);
    int status = supervise(audit, &signals, failure);
    audit->scenario_was_cut_short =
        audit->faults_pid > 0 && fault_plan_has_steps_beside_command(&audit->plan);
    end_child(&audit->faults_pid, SIGKILL);
    end_child(&audit->keeper_pid, SIGTERM);
    return status;
}

static bool is_seeded(const struct audit *audit)
{
    return audit->plan.choice == FAULTS_ALL || audit->plan.choice == FAULTS_LAG;
}

static void print_start(const struct audit *audit)
{
    const json_t *status = audit->harness.status;
    fprintf(audit->progress, "Auditing on %s", status_text(status, "server"));
    if (is_seeded(audit))
        fprintf(audit->progress, " with seed %" PRId64, audit->options.seed);
    fprintf(audit->progress, ".\n");
    if (*status_text(status, "page") != '\0')
        fprintf(audit->progress, "The page is at %s\n", status_text(status, "page"));
}

static bool write_junit(struct audit *audit, const json_t *report)
{
    if (audit->junit == NULL)
        return true;
    bool is_written = report_write_junit(report, audit->junit);
    fclose(audit->junit);
    audit->junit = NULL;
    return is_written;
}

/* A command's own failure comes first, since it may be the cause of all else. */
static int conclude(struct audit *audit, json_t *report, int status, struct failure *failure)
{
    json_object_set_new(report, "seed",
                        is_seeded(audit) ? json_integer(audit->options.seed) : json_null());
    json_object_set_new(report, "scenario_cut_short", json_boolean(audit->scenario_was_cut_short));
    json_object_set_new(report, "problem",
                        status != 0 ? printable_string(failure->text) : json_null());
    if (status == 0 && report_finding_count(report) > 0) {
        failure_set(failure, "the audit has findings");
        status = EXIT_FAILURE;
    }
    if (audit->options.json) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
        putchar('\n');
    } else {
        report_print(report, stdout);
    }
    if (!write_junit(audit, report) && status == 0) {
        failure_set(failure, "cannot write %s: %s", audit->options.audit.junit, strerror(errno));
        status = EXIT_FAILURE;
    }
    return status;
}

static int run_in_lab(struct audit *audit, struct failure *failure)
{
    struct programs programs;
    if (!programs_find(&programs, &audit->options, failure))
        return EXIT_FAILURE;
    banner_print_skipped(&programs, &audit->options, audit->progress);
    audit->options.companion = auditor_companion(audit->auditor);
    struct failure later;
    if (!harness_start(&audit->harness, &audit->options, failure)) {
        harness_end(&audit->harness, &later);
        return EXIT_FAILURE;
    }
    print_start(audit);
    int status = run_command(audit, failure);
    if (!harness_end(&audit->harness, status == 0 ? failure : &later) && status == 0)
        status = EXIT_FAILURE;
    json_t *report = auditor_report(audit->auditor);
    if (report == NULL) {
        failure_set(failure, "the lab ended without a report");
        return status != 0 ? status : EXIT_FAILURE;
    }
    status = conclude(audit, report, status, failure);
    json_decref(report);
    return status;
}

static bool prepare(struct audit *audit, struct failure *failure)
{
    const struct audit_options *options = &audit->options.audit;
    if (options->command == NULL || options->command[0] == NULL)
        return FAIL(failure, "name a command: `lapse-lab audit [OPTIONS] -- COMMAND ...`");
    if (!fault_plan_read(&audit->plan, &audit->options, failure))
        return false;
    if (options->junit != NULL && (audit->junit = fopen(options->junit, "we")) == NULL)
        return FAIL(failure, "cannot write %s: %s", options->junit, strerror(errno));
    audit->auditor = auditor_new();
    return audit->auditor != NULL || FAIL(failure, "cannot map memory: %s", strerror(errno));
}

int audit_run(const struct options *options, struct failure *failure)
{
    struct audit audit = {.options = *options, .progress = options->json ? stderr : stdout};
    int status = prepare(&audit, failure) ? run_in_lab(&audit, failure) : EXIT_USAGE;
    if (audit.junit != NULL) {
        /* The lab gave no report, and a CI server would choke on an empty file. */
        json_t *report = json_pack("{so}", "problem", printable_string(failure->text));
        write_junit(&audit, report);
        json_decref(report);
    }
    auditor_free(audit.auditor);
    fault_plan_free(&audit.plan);
    return status;
}
