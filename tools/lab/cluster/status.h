/* The state of a lab as JSON, and that JSON as a table. */
#pragma once

#include "tools/lab/cluster/lab.h"

json_t *status_describe(struct lab *lab);
void status_print(const json_t *status);

/* A member of any object in a status: "" or 0 if it is absent or null. */
const char *status_text(const json_t *object, const char *name);
int64_t status_number(const json_t *object, const char *name);
/* A data node or Sentinel by its name or as "primary", or NULL. */
const json_t *status_find_node(const json_t *status, const char *name);
