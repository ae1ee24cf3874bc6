#include "tools/lab/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CAPTURE_TIMEOUT_MS = 5000,
    CAPTURE_BYTES = 4096
};

pid_t process_fork_tied(int signal_number)
{
    pid_t parent = getpid();
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, signal_number) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return pid;
}

bool process_ignores(int signal_number)
{
    struct sigaction action;
    return sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static _Noreturn void become(const struct launch *launch)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setpgid(0, 0);
    dup2(launch->output_fd, STDOUT_FILENO);
    dup2(launch->output_fd, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    if (launch->network_fd != 0 && setns(launch->network_fd, CLONE_NEWNET) != 0) {
        perror("cannot enter the network namespace");
        _exit(127);
    }
    closefrom(STDERR_FILENO + 1);
    for (const char *const *pair = launch->environment; pair != NULL && *pair != NULL; pair += 2)
        setenv(pair[0], pair[1], 1);
    if (launch->folder == NULL || chdir(launch->folder) == 0)
        execv(launch->arguments[0], (char *const *)launch->arguments);
    perror(launch->arguments[0]);
    _exit(127);
}

pid_t process_launch(const struct launch *launch)
{
    pid_t pid = process_fork_tied(SIGKILL);
    if (pid == 0)
        become(launch);
    if (pid > 0)
        setpgid(pid, pid); /* also here, so that the group exists before anyone signals it */
    return pid;
}

void process_end(pid_t pid)
{
    kill(-pid, SIGKILL);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

void process_capture(const char *const *arguments, struct buffer *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t pid = process_launch(&(struct launch){.arguments = arguments, .output_fd = ends[1]});
    close(ends[1]);
    struct pollfd readable = {.fd = ends[0], .events = POLLIN};
    while (output->len < CAPTURE_BYTES && poll(&readable, 1, CAPTURE_TIMEOUT_MS) > 0) {
        ssize_t count = read(ends[0], buffer_reserve(output, CAPTURE_BYTES), CAPTURE_BYTES);
        if (count <= 0)
            break;
        output->len += (size_t)count;
    }
    close(ends[0]);
    if (pid > 0)
        process_end(pid);
}
