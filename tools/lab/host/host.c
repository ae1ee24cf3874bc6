#include "tools/lab/host/host.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/base/process.h"
#include "tools/lab/cluster/access.h"
#include "tools/lab/cluster/node.h"
#include "tools/lab/cluster/ports.h"
#include "tools/lab/cluster/probe.h"
#include "tools/lab/cluster/supervisor.h"
#include "tools/lab/discovery/discovery.h"
#include "tools/lab/host/banner.h"
#include "tools/lab/host/startup.h"
#include "tools/lab/page/page.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TICK_MS = 100,
    SENTINEL_PORT_GAP = 19000,
    PAGE_PORT_GAP = 1000
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

struct host {
    struct lab lab;
    enum host_mode mode;
    struct control *control;
    struct discovery *discovery;
    struct page *page;
    ev_timer tick;
    ev_signal signals[COUNT_OF(stop_signals)];
};

static void on_tick(struct ev_loop *loop, ev_timer *tick, int events)
{
    (void)loop, (void)events;
    struct host *host = tick->data;
    page_tick(host->page);
    for (EACH_PROCESS(node, &host->lab))
        probe_start(node);
    host->lab.review_due = true;
}

static void on_stop_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    struct lab *lab = watcher->data;
    lab->stopping = true;
}

/* A port that the user chose must be free. The usual one is only preferred. */
static int open_side_port(const struct lab *lab, int (*open_port)(int), int64_t chosen, int gap,
                          const char *option, struct failure *failure)
{
    int64_t usual = lab->options.port != 0 ? lab->options.port + gap : 0;
    int64_t port = chosen >= 0 ? chosen : usual;
    int fd = open_port(port <= PORT_MAX ? (int)port : 0);
    if (fd < 0 && chosen < 0)
        fd = open_port(0);
    for (size_t i = 0; fd >= 0 && i < COUNT_OF(lab->nodes); i++)
        if (lab->nodes[i].port == loopback_port(fd)) {
            close(fd);
            errno = EADDRINUSE;
            fd = -1;
        }
    if (fd < 0)
        ports_explain((int)port, option, failure);
    return fd;
}

static bool prepare_sentinels(struct host *host, struct failure *failure)
{
    struct lab *lab = &host->lab;
    int64_t chosen = lab->options.sentinel_port;
    if (!lab->options.sentinel) {
        int fd = open_side_port(lab, loopback_listen, chosen, SENTINEL_PORT_GAP, "--sentinel-port",
                                failure);
        if (fd < 0)
            return false;
        lab->sentinel_port = loopback_port(fd);
        host->discovery = discovery_open(lab, host->control, fd);
        return true;
    }
    for (int index = 0; index < SENTINEL_COUNT; index++) {
        int fd = open_side_port(lab, loopback_reserve, chosen > 0 ? chosen + index : chosen,
                                SENTINEL_PORT_GAP + index, "--sentinel-port", failure);
        if (fd < 0 ||
            !node_prepare(&lab->nodes[NODES_MAX + index], lab, NODE_SENTINEL, fd, failure))
            return false;
    }
    lab->sentinel_port = lab->nodes[NODES_MAX].port;
    return true;
}

static bool prepare_page(struct host *host, struct failure *failure)
{
    struct lab *lab = &host->lab;
    if (host->mode == HOST_PRIVATE && !lab->options.page)
        return true;
    int fd = open_side_port(lab, loopback_listen, lab->options.page_port, PAGE_PORT_GAP,
                            "--page-port", failure);
    if (fd < 0)
        return false;
    lab->page_port = loopback_port(fd);
    host->page = page_open(lab, host->control, fd, failure);
    return host->page != NULL;
}

static void watch_time_and_signals(struct host *host)
{
    struct lab *lab = &host->lab;
    /* The kernel waits for us, where signal handlers would interrupt system calls. */
    lab->loop = ev_default_loop(EVFLAG_SIGNALFD);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        ev_signal_init(&host->signals[i], on_stop_signal, stop_signals[i]);
        host->signals[i].data = lab;
        if (stop_signals[i] != SIGHUP || !process_ignores(SIGHUP))
            ev_signal_start(lab->loop, &host->signals[i]);
    }
    ev_timer_init(&host->tick, on_tick, TICK_MS / 1000.0, TICK_MS / 1000.0);
    host->tick.data = host;
    ev_timer_start(lab->loop, &host->tick);
}

static void leave_starter(const struct host *host, int starter_fd)
{
    if (host->mode == HOST_DETACHED) {
        prctl(PR_SET_PDEATHSIG, 0);
        int log_fd = open(path_join(host->lab.folder.path.text, "lab.log").text,
                          O_WRONLY | O_CREAT | O_APPEND, 0600);
        dup2(log_fd, STDOUT_FILENO);
        dup2(log_fd, STDERR_FILENO);
        close(log_fd);
        if (freopen("/dev/null", "r", stdin) == NULL)
            close(STDIN_FILENO);
    }
    /* An empty failure means ready. */
    if (starter_fd >= 0 && write(starter_fd, "", 1) == 1)
        close(starter_fd);
}

static bool serve(struct host *host, int starter_fd, struct failure *failure)
{
    struct lab *lab = &host->lab;
    if ((host->control = control_open(lab, failure)) == NULL || !access_open(lab, failure) ||
        !startup_prepare(lab, failure) || !prepare_sentinels(host, failure) ||
        !prepare_page(host, failure) || !startup_run(lab, failure))
        return false;
    const struct companion *companion = lab->options.companion;
    if (companion != NULL && !companion->open(companion->context, lab, failure))
        return false;
    page_start(host->page);
    if (host->mode != HOST_PRIVATE)
        banner_print(lab);
    leave_starter(host, starter_fd);
    while (!lab->stopping) {
        if (!control_serve_next(host->control))
            lab_turn(lab);
        supervisor_review(lab);
    }
    page_close(host->page);
    host->page = NULL;
    if (companion != NULL)
        companion->close(companion->context);
    return true;
}

static bool run(const struct options *options, enum host_mode mode, int starter_fd,
                struct failure *failure)
{
    struct host *host = memory_zeroed(1, sizeof *host);
    struct lab *lab = &host->lab;
    host->mode = mode;
    lab->options = *options;
    lab->quiet = mode == HOST_PRIVATE;
    lab->started_ms = monotonic_ms();
    lab->orders = json_array();
    lab->events = json_array();
    watch_time_and_signals(host);
    lab->front.loop = lab->network.loop = lab->loop;

    struct path folder;
    bool ran = programs_find(&lab->programs, options, failure) &&
               folder_resolve(options->folder, &folder, failure) &&
               folder_claim(&lab->folder, folder.text, failure);
    if (ran) {
        ran = serve(host, starter_fd, failure);
        page_close(host->page);
        discovery_close(host->discovery);
        for (EACH_PROCESS(node, lab))
            node_release(node);
        front_close(&lab->front);
        access_close(&lab->access);
        folder_release(&lab->folder);
        control_close(host->control); /* last, because `down` waits for it */
    }
    ev_loop_destroy(lab->loop);
    json_decref(lab->events);
    json_decref(lab->orders);
    free(host);
    return ran;
}

bool host_run(const struct options *options, struct failure *failure)
{
    return run(options, HOST_FOREGROUND, -1, failure);
}

static _Noreturn void be_host(const struct options *options, enum host_mode mode, int starter_fd)
{
    /* Keeps none of the starter's connections and pipes open. */
    starter_fd = dup2(starter_fd, STDERR_FILENO + 1);
    closefrom(starter_fd + 1);
    setsid();
    struct failure failure;
    bool ran = run(options, mode, starter_fd, &failure);
    if (!ran)
        dprintf(starter_fd, "%s", failure.text);
    exit(ran ? EXIT_SUCCESS : EXIT_FAILURE);
}

pid_t host_fork(const struct options *options, enum host_mode mode, struct failure *failure)
{
    int ends[2];
    pid_t pid = pipe(ends) == 0 ? process_fork_tied(SIGTERM) : -1;
    if (pid == 0)
        be_host(options, mode, ends[1]);
    if (pid < 0) {
        failure_set(failure, "cannot start the lab's process: %s", strerror(errno));
        return -1;
    }
    close(ends[1]);
    char text[sizeof failure->text] = "the lab ended while it was starting";
    ssize_t len = read(ends[0], text, sizeof text - 1);
    close(ends[0]);
    if (len == 1 && text[0] == '\0')
        return pid;
    if (len > 0)
        text[len] = '\0';
    failure_set(failure, "%s", text);
    waitpid(pid, NULL, 0);
    return -1;
}
