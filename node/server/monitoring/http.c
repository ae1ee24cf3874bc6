#include "node/server/monitoring/http.h"

#include "node/server/libraries/shared_library.h"
#include "node/server/sockets/channel.h"
#include "proto/memory.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#define MHD_FUNCTIONS(X)           \
    X(add_connection)              \
    X(add_response_header)         \
    X(create_response_from_buffer) \
    X(destroy_response)            \
    X(get_connection_info)         \
    X(get_daemon_info)             \
    X(get_timeout)                 \
    X(queue_response)              \
    X(resume_connection)           \
    X(run)                         \
    X(start_daemon)                \
    X(stop_daemon)                 \
    X(suspend_connection)
#define POINTER(name) LIBRARY_POINTER(MHD_, name)
#define FUNCTION(name) LIBRARY_FUNCTION(mhd, MHD_, name)

static struct {
    MHD_FUNCTIONS(POINTER)
} mhd;

enum {
    REQUEST_BYTES_MAX = 16 * 1024,
    CLOSING_MAX = CONFIG_LIST_MAX, /* one is dismissed for each listener in a pass */
    IDLE_SECONDS = 10,
    SLEEP_MAX_MS = 1000,
    ACCEPT_RETRY_MS = 100,
};

struct visitor {
    struct MHD_Connection *connection;
    const struct http_page *awaited; /* if set, the connection is suspended */
    bool is_dismissed;
    TAILQ_ENTRY(visitor) in_visitors;
};

struct http {
    const struct http_site *site;
    struct listening sockets;
    struct MHD_Daemon *daemon;
    pthread_t thread;
    int stop_event;
    TAILQ_HEAD(, visitor) visitors; /* the oldest first */
    size_t visitor_count;
    int64_t due_at_us[HTTP_PAGES_MAX];
};

static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Answers */

static struct MHD_Response *response_of(struct slice body, const char *content_type)
{
    struct MHD_Response *response =
        mhd.create_response_from_buffer(body.len, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    if (response == NULL)
        memory_exhausted(body.len);
    mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    mhd.add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD, OPTIONS");
    /* An idle connection would only take a place. */
    mhd.add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    return response;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    struct MHD_Response *response = response_of(slice_of(why), "text/plain");
    enum MHD_Result result = mhd.queue_response(connection, status, response);
    mhd.destroy_response(response);
    return result;
}

static bool is_local(const struct visitor *visitor)
{
    return address_is_loopback(
        mhd.get_connection_info(visitor->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr);
}

static void resume(struct visitor *visitor)
{
    if (visitor->awaited != NULL)
        mhd.resume_connection(visitor->connection);
    visitor->awaited = NULL;
}

static void serve(struct http *http, const struct http_page *page)
{
    struct http_answer answer = {0};
    bool is_public = page->make(http->site->context, &answer);
    struct MHD_Response *response = response_of(buffer_slice(&answer.body), answer.content_type);
    struct visitor *visitor;
    TAILQ_FOREACH (visitor, &http->visitors, in_visitors) {
        if (visitor->awaited != page)
            continue;
        if (is_public || is_local(visitor))
            mhd.queue_response(visitor->connection, answer.status, response);
        else
            refuse(visitor->connection, MHD_HTTP_FORBIDDEN, http->site->refusal);
        resume(visitor);
    }
    mhd.destroy_response(response);
    buffer_free(&answer.body);
}

/* Returns how long the thread may sleep for those who still wait. */
static int64_t serve_due_pages(struct http *http)
{
    int64_t sleep_ms = SLEEP_MAX_MS;
    const struct visitor *visitor;
    TAILQ_FOREACH (visitor, &http->visitors, in_visitors) {
        const struct http_page *page = visitor->awaited;
        if (page == NULL)
            continue;
        int64_t *due_at_us = &http->due_at_us[page - http->site->pages];
        int64_t left_us = *due_at_us - now_us();
        if (left_us <= 0) {
            serve(http, page);
            *due_at_us = now_us() + page->interval_us;
        }
        sleep_ms = MIN(sleep_ms, left_us > 0 ? left_us / 1000 + 1 : 0);
    }
    return sleep_ms;
}

/* Requests */

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload,
                                  size_t *upload_len, /* NOLINT(readability-non-const-parameter) */
                                  void **request)
{
    (void)version, (void)upload, (void)upload_len, (void)request;
    const struct http *http = context;
    struct visitor *visitor =
        mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (visitor->is_dismissed)
        return MHD_NO;
    /* OPTIONS is what HAProxy's check sends unless told otherwise. */
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0 && strcmp(method, "OPTIONS") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "This port is read-only\n");
    for (size_t i = 0; i < HTTP_PAGES_MAX && http->site->pages[i].path != NULL; i++) {
        if (strcmp(path, http->site->pages[i].path) == 0) {
            visitor->awaited = &http->site->pages[i];
            mhd.suspend_connection(connection);
            return MHD_YES;
        }
    }
    return refuse(connection, MHD_HTTP_NOT_FOUND, "No such page\n");
}

/* Connections */

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http *http = context;
    struct visitor *visitor = *own;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *own = visitor = memory_zeroed(1, sizeof *visitor);
        visitor->connection = connection;
        TAILQ_INSERT_TAIL(&http->visitors, visitor, in_visitors);
        http->visitor_count++;
    } else {
        TAILQ_REMOVE(&http->visitors, visitor, in_visitors);
        http->visitor_count--;
        free(visitor);
    }
}

/* Were the newcomer refused instead, a few slow clients could fail every health check. */
static void make_room(struct http *http)
{
    struct visitor *chosen = TAILQ_FIRST(&http->visitors);
    while (chosen != NULL && chosen->is_dismissed)
        chosen = TAILQ_NEXT(chosen, in_visitors);
    if (chosen == NULL)
        return;
    if (chosen->awaited != NULL && chosen->awaited->is_cheap) {
        serve(http, chosen->awaited);
        return;
    }
    chosen->is_dismissed = true;
    shutdown(
        mhd.get_connection_info(chosen->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        SHUT_RDWR);
    resume(chosen);
}

static void accept_visitor(struct http *http, int listener)
{
    struct sockaddr_storage peer = {0};
    socklen_t len = sizeof peer;
    int descriptor =
        accept4(listener, (struct sockaddr *)&peer, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (descriptor < 0) {
        if (listening_is_starved(errno))
            poll(&(struct pollfd){http->stop_event, POLLIN, 0}, 1, ACCEPT_RETRY_MS);
        return;
    }
    if (http->visitor_count >= HTTP_CONNECTIONS_MAX)
        make_room(http);
    /* It closes the descriptor if it fails. */
    mhd.add_connection(http->daemon, descriptor, (struct sockaddr *)&peer, len);
}

/* The thread */

static void *run(void *context)
{
    struct http *http = context;
    struct pollfd watched[2 + CONFIG_LIST_MAX] = {
        {http->stop_event, POLLIN, 0},
        {mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0},
    };
    struct pollfd *listeners = &watched[2];
    for (size_t i = 0; i < http->sockets.count; i++)
        listeners[i] = (struct pollfd){http->sockets.descriptors[i], POLLIN, 0};
    while (watched[0].revents == 0) {
        for (size_t i = 0; i < http->sockets.count; i++) {
            if (listeners[i].revents != 0)
                accept_visitor(http, listeners[i].fd);
        }
        mhd.run(http->daemon);
        int64_t sleep_ms = serve_due_pages(http);
        MHD_UNSIGNED_LONG_LONG timeout_ms;
        if (mhd.get_timeout(http->daemon, &timeout_ms) == MHD_YES)
            sleep_ms = MIN(sleep_ms, (int64_t)timeout_ms);
        poll(watched, 2 + http->sockets.count, (int)sleep_ms);
    }
    return NULL;
}

static void destroy(struct http *http)
{
    /* The library does not stop while a connection is suspended. */
    struct visitor *visitor;
    TAILQ_FOREACH (visitor, &http->visitors, in_visitors)
        resume(visitor);
    if (http->daemon != NULL)
        mhd.stop_daemon(http->daemon);
    if (http->stop_event >= 0)
        close(http->stop_event);
    listening_close(&http->sockets);
    free(http);
}

struct http *http_start(struct listening sockets, const struct http_site *site,
                        struct buffer *error)
{
    static const struct library_function functions[] = {MHD_FUNCTIONS(FUNCTION)};
    if (!shared_library_load("libmicrohttpd.so.12", functions, COUNT_OF(functions), error)) {
        listening_close(&sockets);
        return NULL;
    }
    struct http *http = memory_allocate(sizeof *http);
    *http = (struct http){.site = site, .sockets = sockets, .stop_event = eventfd(0, EFD_CLOEXEC)};
    TAILQ_INIT(&http->visitors);
    http->daemon = mhd.start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
        on_request, http, MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)HTTP_CONNECTIONS_MAX + CLOSING_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (http->daemon == NULL || http->stop_event < 0 ||
        pthread_create(&http->thread, NULL, run, http) != 0) {
        buffer_printf(error, "Cannot serve metrics-port: out of threads or file descriptors");
        destroy(http);
        return NULL;
    }
    pthread_setname_np(http->thread, "lapse-http");
    return http;
}

void http_stop(struct http *http)
{
    eventfd_write(http->stop_event, 1);
    pthread_join(http->thread, NULL);
    destroy(http);
}
