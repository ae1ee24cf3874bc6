/* Follows one application's connection for the judge: its database, its transactions, and each
 * request until its reply. */
#pragma once

#include "tools/lab/front/observer.h"
#include "tools/lab/judge/live/writes.h"

/* What all sessions share. */
struct sessions {
    struct witnesses witnesses;
    struct inquiries inquiries;
    struct writes writes;
    struct causes causes;
    struct monitor_counts counts;
    struct catalog *catalog;
    struct scripts scripts;
    struct budget healthy_reads, troubled_reads;
};

struct front_observer sessions_observer(struct sessions *sessions);
