/* The latest orders and what became of each, for the status:
 * {"number", "at_ms", "text", "state": "waiting" | "running" | "done" | "refused", "error"?}. */
#pragma once

#include "tools/lab/cluster/lab.h"

/* The caller holds the entry until journal_settle. */
json_t *journal_add(struct lab *lab, const char *text);
void journal_start(json_t *entry);
/* `error` is NULL for an order that was carried out. */
void journal_settle(json_t *entry, const char *error);
/* Whether the latest order has that text, and is pending or was given a moment ago. */
bool journal_has_just(const struct lab *lab, const char *text);
