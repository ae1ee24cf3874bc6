#include "node/server/monitoring/metrics_port.h"

#include "node/engine/state/access.h"
#include "node/server/connections/listeners.h"
#include "node/server/monitoring/http.h"
#include "proto/memory.h"

#include <pthread.h>

enum {
    /* These bound what any number of requests can cost the main thread. */
    METRICS_INTERVAL_US = 100 * 1000,
    HEALTH_INTERVAL_US = 5 * 1000,

    STATUS_OK = 200,
    STATUS_UNAVAILABLE = 503,
};

/* What the HTTP thread asks of the main one. A node whose main thread hangs thus passes no check.
 */
struct report {
    struct buffer *figures; /* or NULL, if they are not wanted */
    bool is_ready;
    bool is_replica;
    bool is_public;
};

struct metrics_port {
    struct server *server;
    struct metrics_source source;
    struct http_site site;
    struct http *http;
    ev_async asked;

    pthread_mutex_t lock;
    pthread_cond_t answered;
    struct report *wanted;
    bool is_closing;
};

/* The main thread */

static void fill_in_report(struct metrics_port *port)
{
    struct report *report = port->wanted;
    if (report == NULL)
        return;
    const struct node_state *state = &port->server->engine->state;
    report->is_ready = access_is_ready(state);
    report->is_replica = state->is_replica;
    report->is_public = !listeners_serve_only_loopback(port->server);
    if (report->figures != NULL)
        port->source.collect(port->source.context, report->figures);
    port->wanted = NULL;
    pthread_cond_signal(&port->answered);
}

static void on_asked(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)events;
    struct metrics_port *port = CONTAINER_OF(watcher, struct metrics_port, asked);
    engine_read_time(port->server->engine);
    pthread_mutex_lock(&port->lock);
    fill_in_report(port);
    pthread_mutex_unlock(&port->lock);
}

/* The HTTP thread */

/* False if the port is closing. */
static bool ask(struct metrics_port *port, struct report *report)
{
    pthread_mutex_lock(&port->lock);
    port->wanted = report;
    ev_async_send(port->server->loop, &port->asked);
    while (port->wanted != NULL && !port->is_closing)
        pthread_cond_wait(&port->answered, &port->lock);
    bool is_answered = port->wanted == NULL;
    port->wanted = NULL;
    pthread_mutex_unlock(&port->lock);
    return is_answered;
}

static void say(struct http_answer *answer, bool passes, const char *text)
{
    answer->status = passes ? STATUS_OK : STATUS_UNAVAILABLE;
    answer->content_type = "text/plain";
    buffer_printf(&answer->body, "%s\n", text);
}

static bool make_metrics(void *context, struct http_answer *answer)
{
    struct metrics_port *port = context;
    struct buffer figures = {0};
    struct report report = {.figures = &figures};
    if (ask(port, &report)) {
        answer->status = STATUS_OK;
        answer->content_type = "text/plain; version=0.0.4; charset=utf-8";
        port->source.format(buffer_slice(&figures), &answer->body);
    } else {
        say(answer, false, "closing");
    }
    buffer_free(&figures);
    return report.is_public;
}

static bool make_ready(void *port, struct http_answer *answer)
{
    struct report report = {0};
    ask(port, &report);
    say(answer, report.is_ready, report.is_ready ? "ready" : "not ready");
    return report.is_public;
}

static bool make_primary(void *port, struct http_answer *answer)
{
    struct report report = {0};
    ask(port, &report);
    if (report.is_replica)
        say(answer, false, "replica");
    else
        say(answer, report.is_ready, report.is_ready ? "primary" : "not ready");
    return report.is_public;
}

/* Opening and closing */

static void close_port(struct metrics_port *port)
{
    if (port->http == NULL)
        return;
    pthread_mutex_lock(&port->lock);
    port->is_closing = true;
    pthread_cond_signal(&port->answered);
    pthread_mutex_unlock(&port->lock);
    http_stop(port->http);
    port->http = NULL;
    port->is_closing = false;
    ev_async_stop(port->server->loop, &port->asked);
}

bool metrics_port_open(struct metrics_port *port, struct buffer *error)
{
    const struct config *config = port->server->config;
    close_port(port);
    struct listening sockets;
    if (!listening_open(&sockets, config, "metrics-port", config->metrics_port, error))
        return false;
    if (config->metrics_port == 0)
        return true;
    if (sockets.count == 0) {
        buffer_printf(error, "metrics-port has nothing to listen on: set bind");
        return false;
    }
    ev_async_start(port->server->loop, &port->asked);
    port->http = http_start(sockets, &port->site, error);
    return port->http != NULL;
}

static bool reopen(void *port, struct buffer *error)
{
    return metrics_port_open(port, error);
}

struct metrics_port *metrics_port_create(struct server *server, struct metrics_source source)
{
    struct metrics_port *port = memory_allocate(sizeof *port);
    *port = (struct metrics_port){
        .server = server,
        .source = source,
        .site = {.context = port,
                 .pages = {{"/metrics", METRICS_INTERVAL_US, make_metrics, .is_cheap = false},
                           {"/ready", HEALTH_INTERVAL_US, make_ready, .is_cheap = true},
                           {"/primary", HEALTH_INTERVAL_US, make_primary, .is_cheap = true}},
                 .refusal = PROTECTED_MODE_ERROR "\n"},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .answered = PTHREAD_COND_INITIALIZER,
    };
    ev_async_init(&port->asked, on_asked);
    config_listen(server->config, "metrics-port bind", reopen, port);
    return port;
}

void metrics_port_destroy(struct metrics_port *port)
{
    close_port(port);
    free(port);
}
