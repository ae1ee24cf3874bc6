/* Runs the audited command under a process that adopts all its orphans, and ends them with it. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/types.h>

/* As timeout(1) and the shell have them. */
enum {
    EXIT_TIMED_OUT = 124,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_BY_SIGNAL = 128
};

/* SIGCHLD, and the signals that end an audit. */
sigset_t keeper_signals(void);
/* Those must be blocked. The keeper exits with the command's status once nothing of it is left.
 * SIGTERM, or the caller's death, makes it end them all. Returns -1 if it cannot fork. */
pid_t keeper_start(const char *const *command, int output_fd);
/* A result of waitpid as an exit status. */
int keeper_status_of(int wait_status);
