#include "node/server/process.h"

#include "node/server/coordinator/etcd_client.h"
#include "node/server/monitoring/http.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum {
    /* For files, listeners and replication links. */
    RESERVED_DESCRIPTORS = 32,
    DESCRIPTORS_PER_IO_THREAD = 2,
};

/* Raises the limit on open files as far as maxclients needs. Returns how many clients then fit. */
static size_t make_room_for_clients(const struct config *config)
{
    rlim_t reserved = RESERVED_DESCRIPTORS +
                      DESCRIPTORS_PER_IO_THREAD * (rlim_t)(config->io_threads - 1) +
                      (config->metrics_port != 0 ? HTTP_DESCRIPTORS : 0) +
                      (config_is_coordinated(config) ? ETCD_DESCRIPTORS : 0);
    rlim_t wanted = config->maxclients + reserved;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return config->maxclients;
    struct rlimit raised = {wanted < limit.rlim_max ? wanted : limit.rlim_max, limit.rlim_max};
    rlim_t granted = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    return granted > reserved ? granted - reserved : 0;
}

static bool admit_maxclients(void *context, struct buffer *error)
{
    const struct config *config = context;
    size_t room = make_room_for_clients(config);
    if (room < config->maxclients)
        buffer_printf(error,
                      "The operating system is not able to handle the specified number of "
                      "clients, try with %zu",
                      room);
    return room == config->maxclients;
}

static bool fit_maxclients(struct config *config, const struct log *log, struct buffer *error)
{
    size_t room = make_room_for_clients(config);
    if (room == 0) {
        buffer_printf(error, "the limit on open files (ulimit -n) leaves no room for a client");
        return false;
    }
    if (room < config->maxclients)
        log_warning(log, "maxclients is lowered to %zu by the limit on open files (ulimit -n)",
                    room);
    config->maxclients = room;
    config_listen(config, "maxclients metrics-port coordinator", admit_maxclients, config);
    return true;
}

static void silence(int descriptor)
{
    int nowhere = open("/dev/null", O_RDWR);
    if (nowhere < 0 || nowhere == descriptor)
        return;
    dup2(nowhere, descriptor);
    close(nowhere);
}

static int wait_until_ready(pid_t child, int ready_pipe)
{
    char byte;
    int status = 0;
    if (read(ready_pipe, &byte, 1) == 1)
        return EXIT_SUCCESS;
    return waitpid(child, &status, 0) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

/* After daemon(), a start that fails would look like one that worked. So the parent stays, and the
 * child keeps standard error, until the server is ready. */
static bool detach(struct process *process)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return false;
    close(ends[child > 0 ? 1 : 0]);
    if (child > 0)
        _exit(wait_until_ready(child, ends[0]));
    process->starter = ends[1];
    setsid();
    silence(STDIN_FILENO);
    silence(STDOUT_FILENO);
    return true;
}

bool process_start(struct process *process, struct config *config, const struct log *log,
                   struct buffer *error)
{
    *process = (struct process){config, log, -1};
    /* Both come back as errors of the write that caused them. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    /* In a virtual machine, the first touch of a huge page can stop a thread for milliseconds. */
    if (config->disable_thp)
        prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL);
    if (chdir(config->dir) != 0) {
        buffer_printf(error, "cannot enter dir %s: %s", config->dir, strerror(errno));
        return false;
    }
    bool is_supervised = config->supervised != SUPERVISED_NO && getenv("NOTIFY_SOCKET") != NULL;
    if (config->daemonize && !is_supervised && !detach(process)) {
        buffer_printf(error, "cannot daemonize: %s", strerror(errno));
        return false;
    }
    return fit_maxclients(config, log, error);
}

static bool write_pid(const char *path)
{
    FILE *file = fopen(path, "we");
    if (file == NULL)
        return false;
    fprintf(file, "%d\n", getpid());
    return fclose(file) == 0;
}

void process_write_pidfile(const struct process *process)
{
    const char *path = process->config->pidfile;
    if (path[0] != '\0' && !write_pid(path))
        log_warning(process->log, "Cannot write pidfile %s: %s", path, strerror(errno));
}

void process_announce_ready(struct process *process)
{
    if (process->config->supervised != SUPERVISED_NO)
        sd_notify(0, "READY=1\nSTATUS=Ready to accept connections");
    if (process->starter < 0)
        return;
    silence(STDERR_FILENO);
    (void)!write(process->starter, "", 1);
    close(process->starter);
    process->starter = -1;
}

void process_announce_exit(const struct process *process)
{
    if (process->config->pidfile[0] != '\0')
        unlink(process->config->pidfile);
    if (process->config->supervised != SUPERVISED_NO)
        sd_notify(0, "STOPPING=1");
}

uint64_t process_random_seed(void)
{
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        abort();
    return seed;
}
