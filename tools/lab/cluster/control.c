#include "tools/lab/cluster/control.h"

#include "proto/memory.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/cluster/journal.h"
#include "tools/lab/cluster/status.h"
#include "tools/lab/cluster/supervisor.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    REQUEST_BYTES = 4096,
    WORDS_MAX = ORDER_WORDS_MAX + 1,
    JOBS_MAX = 256
};

struct job {
    TAILQ_ENTRY(job) queue;
    struct control *control;
    ev_io sender; /* its fd is -1 if nobody waits */
    bool is_ready;
    struct order order; /* without a verb, it asks for the status */
    json_t *entry;      /* in the journal, until the order is settled */
};

struct control {
    struct lab *lab;
    ev_io listener;
    TAILQ_HEAD(, job) jobs;
    size_t job_count;
    const struct job *running;
};

static struct job *job_add(struct control *control, int fd)
{
    struct job *job = memory_zeroed(1, sizeof *job);
    job->control = control;
    job->sender.fd = fd;
    TAILQ_INSERT_TAIL(&control->jobs, job, queue);
    control->job_count++;
    return job;
}

static void job_remove(struct job *job)
{
    struct control *control = job->control;
    ev_io_stop(control->lab->loop, &job->sender);
    if (job->sender.fd >= 0)
        close(job->sender.fd);
    json_decref(job->entry);
    TAILQ_REMOVE(&control->jobs, job, queue);
    control->job_count--;
    free(job);
}

static void job_answer(struct job *job, const char *error, int64_t events_after)
{
    struct lab *lab = job->control->lab;
    if (job->sender.fd < 0 && error != NULL)
        lab_note(lab, "failed: %s", error);
    if (job->entry != NULL)
        journal_settle(job->entry, error);
    job->entry = NULL;
    json_t *events = json_array();
    for (size_t i = 0; i < json_array_size(lab->events); i++) {
        json_t *event = json_array_get(lab->events, i);
        if (status_number(event, "number") > events_after)
            json_array_append(events, json_object_get(event, "text"));
    }
    json_t *answer =
        json_pack("{soso}", "events", events, "status", status_describe_for_owner(lab));
    if (error != NULL) {
        json_t *text = json_string(error);
        json_object_set_new(answer, "error", text != NULL ? text : json_string("it failed"));
    }
    char *packet = json_dumps(answer, JSON_COMPACT);
    if (packet != NULL && job->sender.fd >= 0)
        send(job->sender.fd, packet, strlen(packet), MSG_NOSIGNAL);
    free(packet);
    json_decref(answer);
    job_remove(job);
}

static bool parse_words(struct order *order, const json_t *list, struct failure *failure)
{
    const char *words[WORDS_MAX];
    size_t count = 0;
    for (; count < json_array_size(list) && count < WORDS_MAX; count++)
        if ((words[count] = json_string_value(json_array_get(list, count))) == NULL)
            return FAIL(failure, "an order is a list of words");
    return order_parse(order, words, count, failure);
}

static void job_queue_order(struct job *job)
{
    struct control *control = job->control;
    job->entry = journal_add(control->lab, job->order.text);
    job->is_ready = true;
    control->lab->hurried = control->running != NULL && control->running->sender.fd < 0;
}

static void on_request(struct ev_loop *loop, ev_io *sender, int events)
{
    (void)events;
    struct job *job = sender->data;
    struct lab *lab = job->control->lab;
    char packet[REQUEST_BYTES];
    ssize_t len = recv(sender->fd, packet, sizeof packet, 0);
    if (len < 0 && errno == EAGAIN)
        return;
    ev_io_stop(loop, sender);
    json_t *words = json_loadb(packet, len > 0 ? (size_t)len : 0, 0, NULL);
    const char *verb = json_string_value(json_array_get(words, 0));
    bool asks_status = verb != NULL && strcmp(verb, "status") == 0;
    struct failure failure;
    if (verb != NULL && strcmp(verb, "down") == 0)
        lab->stopping = true; /* the sender waits for its socket to close */
    else if (asks_status && job->control->running != NULL)
        job_answer(job, NULL, INT64_MAX);
    else if (asks_status)
        job->is_ready = true;
    else if (parse_words(&job->order, words, &failure))
        job_queue_order(job);
    else
        job_answer(job, failure.text, INT64_MAX);
    json_decref(words);
}

static void on_sender(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    int fd = loopback_accept(listener->fd);
    if (fd < 0)
        return;
    struct job *job = job_add(listener->data, fd);
    ev_io_init(&job->sender, on_request, fd, EV_READ);
    job->sender.data = job;
    ev_io_start(loop, &job->sender);
}

struct control *control_open(struct lab *lab, struct failure *failure)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (!folder_attach_socket(lab->folder.path.text, fd, true) || listen(fd, SOMAXCONN) != 0) {
        failure_set(failure, "cannot open a socket in %s: %s", lab->folder.path.text,
                    strerror(errno));
        close(fd);
        return NULL;
    }
    struct control *control = memory_zeroed(1, sizeof *control);
    control->lab = lab;
    TAILQ_INIT(&control->jobs);
    ev_io_init(&control->listener, on_sender, fd, EV_READ);
    control->listener.data = control;
    ev_io_start(lab->loop, &control->listener);
    return control;
}

bool control_submit(struct control *control, const json_t *words, struct failure *failure)
{
    struct order order;
    if (!parse_words(&order, words, failure))
        return false;
    if (control->job_count >= JOBS_MAX)
        return FAIL(failure, "too many orders are waiting");
    if (journal_has_just(control->lab, order.text))
        return true;
    struct job *job = job_add(control, -1);
    job->order = order;
    job_queue_order(job);
    return true;
}

static struct job *first_ready(struct control *control)
{
    struct job *job = TAILQ_FIRST(&control->jobs);
    while (job != NULL && !job->is_ready)
        job = TAILQ_NEXT(job, queue);
    return job;
}

bool control_serve_next(struct control *control)
{
    struct lab *lab = control->lab;
    struct job *job = first_ready(control);
    if (job == NULL)
        return false;
    int64_t events_before = lab->event_count;
    struct failure failure;
    bool done = true;
    if (job->order.verb != NULL) {
        control->running = job;
        journal_start(job->entry);
        done = order_run(lab, &job->order, &failure);
        control->running = NULL;
        lab->hurried = false;
    }
    supervisor_refresh(lab);
    job_answer(job, done ? NULL : failure.text, events_before);
    return true;
}

void control_close(struct control *control)
{
    if (control == NULL)
        return;
    for (struct job *job = TAILQ_FIRST(&control->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, queue);
        job_remove(job);
    }
    ev_io_stop(control->lab->loop, &control->listener);
    close(control->listener.fd);
    free(control);
}
