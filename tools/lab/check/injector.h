/* Random faults for the checker and the audit. The seed alone decides which comes next, so that
 * every server meets the same ones. */
#pragma once

#include "tools/lab/base/rng.h"
#include "tools/lab/check/repertoire.h"
#include "tools/lab/host/harness.h"

#include <stdio.h>

struct injector {
    struct harness *harness;
    const struct options *options;
    FILE *progress;
    int64_t began_ms;
    int64_t length_ms; /* for the progress; 0 if the run has no set end */
    struct rng rng;
    const char *shuffled[FAULT_KINDS_MAX];
    size_t kind_count;
    size_t drawn_count;
};

struct injector injector_new(struct harness *harness, const struct options *options,
                             FILE *progress);
/* A refused order is part of the run: the progress shows it, and the run goes on. */
void injector_order(struct injector *injector, const char *const *words, size_t count);
bool injector_lag_primaries(struct injector *injector, const char *length, struct failure *failure);
/* Lets one fault act for about a second, and undoes it. */
bool injector_cause_next(struct injector *injector, struct failure *failure);

/* The checker's run: returns after its faults or its duration, with every node running and in
 * sync. */
bool injector_run(struct harness *harness, const struct options *options, FILE *progress,
                  struct failure *failure);
