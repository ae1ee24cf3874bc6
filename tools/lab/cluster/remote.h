/* Talking to a running lab from another process. */
#pragma once

#include "tools/common/failure.h"

#include <jansson.h>

/* Returns the lab's answer, {"events", "status"}, once the order has taken effect. NULL if not. */
json_t *remote_order(const char *folder, const char *const *words, size_t count,
                     struct failure *failure);
json_t *remote_status(const char *folder, struct failure *failure);
/* Returns once the nodes and the state are gone. */
bool remote_stop(const char *folder, struct failure *failure);
