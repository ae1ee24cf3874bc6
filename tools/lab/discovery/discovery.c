#include "tools/lab/discovery/discovery.h"

#include "proto/memory.h"
#include "proto/request.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/discovery/query.h"
#include "tools/lab/discovery/session.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    REQUEST_BYTES_MAX = 64 << 10,
    BACKLOG_BYTES_MAX = 4 << 20
};

struct caller {
    LIST_ENTRY(caller) siblings;
    struct discovery *discovery;
    ev_io reader;
    ev_io writer;
    struct buffer input;
    struct session session;
};

struct discovery {
    struct lab *lab;
    struct control *control;
    ev_io listener;
    LIST_HEAD(, caller) callers;
};

static void caller_close(struct caller *caller)
{
    struct ev_loop *loop = caller->discovery->lab->loop;
    ev_io_stop(loop, &caller->reader);
    ev_io_stop(loop, &caller->writer);
    close(caller->reader.fd);
    LIST_REMOVE(caller, siblings);
    buffer_free(&caller->input);
    session_end(&caller->session);
    free(caller);
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events)
{
    (void)events;
    struct caller *caller = writer->data;
    struct slice unsent = buffer_slice(&caller->session.out.bytes);
    ssize_t sent = send(writer->fd, unsent.data, unsent.len, MSG_NOSIGNAL);
    if (sent > 0)
        buffer_drop_front(&caller->session.out.bytes, (size_t)sent);
    if ((sent < 0 && errno != EAGAIN) ||
        (caller->session.out.bytes.len == 0 && caller->session.leaving))
        caller_close(caller);
    else if (caller->session.out.bytes.len == 0)
        ev_io_stop(loop, writer);
}

static void answer_input(struct session *session, struct buffer *input)
{
    struct request_parser parser = {.argument_len_max = REQUEST_BYTES_MAX};
    enum request_status status = REQUEST_COMPLETE;
    while (status == REQUEST_COMPLETE && !session->leaving) {
        size_t used_len = 0;
        status =
            request_parse(&parser, &(struct request_progress){0}, buffer_slice(input), &used_len);
        if (parser.arguments.len > 0)
            session_answer(session, BUFFER_ITEMS(&parser.arguments, struct slice),
                           BUFFER_COUNT(&parser.arguments, struct slice));
        request_parser_reset(&parser);
        buffer_drop_front(input, used_len);
    }
    if (status == REQUEST_MALFORMED || input->len > REQUEST_BYTES_MAX) {
        reply_errorf(&session->out, "ERR Protocol error: %s",
                     status == REQUEST_MALFORMED ? parser.error : "the request is over 64 KB");
        session->leaving = true;
    }
    request_parser_free(&parser);
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
    (void)events;
    struct caller *caller = reader->data;
    char bytes[4096];
    ssize_t count = recv(reader->fd, bytes, sizeof bytes, 0);
    if (count < 0 && errno == EAGAIN)
        return;
    if (count <= 0 || caller->session.out.bytes.len > BACKLOG_BYTES_MAX) {
        caller_close(caller);
        return;
    }
    buffer_append(&caller->input, (struct slice){bytes, (size_t)count});
    answer_input(&caller->session, &caller->input);
    if (caller->session.leaving)
        ev_io_stop(loop, reader);
    ev_io_start(loop, &caller->writer);
}

static void on_caller(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    int fd = loopback_accept(listener->fd);
    if (fd < 0)
        return;
    struct caller *caller = memory_zeroed(1, sizeof *caller);
    caller->discovery = listener->data;
    caller->session = session_begin(caller->discovery->lab, caller->discovery->control);
    ev_io_init(&caller->reader, on_readable, fd, EV_READ);
    ev_io_init(&caller->writer, on_writable, fd, EV_WRITE);
    caller->reader.data = caller->writer.data = caller;
    ev_io_start(loop, &caller->reader);
    LIST_INSERT_HEAD(&caller->discovery->callers, caller, siblings);
}

static void announce_switch(void *context, const struct node *former, const struct node *successor)
{
    struct discovery *discovery = context;
    struct buffer message = {0};
    sentinel_format_switch(&message, discovery->lab->options.name, discovery_address_of(former),
                           discovery_address_of(successor));
    struct caller *caller;
    LIST_FOREACH (caller, &discovery->callers, siblings) {
        session_announce_switch(&caller->session, buffer_slice(&message));
        ev_io_start(discovery->lab->loop, &caller->writer);
    }
    buffer_free(&message);
}

struct discovery *discovery_open(struct lab *lab, struct control *control, int listener_fd)
{
    struct discovery *discovery = memory_zeroed(1, sizeof *discovery);
    discovery->lab = lab;
    discovery->control = control;
    ev_io_init(&discovery->listener, on_caller, listener_fd, EV_READ);
    discovery->listener.data = discovery;
    ev_io_start(lab->loop, &discovery->listener);
    lab->on_switch = announce_switch;
    lab->switch_context = discovery;
    return discovery;
}

void discovery_close(struct discovery *discovery)
{
    if (discovery == NULL)
        return;
    for (struct caller *caller = LIST_FIRST(&discovery->callers), *next; caller; caller = next) {
        next = LIST_NEXT(caller, siblings);
        caller_close(caller);
    }
    ev_io_stop(discovery->lab->loop, &discovery->listener);
    discovery->lab->on_switch = NULL;
    close(discovery->listener.fd);
    free(discovery);
}
