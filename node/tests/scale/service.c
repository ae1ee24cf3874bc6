#include "node/tests/scale/service.h"

#include "node/server/coordinator/timers.h"
#include "node/server/coordinator/transfer.h"
#include "proto/memory.h"

#include <sys/param.h>

/* CPU time of etcd 3.4 through its gateway. The rows scale/etcd-* measure a real one. */
enum {
    REQUEST_US = 750,
    PROPOSAL_US = 470, /* on each member, on top of the request */
    WATCH_US = 500,
    RETURNED_ENTRY_US = 10,
    SCANNED_KEY_US = 2,
    EVENT_US = 85,
    /* Each way takes a step, and for a part of the requests one more. */
    JITTER_US = 1500,
};

enum stage {
    STAGE_TRAVELLING,
    STAGE_ASKED,
    STAGE_ANSWERED,
    STAGE_WATCHING, /* in no queue */
    STAGE_TELLING,
};

struct transfer {
    struct ev_loop *loop; /* NULL once its client has given up, which etcd does not notice */
    struct service_member *member;
    enum stage stage;
    bool is_stream, is_transaction;
    json_t *request;
    struct buffer answer;
    struct watcher watcher;
    int64_t arrives_at_us;
    ev_timer timeout;
    transfer_fn *report;
    void *context;
    TAILQ_ENTRY(transfer) in_queue, in_streams;
};

static struct service *the_service;

static void enqueue(struct transfer *transfer, enum stage stage)
{
    transfer->stage = stage;
    TAILQ_INSERT_TAIL(&transfer->member->queue, transfer, in_queue);
}

static void destroy(struct transfer *transfer)
{
    json_decref(transfer->request);
    buffer_free(&transfer->answer);
    watcher_free(&transfer->watcher);
    free(transfer);
}

/* The client's side. Its transfers share nothing but its loop. */

struct transfers *transfers_create(struct ev_loop *loop, const struct config *config,
                                   struct buffer *error)
{
    (void)config, (void)error;
    return (struct transfers *)loop;
}

void transfers_destroy(struct transfers *transfers)
{
    (void)transfers;
}

void transfer_cancel(struct transfer *transfer)
{
    ev_timer_stop(transfer->loop, &transfer->timeout);
    transfer->loop = NULL;
    if (transfer->is_stream)
        TAILQ_REMOVE(&the_service->streams, transfer, in_streams);
    if (transfer->stage == STAGE_WATCHING)
        enqueue(transfer, STAGE_TELLING);
}

static void report(struct transfer *transfer, struct transfer_result result)
{
    result.status = 200;
    result.was_sent = true;
    if (result.is_last)
        transfer_cancel(transfer);
    transfer->report(transfer->context, &result);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    report(CONTAINER_OF(timer, struct transfer, timeout),
           (struct transfer_result){SLICE(""), .failure = "it does not answer in time",
                                    .has_timed_out = true, .is_last = true});
}

struct transfer *transfer_start(struct transfers *transfers, const struct transfer_request *request)
{
    struct service *service = the_service;
    struct sim *clock = service->gateway.model.sim;
    struct transfer *transfer = memory_allocate(sizeof *transfer);
    *transfer = (struct transfer){
        .loop = (struct ev_loop *)transfers,
        .member = &service->members[request->url[strlen("http://etcd")] - '0'],
        .is_stream = request->timeout_ms == 0,
        .is_transaction = strstr(request->url, "/txn") != NULL,
        .request = json_loads(request->body.data, 0, NULL),
        .arrives_at_us = clock->now_us + sim_below(clock, JITTER_US),
        .report = request->report,
        .context = request->context,
    };
    service->load.bytes += request->body.len;
    TAILQ_INSERT_TAIL(&service->travelling, transfer, in_queue);
    ev_init(&transfer->timeout, on_timeout);
    if (transfer->is_stream)
        TAILQ_INSERT_TAIL(&service->streams, transfer, in_streams);
    else
        timer_restart(transfer->loop, &transfer->timeout, (double)request->timeout_ms / 1000);
    return transfer;
}

/* etcd's side */

static void spend(struct service *service, struct service_member *member, size_t cpu_us)
{
    member->credit_us -= (int64_t)cpu_us;
    service->load.cpu_us += cpu_us;
}

static void carry_out(struct service *service, struct transfer *transfer)
{
    struct service_load *load = &service->load;
    const json_t *request = transfer->request;
    struct effort effort = {0};
    if (transfer->is_stream) {
        load->watches++;
        transfer->watcher = gateway_watch(&service->gateway, request, &transfer->answer);
    } else if (transfer->is_transaction) {
        load->transactions++;
        effort = gateway_transact(&service->gateway, request, &transfer->answer);
    } else {
        ++*(json_object_get(request, "count_only") != NULL  ? &load->probes
            : json_object_get(request, "keys_only") != NULL ? &load->audits
                                                            : &load->pages);
        effort = gateway_range(&service->gateway, request, &transfer->answer);
    }
    spend(service, transfer->member,
          (transfer->is_stream ? WATCH_US : REQUEST_US) + effort.scanned_count * SCANNED_KEY_US +
              effort.returned_count * RETURNED_ENTRY_US);
    for (size_t i = 0; effort.is_proposal && i < SERVICE_MEMBERS; i++)
        spend(service, &service->members[i], PROPOSAL_US);
    enqueue(transfer, STAGE_ANSWERED);
}

static void serve(struct service *service, struct transfer *transfer)
{
    if (transfer->stage == STAGE_ASKED) {
        carry_out(service, transfer);
        return;
    }
    if (transfer->loop != NULL && transfer->stage == STAGE_TELLING) {
        size_t count = watcher_tell(&transfer->watcher, &service->gateway, &transfer->answer);
        service->load.events += count;
        spend(service, transfer->member, count * EVENT_US);
    }
    if (transfer->loop != NULL) {
        service->load.bytes += transfer->answer.len;
        report(transfer, (struct transfer_result){buffer_slice(&transfer->answer),
                                                  .is_last = !transfer->is_stream});
        transfer->answer.len = 0;
    }
    if (transfer->loop == NULL)
        destroy(transfer);
    else if (watcher_has_news(&transfer->watcher, &service->gateway))
        enqueue(transfer, STAGE_TELLING);
    else
        transfer->stage = STAGE_WATCHING;
}

static void notify_watchers(struct service *service)
{
    if (service->notified_revision == service->gateway.model.revision)
        return;
    service->notified_revision = service->gateway.model.revision;
    struct transfer *stream;
    TAILQ_FOREACH (stream, &service->streams, in_streams) {
        if (stream->stage == STAGE_WATCHING &&
            watcher_has_news(&stream->watcher, &service->gateway))
            enqueue(stream, STAGE_TELLING);
    }
}

void service_step(struct service *service, int64_t elapsed_us)
{
    struct sim *clock = service->gateway.model.sim;
    for (struct transfer *each = TAILQ_FIRST(&service->travelling), *next; each != NULL;
         each = next) {
        next = TAILQ_NEXT(each, in_queue);
        if (each->arrives_at_us > clock->now_us)
            continue;
        TAILQ_REMOVE(&service->travelling, each, in_queue);
        enqueue(each, STAGE_ASKED);
    }
    /* None may always be the first to answer. */
    int64_t first = sim_below(clock, SERVICE_MEMBERS);
    for (int i = 0; i < SERVICE_MEMBERS; i++) {
        struct service_member *member = &service->members[(first + i) % SERVICE_MEMBERS];
        member->credit_us = MIN(member->credit_us, 0) + service->cores * elapsed_us;
        while (member->credit_us > 0 && !TAILQ_EMPTY(&member->queue)) {
            struct transfer *transfer = TAILQ_FIRST(&member->queue);
            TAILQ_REMOVE(&member->queue, transfer, in_queue);
            serve(service, transfer);
        }
    }
    notify_watchers(service);
}

void service_break_watches(struct service *service, int member)
{
    for (struct transfer *each = TAILQ_FIRST(&service->streams), *next; each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_streams);
        if (each->member == &service->members[member])
            report(each, (struct transfer_result){SLICE(""), .is_last = true});
    }
}

bool service_is_idle(const struct service *service)
{
    bool is_idle = true;
    for (size_t i = 0; i < SERVICE_MEMBERS; i++)
        is_idle &= TAILQ_EMPTY(&service->members[i].queue);
    return is_idle;
}

void service_init(struct service *service, struct sim *clock, int cores)
{
    *service = (struct service){.cores = cores};
    the_service = service;
    etcd_attach(&service->gateway.model, clock);
    /* A new etcd is at this revision. */
    service->gateway.model.revision = 1;
    TAILQ_INIT(&service->travelling);
    TAILQ_INIT(&service->streams);
    for (size_t i = 0; i < SERVICE_MEMBERS; i++)
        TAILQ_INIT(&service->members[i].queue);
}

void service_free(struct service *service)
{
    for (size_t i = 0; i < SERVICE_MEMBERS; i++)
        TAILQ_CONCAT(&service->travelling, &service->members[i].queue, in_queue);
    for (struct transfer *each = TAILQ_FIRST(&service->travelling), *next; each != NULL;
         each = next) {
        next = TAILQ_NEXT(each, in_queue);
        destroy(each);
    }
    gateway_free(&service->gateway);
}
