/* The audit's part inside the lab's process: the judge, and a port that follows the primary. */
#pragma once

#include "tools/lab/cluster/options.h"

#include <jansson.h>

/* In memory that the audit shares with the processes that it forks. NULL if there is none. */
struct auditor *auditor_new(void);
void auditor_free(struct auditor *auditor);
/* For options.companion. */
const struct companion *auditor_companion(struct auditor *auditor);

/* Once the lab has started. */
int auditor_primary_port(const struct auditor *auditor);
bool auditor_has_seen_requests(const struct auditor *auditor);
/* Once the lab has ended. NULL if it left none. */
json_t *auditor_report(const struct auditor *auditor);
