#include "tools/lab/cluster/node.h"

#include "tools/common/duration.h"
#include "tools/common/text.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/base/process.h"
#include "tools/lab/cluster/node_config.h"
#include "tools/lab/cluster/ports.h"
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
    START_TIMEOUT_MS = 30000,
    STOP_TIMEOUT_MS = 30000
};

static const char *name_letter(enum node_kind kind)
{
    return kind == NODE_DATA ? "n" : kind == NODE_SENTINEL ? "s" : "e";
}

/* Through the folder's descriptor, since a socket's path must be short. */
static bool name_socket(struct node *node, struct failure *failure)
{
    const char *name = options_setting(&node->lab->options, "unixsocket");
    size_t size = sizeof node->socket_path;
    name = name != NULL ? name : NODE_SOCKET;
    int len = name[0] == '/'
                  ? snprintf(node->socket_path, size, "%s", name)
                  : snprintf(node->socket_path, size, "/proc/self/fd/%d/%s", node->folder_fd, name);
    return (*name != '\0' && len < (int)size) ||
           FAIL(failure, "the lab needs a unixsocket with a short name, not '%s'", name);
}

static bool enter_network(struct node *node, struct failure *failure)
{
    struct lab *lab = node->lab;
    snprintf(node->link_host, sizeof node->link_host, "10.79.0.%hhu",
             (unsigned char)(node - lab->nodes + 1));
    memcpy(node->listen_host, node->link_host, sizeof node->listen_host);
    node->host = (struct network_host){.faults = &node->faults, .served_port = node->port};
    lab->traced_a_link = true;
    return network_attach(&lab->network, &node->host, node->link_host, failure);
}

bool node_prepare(struct node *node, struct lab *lab, enum node_kind kind, int port_holder_fd,
                  struct failure *failure)
{
    size_t index = (size_t)(node - lab->nodes);
    *node =
        (struct node){.lab = lab,
                      .kind = kind,
                      .shard = node->shard,
                      .listen_host = LOOPBACK_INNER,
                      .link_host = LOOPBACK,
                      .folder_fd = -1,
                      .faults = {.self = UINT64_C(1) << index, .ignores_lag = kind != NODE_DATA},
                      .relay = {.loop = lab->loop, .target = &node->faults},
                      .front = {.name = node->name, .socket_path = node->socket_path}};
    snprintf(node->name, sizeof node->name, "%s%zu", name_letter(kind), index % NODES_MAX + 1);
    memset(node->slot_owners, SHARDS_MAX, SLOT_COUNT);
    lab->node_count += kind == NODE_DATA;
    if (!ports_reserve(node, port_holder_fd, failure) ||
        (lab->options.namespaces && !enter_network(node, failure)))
        return false;
    node->channel = node_channel(node);
    struct path folder = path_join(lab->folder.path.text, node->name);
    if (mkdir(folder.text, 0700) != 0)
        return FAIL(failure, "cannot create %s: %s", folder.text, strerror(errno));
    node->folder = folder;
    node->folder_fd = open(folder.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return kind != NODE_DATA || (name_socket(node, failure) && skew_write(node, failure));
}

static void forget_process(struct node *node)
{
    ev_child_stop(node->lab->loop, &node->watcher);
    skew_clean_up_after(node->pid);
    ports_refuse(node);
    node->pid = 0;
    node->paused = false;
    channel_close(&node->channel);
    node->report = (struct report){0};
}

void node_release(struct node *node)
{
    if (node->kind == NODE_ABSENT)
        return;
    if (node->pid != 0) {
        process_end(node->pid);
        forget_process(node);
    }
    channel_close(&node->channel);
    relay_close(&node->relay);
    front_reset(&node->lab->front, &node->front, NULL);
    ports_release(node);
    network_detach(&node->host);
    if (node->folder_fd >= 0)
        close(node->folder_fd);
    node->lab->node_count -= node->kind == NODE_DATA;
    node->kind = NODE_ABSENT;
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
    if (node->ended_by_lab &&
        (status == 0 ||
         (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM))))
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
    if (!node_config_write(node, config.text, failure) || !ports_listen(node, failure))
        return false;
    const char *server[] = {programs->server.text, config.text,
                            node->skips_recovery ? "--recover-from-replicas" : NULL, "no", NULL};
    const char *sentinel[] = {programs->sentinel.text, config.text, "--sentinel", NULL};
    const char *etcd[] = {programs->etcd.text, "--config-file", config.text, NULL};
    struct launch launch = {.arguments = node->kind == NODE_DATA       ? server
                                         : node->kind == NODE_SENTINEL ? sentinel
                                                                       : etcd,
                            .folder = node->folder.text,
                            .network_fd = node->host.namespace_fd,
                            .output_fd =
                                open(log.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
    if (launch.output_fd < 0)
        return FAIL(failure, "cannot write %s: %s", log.text, strerror(errno));
    bool skewable = node->kind == NODE_DATA && programs->faketime.text[0] != '\0';
    pid_t pid = skewable ? skew_launch(node, launch) : process_launch(&launch);
    if (pid < 0)
        failure_set(failure, "cannot start %s: %s", node->name, strerror(errno));
    close(launch.output_fd);
    if (pid < 0)
        return false;
    node->pid = pid;
    node->ended_by_lab = false;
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

/* etcd is not asked how it is: the nodes say whether it serves them. */
static void look_for_start(struct node *node)
{
    if (node->kind != NODE_ETCD) {
        probe_refresh(node);
        return;
    }
    if (node->pid != 0 && process_listens(node->pid, node->listen_host, node->port))
        node->report.received_ms = monotonic_ms();
}

bool node_await_start(struct node *node, struct failure *failure)
{
    int64_t deadline_ms = monotonic_ms() + START_TIMEOUT_MS;
    for (look_for_start(node); node->report.received_ms == 0; look_for_start(node)) {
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
    node->ended_by_lab = true;
    if (node->pid != 0)
        kill(-node->pid, SIGKILL);
    while (node->pid != 0)
        lab_turn(node->lab);
}

bool node_stop(struct node *node, struct failure *failure)
{
    int64_t deadline_ms = monotonic_ms() + STOP_TIMEOUT_MS;
    node->ended_by_lab = true;
    kill(node->pid, SIGTERM);
    kill(-node->pid, SIGCONT);
    while (node->pid != 0 && !node->lab->stopping && monotonic_ms() < deadline_ms)
        lab_turn(node->lab);
    node->ended_by_lab = false;
    return node->pid == 0 || FAIL(failure, "%s has not shut down: its log says why", node->name);
}

void node_set_paused(struct node *node, bool paused)
{
    if (node->pid != 0)
        kill(-node->pid, paused ? SIGSTOP : SIGCONT);
    while (node->pid != 0 && node->paused != paused)
        lab_turn(node->lab);
}
