/* All that the page shows and does, in JSON, apart from HTTP. */
#pragma once

#include "tools/lab/cluster/control.h"

struct console *console_open(struct lab *lab, struct control *control);
/* Once the cluster is ready. Unless an audit has done so, it sets the judge to work. */
void console_start_judge(struct console *console);
void console_tick(struct console *console);
/* Before an audit closes its judge. */
void console_close(struct console *console);

/* As web/types.d.ts describes it. */
json_t *console_describe(struct console *console);
/* Starts an action. Gives {"order"}, its number in the journal or null if it is done already. NULL
 * if it is refused. */
json_t *console_act(struct console *console, const char *action, const json_t *request,
                    struct failure *failure);
