/* Work on data files without a running node, such as --check. No file in `dir` is changed. */
#pragma once

#include "node/config/config.h"

struct offline_task {
    const struct offline_tool *tool; /* NULL if the command line asks for none */
    const char *path;
};

/* Takes a tool's flag and its value out of the command line, and leaves the directives. */
bool offline_take_task(struct offline_task *task, int *count, char **arguments,
                       struct buffer *error);
/* Prints the outcome of a success. */
bool offline_run(const struct offline_task *task, const struct config *config,
                 struct buffer *error);
