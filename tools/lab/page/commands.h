/* The commands that the page's user gives to a node. Each counts as an order, and becomes an event
 * once it is answered. */
#pragma once

#include "tools/lab/page/gauges.h"

/* Ready once it has a lab. */
struct page_commands {
    struct lab *lab;
    /* Through the front, as an application's, so that the judge and clients' faults see them. */
    struct channel writers[NODES_MAX];
    json_t *last_write; /* its entry in the journal, or NULL */
};

/* {"key", "value", "ttl", "node"}. A null value deletes. Without a node it goes to the primary. */
bool page_commands_write(struct page_commands *commands, const json_t *request,
                         struct failure *failure);
/* {"node", "name", "value"}, for the settings that the gauges show. */
bool page_commands_configure(struct page_commands *commands, struct gauges *gauges,
                             const json_t *request, struct failure *failure);
void page_commands_close(struct page_commands *commands);
