/* A lab as scenarios and the checker use it: their own, or one that is already running. */
#pragma once

#include "tools/lab/base/files.h"
#include "tools/lab/cluster/options.h"

#include <jansson.h>

/* All zeroes is a harness without a lab. */
struct harness {
    struct path folder;
    pid_t pid;      /* 0 for somebody else's lab */
    json_t *status; /* as of the last order or refresh */
};

/* Starts a private lab on free ports unless --port is given, in a new folder under options->folder
 * or $TMPDIR. */
bool harness_start(struct harness *harness, const struct options *options, struct failure *failure);
bool harness_attach(struct harness *harness, const char *folder, struct failure *failure);
/* False if a node of a private lab has crashed; the end of its log then goes to stderr. */
bool harness_end(struct harness *harness, struct failure *failure);

/* Appends what the order brought about to `events`, unless that is NULL. */
bool harness_order(struct harness *harness, const char *const *words, size_t count,
                   struct buffer *events, struct failure *failure);
bool harness_refresh(struct harness *harness, struct failure *failure);
