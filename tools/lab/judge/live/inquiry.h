/* One read on its way to a verdict. The primary is asked the same question as the read leaves. */
#pragma once

#include "tools/lab/judge/live/causes.h"
#include "tools/lab/judge/live/finding.h"
#include "tools/lab/judge/live/witness.h"
#include "tools/lab/judge/meaning.h"

#include <sys/queue.h>

struct inquiries {
    struct witnesses *witnesses;
    const struct causes *causes;
    struct monitor_counts *counts;
    struct findings_listener listener;
    LIST_HEAD(, inquiry) asking; /* answered or not, these wait for the primary */
    LIST_HEAD(, inquiry) differing;
};

typedef void inquiry_done_fn(void *context, enum verdict verdict);

/* NULL if the request is too long to keep. */
struct inquiry *inquiry_new(struct inquiries *all, struct node *node, int64_t database,
                            const struct meaning *meaning, const struct slice *arguments,
                            size_t count);
/* In place of the counts and the listener. Ordinary lag is then "cannot be judged". */
void inquiry_report_to(struct inquiry *inquiry, inquiry_done_fn *done, void *context);
/* Before the node can have the read. */
void inquiry_start(struct inquiry *inquiry, int64_t sent_us);
/* Each inquiry ends with one of these. `reply` is its RESP, for the report, and may be empty. */
void inquiry_answer(struct inquiry *inquiry, struct answer answer, struct slice reply,
                    const char *client, int64_t answered_us);
void inquiry_abandon(struct inquiry *inquiry);

/* To be called on each turn of the loop. */
void inquiries_review(struct inquiries *all);
/* Gets the primary's answers for that key before a write can change them. */
void inquiries_precede_write(struct inquiries *all, uint64_t key);
