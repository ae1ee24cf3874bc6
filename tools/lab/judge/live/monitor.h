/* The judge at work in a running lab. As the front's observer it sees every request and reply of
 * the applications, and reports what they got wrong. */
#pragma once

#include "tools/lab/cluster/lab.h"
#include "tools/lab/judge/live/inquiry.h"

/* Observes the connections that open from now on. It takes the nodes to be empty. Not for
 * callbacks. */
struct monitor *monitor_open(struct lab *lab, struct findings_listener listener,
                             struct failure *failure);
/* Waits briefly for the verdicts that are under way. Not for callbacks. */
void monitor_finish(struct monitor *monitor);
/* Returns the final counts. */
struct monitor_counts monitor_close(struct monitor *monitor);

const struct monitor_counts *monitor_counts(const struct monitor *monitor);
/* How many commands the judge has sent to the node's process. */
int64_t monitor_sent_count(struct monitor *monitor, const struct node *node);
/* While quiet, it follows writes but touches no key of an application's, whose reads on replicas
 * then cannot be judged. */
void monitor_set_quiet(struct monitor *monitor, bool is_quiet);
/* Has each primary asked for its offset, so that the loss of the next write can be proved even if
 * writes that the judge does not see have come before it. */
void monitor_refresh(struct monitor *monitor);

/* For a read that the lab makes itself, in database 0, as the timeline does. Call this just before
 * sending it, and inquiry_answer with answer_of_reply after. `done` is then called once, at once or
 * later, and nothing is counted. NULL if no such read can be judged. */
struct inquiry *monitor_inquire(struct monitor *monitor, struct node *node,
                                const struct slice *arguments, size_t count, inquiry_done_fn *done,
                                void *context);
