/* Who is primary: following changes that others make, promoting, and repointing replicas. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* Does whatever the latest reports call for, if a review is due. */
void supervisor_review(struct lab *lab);
/* Gets fresh reports, and reviews them. */
void supervisor_refresh(struct lab *lab);
/* Makes `target`, or the best replica if that is NULL, the primary. */
bool supervisor_fail_over(struct lab *lab, struct node *target, struct failure *failure);

typedef bool supervisor_condition_fn(struct lab *lab, const void *context);
/* Supervises the cluster until the condition holds on fresh reports. False after the timeout. */
bool supervisor_wait(struct lab *lab, supervisor_condition_fn *holds, const void *context,
                     int64_t timeout_ms);
