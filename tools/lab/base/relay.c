#include "tools/lab/base/relay.h"

#include "proto/memory.h"
#include "tools/lab/base/flow.h"
#include "tools/lab/base/loopback.h"

struct link {
    LIST_ENTRY(link) siblings;
    struct relay *relay;
    const struct faults *caller_faults;
    int target_port;
    struct stream caller;
    struct stream target; /* unconnected while a partition keeps the connection from being made */
    struct flow request;
    struct flow response;
};

static void link_close(struct link *link)
{
    flow_stop(&link->request);
    flow_stop(&link->response);
    stream_close(&link->caller);
    stream_close(&link->target);
    LIST_REMOVE(link, siblings);
    free(link);
}

static void on_ending(void *context)
{
    struct link *link = context;
    /* What a dead node sent is still delivered, so the response decides. */
    if (link->response.finished || link->target.fd < 0)
        link_close(link);
}

/* May free the link. */
static void link_review(struct link *link)
{
    static const struct faults none;
    const struct faults *caller = link->caller_faults != NULL ? link->caller_faults : &none;
    const struct faults *target = link->caller_faults != NULL ? link->relay->target : &none;
    bool connects = link->target.fd < 0 && !faults_separate(caller, target);
    if (faults_cut(caller, target) ||
        (connects && (link->target.fd = loopback_connect_inner(link->target_port)) < 0)) {
        link_close(link);
        return;
    }
    if (connects)
        flow_start(&link->response);
    flow_shape(&link->request,
               (struct shaping){.stalled = link->target.fd < 0 || faults_stall(caller, target)});
    flow_shape(&link->response, (struct shaping){.stalled = faults_stall(target, caller),
                                                 .delay_ms = faults_lag_ms(caller, target)});
}

void relay_accept(struct relay *relay, int fd, const struct faults *caller, int target_port)
{
    struct link *link = memory_allocate(sizeof *link);
    struct flow flow = {.loop = relay->loop, .context = link, .on_ending = on_ending};
    *link = (struct link){.relay = relay,
                          .caller_faults = caller,
                          .target_port = target_port,
                          .caller = {.fd = fd},
                          .target = {.fd = -1},
                          .request = flow,
                          .response = flow};
    link->request.source = link->response.sink = &link->caller;
    link->request.sink = link->response.source = &link->target;
    LIST_INSERT_HEAD(&relay->links, link, siblings);
    flow_start(&link->request);
    link_review(link);
}

static void for_each_link(struct relay *relay, void (*visit)(struct link *))
{
    for (struct link *link = LIST_FIRST(&relay->links), *next; link != NULL; link = next) {
        next = LIST_NEXT(link, siblings);
        visit(link);
    }
}

void relay_review(struct relay *relay)
{
    for_each_link(relay, link_review);
}

void relay_drop_caller(struct relay *relay, const struct faults *caller)
{
    for (struct link *link = LIST_FIRST(&relay->links), *next; link != NULL; link = next) {
        next = LIST_NEXT(link, siblings);
        if (link->caller_faults == caller)
            link_close(link);
    }
}

void relay_close(struct relay *relay)
{
    for_each_link(relay, link_close);
}
