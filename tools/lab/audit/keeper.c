#include "tools/lab/audit/keeper.h"

#include "tools/common/duration.h"
#include "tools/lab/base/process.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_MS = 2000,
    PAUSE_NS = 10000000
};

sigset_t keeper_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] != SIGHUP || !process_ignores(SIGHUP))
            sigaddset(&signals, numbers[i]);
    return signals;
}

int keeper_status_of(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                  : EXIT_BY_SIGNAL + WTERMSIG(wait_status);
}

static pid_t parent_of(pid_t pid)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (file == NULL)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    /* "PID (NAME) STATE PARENT", and the name may hold anything. */
    const char *name_end = strrchr(text, ')');
    return name_end != NULL && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool is_among(pid_t pid, const struct buffer *pids)
{
    for (size_t i = 0; i < BUFFER_COUNT(pids, pid_t); i++)
        if (BUFFER_ITEMS(pids, pid_t)[i] == pid)
            return true;
    return false;
}

/* Only children: their ids cannot be reused before they are reaped. Each gets one SIGTERM. */
static void signal_children(struct buffer *warned, bool kills)
{
    DIR *processes = opendir("/proc");
    if (processes == NULL)
        _exit(EXIT_FAILURE);
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || parent_of(pid) != getpid() || (!kills && is_among(pid, warned)))
            continue;
        kill(pid, kills ? SIGKILL : SIGTERM);
        *BUFFER_PUSH(warned, pid_t) = pid;
    }
    closedir(processes);
}

static bool has_children(void)
{
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return reaped == 0;
}

/* Each death hands the next generation to the keeper. */
static void end_descendants(void)
{
    sigset_t signals = keeper_signals();
    struct buffer warned = {0};
    for (int64_t end_ms = monotonic_ms() + GRACE_MS; has_children();) {
        signal_children(&warned, monotonic_ms() > end_ms);
        sigtimedwait(&signals, NULL, &(struct timespec){0, PAUSE_NS});
    }
    buffer_free(&warned);
}

static _Noreturn void become(const char *const *command, int output_fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    dup2(output_fd, STDOUT_FILENO);
    execvp(command[0], (char *const *)command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    struct failure failure;
    failure_set(&failure, "cannot run '%s': %s", command[0], strerror(errno));
    fprintf(stderr, "lapse-lab: %s\n", failure.text);
    _exit(status);
}

static int await_command(pid_t command)
{
    sigset_t signals = keeper_signals();
    for (;;) {
        int number = sigwaitinfo(&signals, NULL);
        if (number > 0 && number != SIGCHLD)
            return EXIT_BY_SIGNAL + number;
        int status;
        for (pid_t reaped; (reaped = waitpid(-1, &status, WNOHANG)) > 0;)
            if (reaped == command)
                return keeper_status_of(status);
    }
}

pid_t keeper_start(const char *const *command, int output_fd)
{
    pid_t keeper = process_fork_tied(SIGTERM);
    if (keeper != 0)
        return keeper;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* It stays in the terminal's process group, so that it can read there. */
    pid_t pid = process_fork_tied(SIGKILL);
    if (pid == 0)
        become(command, output_fd);
    int status = pid > 0 ? await_command(pid) : EXIT_CANNOT_RUN;
    end_descendants();
    _exit(status);
}
