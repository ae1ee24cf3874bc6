/* The state of a lab as JSON. docs/lab-json.md lists the fields. */
#pragma once

#include "tools/lab/base/client.h"
#include "tools/lab/cluster/lab.h"

json_t *status_describe(struct lab *lab);
/* With the passwords, which the page must not have: anyone on the machine can open it. */
json_t *status_describe_for_owner(struct lab *lab);

/* A member of any object in a status: "" or 0 if it is absent or null. */
const char *status_text(const json_t *object, const char *name);
int64_t status_number(const json_t *object, const char *name);
/* Any process by its name, as "primary" or as "primary:SHARD", or NULL. */
const json_t *status_find_node(const json_t *status, const char *name);
bool status_is_coordinated(const json_t *status);
bool status_means_primary(const char *name);
/* A client of that node, through the front, which gets past TLS and passwords. */
struct client status_client(const json_t *status, const json_t *node, int64_t timeout_ms);
