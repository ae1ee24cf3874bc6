#include "tools/lab/audit/auditor.h"

#include "tools/lab/base/loopback.h"
#include "tools/lab/judge/live/monitor.h"
#include "tools/lab/judge/live/tally.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    REPORT_BYTES_MAX = 32 << 20
};

struct auditor {
    struct companion companion;
    /* These mean something only in the lab's process. */
    struct lab *lab;
    ev_io listener;
    ev_check turn;

    int primary_port;
    atomic_bool has_seen_requests;
    size_t report_len;
    char report[REPORT_BYTES_MAX];
};

static void on_caller(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)loop, (void)events;
    struct lab *lab = listener->data;
    int fd = loopback_accept(listener->fd);
    if (fd >= 0 && lab->primary->pid == 0)
        close(fd);
    else if (fd >= 0)
        front_accept(&lab->front, &lab->primary->front, fd,
                     lab->options.tls ? lab->access.tls : NULL);
}

static void on_turn(struct ev_loop *loop, ev_check *turn, int events)
{
    (void)events;
    struct auditor *auditor = turn->data;
    const struct monitor_counts *counts = monitor_counts(auditor->lab->monitor);
    if (counts->reads + counts->writes > 0) {
        auditor->has_seen_requests = true;
        ev_check_stop(loop, turn);
    }
}

static bool open_in_lab(void *context, struct lab *lab, struct failure *failure)
{
    struct auditor *auditor = context;
    int fd = loopback_listen(0);
    if (fd < 0)
        return FAIL(failure, "cannot open a port: %s", strerror(errno));
    lab->tally = tally_new(lab);
    lab->monitor = monitor_open(lab, tally_listener(lab->tally), failure);
    if (lab->monitor == NULL) {
        tally_free(lab->tally);
        close(fd);
        return false;
    }
    auditor->lab = lab;
    auditor->primary_port = loopback_port(fd);
    ev_io_init(&auditor->listener, on_caller, fd, EV_READ);
    auditor->listener.data = lab;
    ev_io_start(lab->loop, &auditor->listener);
    ev_check_init(&auditor->turn, on_turn);
    auditor->turn.data = auditor;
    ev_check_start(lab->loop, &auditor->turn);
    return true;
}

static void close_in_lab(void *context)
{
    struct auditor *auditor = context;
    struct lab *lab = auditor->lab;
    ev_io_stop(lab->loop, &auditor->listener);
    close(auditor->listener.fd);
    ev_check_stop(lab->loop, &auditor->turn);
    monitor_finish(lab->monitor);
    struct monitor_counts counts = monitor_close(lab->monitor);
    json_t *report = tally_describe(lab->tally, &counts, SIZE_MAX);
    size_t len = json_dumpb(report, auditor->report, sizeof auditor->report, JSON_COMPACT);
    auditor->report_len = len <= sizeof auditor->report ? len : 0;
    json_decref(report);
    tally_free(lab->tally);
    lab->monitor = NULL;
    lab->tally = NULL;
}

struct auditor *auditor_new(void)
{
    struct auditor *auditor = mmap(NULL, sizeof *auditor, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (auditor == MAP_FAILED)
        return NULL;
    auditor->companion = (struct companion){open_in_lab, close_in_lab, auditor};
    return auditor;
}

void auditor_free(struct auditor *auditor)
{
    if (auditor != NULL)
        munmap(auditor, sizeof *auditor);
}

const struct companion *auditor_companion(struct auditor *auditor)
{
    return &auditor->companion;
}

int auditor_primary_port(const struct auditor *auditor)
{
    return auditor->primary_port;
}

bool auditor_has_seen_requests(const struct auditor *auditor)
{
    return auditor->has_seen_requests;
}

json_t *auditor_report(const struct auditor *auditor)
{
    return json_loadb(auditor->report, auditor->report_len, 0, NULL);
}
