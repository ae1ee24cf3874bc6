/* Findings, grouped by verdict and key pattern, each group with its cure. All are counted, and the
 * first of each group are kept. */
#pragma once

#include "tools/lab/cluster/lab.h"
#include "tools/lab/judge/live/finding.h"

struct tally *tally_new(struct lab *lab);
void tally_free(struct tally *tally);
struct findings_listener tally_listener(struct tally *tally);

/* A new object, as docs/audit.md describes it, with at most so many findings in each group. */
json_t *tally_describe(const struct tally *tally, const struct monitor_counts *counts,
                       size_t findings_max);

/* Appends the key with * for the parts that look like ids. */
void key_pattern(struct slice key, struct buffer *out);
