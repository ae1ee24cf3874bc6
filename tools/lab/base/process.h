/* Child processes that cannot outlive their parent. */
#pragma once

#include "proto/buffer.h"

#include <sys/types.h>

struct launch {
    const char *const *arguments;
    /* NULL-terminated pairs of name and value, added to the environment. May be NULL. */
    const char *const *environment;
    const char *folder;
    int output_fd;
    int network_fd; /* a network namespace to run in, or 0 */
};

/* As fork, but the kernel sends the child that signal when the caller ends. */
pid_t process_fork_tied(int signal_number);
/* Whether this process does, as under nohup. */
bool process_ignores(int signal_number);
/* Starts a program in a process group of its own. Returns -1 and sets errno on failure. */
pid_t process_launch(const struct launch *launch);
/* Kills a launched program with all its children, and reaps it. */
void process_end(pid_t pid);
/* What a program prints in its first seconds. */
void process_capture(const char *const *arguments, struct buffer *output);
