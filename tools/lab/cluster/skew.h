/* A node's wall clock, set off through libfaketime. */
#pragma once

#include "tools/lab/base/process.h"
#include "tools/lab/cluster/lab.h"

/* The node reads its skew_ms, and the lab's advanced_ms, within a second. */
bool skew_write(const struct node *node, struct failure *failure);
/* As process_launch, on that node's clock. */
pid_t skew_launch(const struct node *node, struct launch launch);
/* libfaketime creates shared memory in every process, and removes it only after a clean exit. */
void skew_clean_up_after(pid_t pid);
