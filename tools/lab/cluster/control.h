/* The lab's side of its control socket. A request is one packet with a JSON array of words:
 * "status", "down" or an order. The answer is {"error"?, "events", "status"}. */
#pragma once

#include "tools/lab/cluster/order.h"

struct control *control_open(struct lab *lab, struct failure *failure);
/* Queues an order whose sender does not wait. A failure becomes an event. The same order twice in a
 * row, as from a double click, counts once. */
bool control_submit(struct control *control, const json_t *words, struct failure *failure);
/* Carries out the first queued order. False if there is none. Not for callbacks. */
bool control_serve_next(struct control *control);
void control_close(struct control *control);
