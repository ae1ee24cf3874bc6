/* One thing that a client got wrong. Pointers hold during the call that passes it. */
#pragma once

#include "tools/lab/judge/judge.h"

struct finding {
    enum verdict verdict;
    const char *command;
    int64_t database;
    struct slice key;
    const char *client;
    const char *node;
    int64_t age_us;
    const char *fault;      /* in the words of the lab's orders; empty for none */
    bool node_was_replaced; /* it was, or followed, a former primary */
    bool all_was_lost;      /* with this write, since the primary came back empty */
    /* Of a read: printable text, cut short. NULL if not known. */
    const char *got;
    const char *expected;
};

struct findings_listener {
    void (*on_finding)(void *context, const struct finding *finding);
    void *context;
};

struct monitor_counts {
    int64_t reads;
    int64_t writes; /* that were acknowledged */
    int64_t verdicts[VERDICT_COUNT];
    /* Behind the primary with no fault to blame. These are in no verdict's count. */
    int64_t ordinary_lag;
    int64_t unjudged_writes; /* lost, if they changed anything */
};
