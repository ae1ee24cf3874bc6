#include "tools/lab/cluster/node.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/base/process.h"
#include "tools/lab/cluster/node_config.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/skew.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    START_TIMEOUT_MS = 30000
};

static const struct faults *identify_caller(void *context, int fd)
{
    struct lab *lab = context;
    ino_t inode = loopback_peer_inode(fd);
    if (inode == 0)
        return NULL;
    for (EACH_PROCESS(node, lab))
        if (node->pid != 0 && process_holds_socket(node->pid, inode)) {
            lab->traced_a_link = true;
            return &node->faults;
        }
    return NULL;
}

bool node_prepare(struct node *node, struct lab *lab, int port_holder_fd, struct failure *failure)
{
    int index = (int)(node - lab->nodes);
    node->lab = lab;
    node->is_sentinel = index >= (int)lab->node_count;
    snprintf(node->name, sizeof node->name, "%c%hhu", node->is_sentinel ? 's' : 'n',
             (unsigned char)(index + 1 - (node->is_sentinel ? (int)lab->node_count : 0)));
    node->port_holder_fd = port_holder_fd;
    node->port = loopback_port(port_holder_fd);
    node->channel = (struct channel){.loop = lab->loop, .port = node->port};
    node->faults.ignores_lag = node->is_sentinel;
    node->folder = path_join(lab->folder.path.text, node->name);
    if (mkdir(node->folder.text, 0700) != 0)
        return FAIL(failure, "cannot create %s: %s", node->folder.text, strerror(errno));
    if (node->is_sentinel)
        return true;
    node->relay = (struct relay){.loop = lab->loop,
                                 .target = &node->faults,
                                 .target_port = node->port,
                                 .identify = identify_caller,
                                 .context = lab};
    return (relay_open(&node->relay) ||
            FAIL(failure, "cannot open a relay for %s: %s", node->name, strerror(errno))) &&
           skew_write(node, failure);
}

static void forget_process(struct node *node)
{
    ev_child_stop(node->lab->loop, &node->watcher);
    skew_clean_up_after(node->pid);
    node->pid = 0;
    node->paused = false;
    channel_close(&node->channel);
    node->report = (struct report){0};
}

void node_release(struct node *node)
{
    if (node->lab == NULL)
        return;
    if (node->pid != 0) {
        process_end(node->pid);
        forget_process(node);
    }
    channel_close(&node->channel);
    relay_close(&node->relay);
    close(node->port_holder_fd);
}

static void on_process_change(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)loop, (void)events;
    struct node *node = watcher->data;
    int status = watcher->rstatus;
    node->lab->review_due = true;
    if (WIFSTOPPED(status) || WIFCONTINUED(status)) {
        node->paused = WIFSTOPPED(status);
        return;
    }
    bool had_started = node->report.received_ms != 0;
    kill(-node->pid, SIGKILL); /* a stock server forks for snapshots */
    forget_process(node);
    if (node->killed_by_lab && WIFSIGNALED(status))
        return;
    if (WIFSIGNALED(status))
        snprintf(node->crash, sizeof node->crash, "died of signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status) != 0)
        snprintf(node->crash, sizeof node->crash, "exited with status %d", WEXITSTATUS(status));
    if (had_started)
        lab_note(node->lab, "%s %s", node->name, status == 0 ? "shut down" : node->crash);
}

bool node_launch(struct node *node, struct failure *failure)
{
    const struct programs *programs = &node->lab->programs;
    struct path config = path_join(node->folder.text, "node.conf");
    struct path log = path_join(node->folder.text, "log");
    if (!node_config_write(node, config.text, failure))
        return false;
    const char *server[] = {programs->server.text, config.text, NULL};
    const char *sentinel[] = {programs->sentinel.text, config.text, "--sentinel", NULL};
    struct launch launch = {.arguments = node->is_sentinel ? sentinel : server,
                            .folder = node->folder.text,
                            .output_fd =
                                open(log.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
    if (launch.output_fd < 0)
        return FAIL(failure, "cannot write %s: %s", log.text, strerror(errno));
    bool skewable = !node->is_sentinel && programs->faketime.text[0] != '\0';
    pid_t pid = skewable ? skew_launch(node, launch) : process_launch(&launch);
    if (pid < 0)
        failure_set(failure, "cannot start %s: %s", node->name, strerror(errno));
    close(launch.output_fd);
    if (pid < 0)
        return false;
    node->pid = pid;
    node->killed_by_lab = false;
    node->misdirected = false;
    ev_child_init(&node->watcher, on_process_change, pid, true);
    node->watcher.data = node;
    ev_child_start(node->lab->loop, &node->watcher);
    return true;
}

static bool explain_early_exit(const struct node *node, struct failure *failure)
{
    struct buffer tail = {0};
    file_read_tail(path_join(node->folder.text, "log").text, 2, &tail);
    for (size_t i = 0; i < tail.len; i++)
        if (tail.data[i] == '\n')
            tail.data[i] = ' ';
    failure_set(failure, "%s did not start: %s", node->name,
                tail.len > 0 ? text_of(&tail) : node->crash);
    buffer_free(&tail);
    return false;
}

bool node_await_start(struct node *node, struct failure *failure)
{
    int64_t deadline_ms = monotonic_ms() + START_TIMEOUT_MS;
    for (probe_refresh(node); node->report.received_ms == 0; probe_refresh(node)) {
        if (node->pid == 0)
            return explain_early_exit(node, failure);
        if (node->lab->stopping)
            return FAIL(failure, "the lab was stopped while %s was starting", node->name);
        if (monotonic_ms() > deadline_ms)
            return FAIL(failure, "%s does not answer on port %d", node->name, node->port);
        lab_idle(node->lab, 2);
    }
    skew_clean_up_after(node->pid);
    if (node->report.pid > 0 && node->report.pid != node->pid)
        return FAIL(failure,
                    "port %d is served by a process that is not the lab's child: if the server is "
                    "a wrapper script, have it use exec",
                    node->port);
    return true;
}

void node_kill(struct node *node)
{
    node->killed_by_lab = true;
    if (node->pid != 0)
        kill(-node->pid, SIGKILL);
    while (node->pid != 0)
        lab_turn(node->lab);
}

void node_set_paused(struct node *node, bool paused)
{
    if (node->pid != 0)
        kill(-node->pid, paused ? SIGSTOP : SIGCONT);
    while (node->pid != 0 && node->paused != paused)
        lab_turn(node->lab);
}
