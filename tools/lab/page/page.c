#include "tools/lab/page/page.h"

#include "proto/memory.h"
#include "tools/common/text.h"
#include "tools/lab/base/loopback.h"
#include "tools/lab/page/assets.h"
#include "tools/lab/page/console.h"

#include <microhttpd.h>

enum {
    BODY_BYTES_MAX = 16 << 10,
    IDLE_TIMEOUT_S = 30
};

struct page {
    struct lab *lab;
    struct console *console;
    struct MHD_Daemon *server;
    ev_io activity;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned code, const char *type,
                               const char *body)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), (void *)body, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy",
                            "default-src 'self'; img-src data:; frame-ancestors 'none'");
    enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result respond_text(struct MHD_Connection *connection, unsigned code,
                                    const char *text)
{
    return respond(connection, code, "text/plain; charset=utf-8", text);
}

/* Releases the value. */
static enum MHD_Result respond_json(struct MHD_Connection *connection, unsigned code, json_t *value)
{
    char *body = json_dumps(value, JSON_COMPACT);
    enum MHD_Result result =
        body != NULL ? respond(connection, code, "application/json", body) : MHD_NO;
    free(body);
    json_decref(value);
    return result;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* The Host check stops DNS rebinding; the Origin check stops other sites and other local ports.
 * The port in Host is free, so that the page works through a tunnel. */
static bool is_from_own_page(struct MHD_Connection *connection)
{
    const char *host = header(connection, "Host");
    const char *origin = header(connection, "Origin");
    if (host == NULL)
        return false;
    struct slice name = {host, strcspn(host, ":")};
    int64_t port;
    return (slice_is(name, LOOPBACK) || slice_is(name, "localhost")) &&
           (host[name.len] == '\0' || text_to_integer(host + name.len + 1, &port)) &&
           (origin == NULL ||
            (strncmp(origin, "http://", 7) == 0 && strcasecmp(origin + 7, host) == 0));
}

static enum MHD_Result serve_get(struct page *page, struct MHD_Connection *connection,
                                 const char *path)
{
    if (strcmp(path, "/state") == 0)
        return respond_json(connection, MHD_HTTP_OK, console_describe(page->console));
    struct asset asset = asset_at(path);
    return asset.contents != NULL ? respond(connection, MHD_HTTP_OK, asset.type, asset.contents)
                                  : respond_text(connection, MHD_HTTP_NOT_FOUND, "no such page");
}

static enum MHD_Result serve_post(struct page *page, struct MHD_Connection *connection,
                                  const char *path, struct slice body)
{
    /* A form on another site cannot send this type. */
    const char *type = header(connection, "Content-Type");
    if (type == NULL || !slice_is((struct slice){type, strcspn(type, "; ")}, "application/json"))
        return respond_text(connection, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "send application/json");
    if (body.len > BODY_BYTES_MAX)
        return respond_text(connection, MHD_HTTP_CONTENT_TOO_LARGE, "the request is over 16 KB");
    struct failure failure;
    json_error_t error;
    json_t *request = json_loadb(body.data, body.len, 0, &error);
    if (request == NULL)
        return respond_text(connection, MHD_HTTP_BAD_REQUEST,
                            json_error_code(&error) == json_error_null_character
                                ? "the page takes no NUL byte; write such text with a client"
                                : "the body is not JSON");
    json_t *receipt = console_act(page->console, path + (*path == '/'), request, &failure);
    json_decref(request);
    return receipt != NULL ? respond_json(connection, MHD_HTTP_ACCEPTED, receipt)
                           : respond_text(connection, MHD_HTTP_BAD_REQUEST, failure.text);
}

/* Called with the headers, with each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_len, void **state)
{
    (void)version;
    struct buffer *body = *state;
    if (body == NULL && !is_from_own_page(connection))
        return respond_text(connection, MHD_HTTP_FORBIDDEN,
                            "the lab answers only its own page, at " LOOPBACK " or localhost");
    if (body == NULL) {
        *state = memory_zeroed(1, sizeof *body);
        return MHD_YES;
    }
    if (*upload_len > 0) {
        if (body->len <= BODY_BYTES_MAX)
            buffer_append(body, (struct slice){upload, *upload_len});
        *upload_len = 0;
        return MHD_YES;
    }
    if (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
        return serve_get(context, connection, path);
    if (strcmp(method, "POST") == 0)
        return serve_post(context, connection, path, buffer_slice(body));
    return respond_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET or POST");
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    (void)context, (void)connection, (void)reason;
    if (*state != NULL)
        buffer_free(*state);
    free(*state);
}

static void run_server(struct page *page)
{
    MHD_run(page->server);
    /* A timeout of zero means that it has work which no socket will announce. */
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(page->server, &timeout_ms) == MHD_YES && timeout_ms == 0)
        ev_feed_event(page->lab->loop, &page->activity, EV_READ);
}

static void on_activity(struct ev_loop *loop, ev_io *activity, int events)
{
    (void)loop, (void)events;
    run_server(activity->data);
}

struct page *page_open(struct lab *lab, struct control *control, int listener_fd,
                       struct failure *failure)
{
    struct page *page = memory_zeroed(1, sizeof *page);
    page->server =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, page, MHD_OPTION_LISTEN_SOCKET,
                         listener_fd, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
                         MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END);
    if (page->server == NULL) {
        free(page);
        failure_set(failure, "cannot start the page's server");
        return NULL;
    }
    page->lab = lab;
    page->console = console_open(lab, control);
    int events_fd = MHD_get_daemon_info(page->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    ev_io_init(&page->activity, on_activity, events_fd, EV_READ);
    page->activity.data = page;
    ev_io_start(lab->loop, &page->activity);
    return page;
}

void page_start(struct page *page)
{
    if (page != NULL)
        console_start_judge(page->console);
}

void page_tick(struct page *page)
{
    if (page == NULL)
        return;
    console_tick(page->console);
    run_server(page);
}

void page_close(struct page *page)
{
    if (page == NULL)
        return;
    ev_io_stop(page->lab->loop, &page->activity);
    MHD_stop_daemon(page->server);
    console_close(page->console);
    free(page);
}
