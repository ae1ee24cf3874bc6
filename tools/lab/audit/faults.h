/* The faults of an audit, drawn from its seed or read from a scenario. They are caused by a process
 * of their own, so that none can keep the audit from ending. */
#pragma once

#include "tools/lab/audit/auditor.h"
#include "tools/lab/host/harness.h"
#include "tools/lab/scenario/script.h"

#include <signal.h>

/* Sent to the audit once the faults that the command starts under are in force. */
#define SIGNAL_FAULTS_READY SIGUSR1

enum fault_choice {
    FAULTS_ALL,
    FAULTS_LAG,
    FAULTS_NONE,
    FAULTS_OF_SCENARIO
};

struct fault_plan {
    enum fault_choice choice;
    struct script script;
    size_t first_step;
};

/* Draws a seed if none was given, and adds a scenario's `cluster` line to the options. The plan is
 * to be freed after a failure too. */
bool fault_plan_read(struct fault_plan *plan, struct options *options, struct failure *failure);
void fault_plan_free(struct fault_plan *plan);
bool fault_plan_has_steps_beside_command(const struct fault_plan *plan);

/* The process prints its progress to `output_fd`, and its failure to stderr. -1 if it cannot fork.
 */
pid_t fault_plan_start(const struct fault_plan *plan, struct harness *harness,
                       const struct options *options, const struct auditor *auditor, int output_fd);
