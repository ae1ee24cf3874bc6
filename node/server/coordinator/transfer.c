#include "node/server/coordinator/transfer.h"

#include "node/server/coordinator/timers.h"
#include "node/server/libraries/shared_library.h"
#include "proto/memory.h"

#include <curl/curl.h>
#include <errno.h>
#include <openssl/x509.h>
#include <sys/param.h>
#include <sys/queue.h>

#define CURL_FUNCTIONS(X)  \
    X(easy_init)           \
    X(easy_setopt)         \
    X(easy_getinfo)        \
    X(easy_strerror)       \
    X(easy_cleanup)        \
    X(multi_init)          \
    X(multi_setopt)        \
    X(multi_assign)        \
    X(multi_add_handle)    \
    X(multi_remove_handle) \
    X(multi_socket_action) \
    X(multi_info_read)     \
    X(multi_cleanup)       \
    X(slist_append)        \
    X(slist_free_all)      \
    X(global_init)         \
    X(global_cleanup)
#define POINTER(name) LIBRARY_POINTER(curl_, name)
#define FUNCTION(name) LIBRARY_FUNCTION(curl, curl_, name)

static struct {
    CURL_FUNCTIONS(POINTER)
} curl;

enum {
    ANSWER_BYTES_MAX = 16 << 20,
    /* The watch's two and one more, which regular probes keep warm. Others could die unnoticed. */
    KEPT_CONNECTIONS = 3,
    CONNECT_TIMEOUT_MS = 5000,
};

struct transfers {
    struct ev_loop *loop;
    const struct config *config;
    CURLM *multi;
    ev_timer timer;
    LIST_HEAD(, transfer) running;
};

struct transfer {
    struct transfers *transfers;
    CURL *easy;
    struct curl_slist *headers;
    struct buffer body, answer;
    size_t sent_len;
    bool is_stream, is_done, is_too_large;
    CURLcode code;
    char failure[CURL_ERROR_SIZE];
    transfer_fn *report;
    void *context;
    LIST_ENTRY(transfer) in_running;
};

/* Reporting. libcurl must not be entered from its own callbacks, so this comes after them. */

static void detach(struct transfer *transfer)
{
    LIST_REMOVE(transfer, in_running);
    curl.multi_remove_handle(transfer->transfers->multi, transfer->easy);
}

static void destroy(struct transfer *transfer)
{
    curl.easy_cleanup(transfer->easy);
    curl.slist_free_all(transfer->headers);
    buffer_free(&transfer->body);
    buffer_free(&transfer->answer);
    free(transfer);
}

void transfer_cancel(struct transfer *transfer)
{
    detach(transfer);
    destroy(transfer);
}

static const char *failure_of(const struct transfer *transfer)
{
    if (transfer->is_too_large)
        return "its answer is larger than 16 MB";
    long cause = 0;
    curl.easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &cause);
    bool was_reset = transfer->code != CURLE_OK && (cause == ECONNRESET || cause == EPIPE);
    /* In TLS 1.3, a certificate can be refused while the request is being written. */
    was_reset |= transfer->code != CURLE_OK && strstr(transfer->failure, "SSL_write") != NULL;
    switch (was_reset ? CURLE_GOT_NOTHING : transfer->code) {
    case CURLE_OK:
        return NULL;
    /* libcurl's texts for these have figures that change, or speak of its own workings. */
    case CURLE_OPERATION_TIMEDOUT:
        return "it does not answer in time";
    case CURLE_COULDNT_CONNECT:
        return cause != 0 ? strerror((int)cause) : "it takes no connection";
    case CURLE_SEND_ERROR:
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_GOT_NOTHING:
        return "it closed the connection without an answer; check the port, http or https, and "
               "any client certificate";
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return "it does not speak HTTP; check the port, and http or https";
    default:
        return transfer->failure[0] != '\0' ? transfer->failure
                                            : curl.easy_strerror(transfer->code);
    }
}

static struct transfer_result result_of(const struct transfer *transfer, struct slice body)
{
    struct transfer_result result = {.body = body, .was_sent = transfer->sent_len > 0};
    curl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &result.status);
    curl.easy_getinfo(transfer->easy, CURLINFO_LOCAL_IP, &result.local_host);
    return result;
}

/* Returns whether there was anything to report. Any transfer may be gone afterwards. */
static bool report_once(struct transfer *transfer)
{
    struct buffer *answer = &transfer->answer;
    const char *end =
        transfer->is_stream && answer->len > 0 ? memchr(answer->data, '\n', answer->len) : NULL;
    if (end != NULL) {
        struct buffer line = {0};
        buffer_append(&line, (struct slice){answer->data, (size_t)(end + 1 - answer->data)});
        buffer_drop_front(answer, line.len);
        struct transfer_result result = result_of(transfer, buffer_slice(&line));
        transfer->report(transfer->context, &result);
        buffer_free(&line);
        return true;
    }
    if (!transfer->is_done)
        return false;
    struct transfer_result result = result_of(transfer, buffer_slice(answer));
    result.failure = failure_of(transfer);
    result.has_timed_out = transfer->code == CURLE_OPERATION_TIMEDOUT;
    result.is_last = true;
    detach(transfer);
    transfer->report(transfer->context, &result);
    destroy(transfer);
    return true;
}

static void act(struct transfers *transfers, curl_socket_t socket, int events)
{
    int count;
    curl.multi_socket_action(transfers->multi, socket, events, &count);
    struct transfer *transfer;
    for (const CURLMsg *message; (message = curl.multi_info_read(transfers->multi, &count));) {
        curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        transfer->is_done = true;
        transfer->code = message->data.result;
    }
    transfer = LIST_FIRST(&transfers->running);
    while (transfer != NULL)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see LIST_REMOVE set the head */
        transfer = report_once(transfer) ? LIST_FIRST(&transfers->running)
                                         : LIST_NEXT(transfer, in_running);
}

/* libcurl on libev */

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    act(watcher->data, watcher->fd,
        ((events & EV_READ) != 0 ? CURL_CSELECT_IN : 0) |
            ((events & EV_WRITE) != 0 ? CURL_CSELECT_OUT : 0));
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    act(CONTAINER_OF(timer, struct transfers, timer), CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *assigned)
{
    (void)easy;
    struct transfers *transfers = context;
    ev_io *watcher = assigned;
    if (watcher != NULL)
        ev_io_stop(transfers->loop, watcher);
    if (what == CURL_POLL_REMOVE) {
        free(watcher);
        return 0;
    }
    if (watcher == NULL) {
        watcher = memory_allocate(sizeof *watcher);
        curl.multi_assign(transfers->multi, socket, watcher);
    }
    ev_io_init(watcher, on_ready, socket,
               ((what & CURL_POLL_IN) != 0 ? EV_READ : 0) |
                   ((what & CURL_POLL_OUT) != 0 ? EV_WRITE : 0));
    watcher->data = transfers;
    ev_io_start(transfers->loop, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct transfers *transfers = context;
    if (timeout_ms < 0)
        ev_timer_stop(transfers->loop, &transfers->timer);
    else
        timer_restart(transfers->loop, &transfers->timer, (double)timeout_ms / 1000);
    return 0;
}

static void *allocated(void *block)
{
    if (block == NULL)
        memory_exhausted(0);
    return block;
}

struct transfers *transfers_create(struct ev_loop *loop, const struct config *config,
                                   struct buffer *error)
{
    static const struct library_function functions[] = {CURL_FUNCTIONS(FUNCTION)};
    if (!shared_library_load("libcurl.so.4", functions, COUNT_OF(functions), error))
        return NULL;
    CURLcode code = curl.global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK) {
        buffer_printf(error, "cannot start libcurl: %s", curl.easy_strerror(code));
        return NULL;
    }
    struct transfers *transfers = memory_allocate(sizeof *transfers);
    CURLM *multi = allocated(curl.multi_init());
    *transfers = (struct transfers){.loop = loop, .config = config, .multi = multi};
    ev_init(&transfers->timer, on_timer);
    curl.multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl.multi_setopt(multi, CURLMOPT_SOCKETDATA, transfers);
    curl.multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl.multi_setopt(multi, CURLMOPT_TIMERDATA, transfers);
    curl.multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    return transfers;
}

void transfers_destroy(struct transfers *transfers)
{
    curl.multi_cleanup(transfers->multi);
    curl.global_cleanup();
    ev_timer_stop(transfers->loop, &transfers->timer);
    free(transfers);
}

/* Starting */

static size_t give_body(char *room, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t len = MIN(size * count, transfer->body.len - transfer->sent_len);
    memcpy(room, transfer->body.data + transfer->sent_len, len);
    transfer->sent_len += len;
    return len;
}

/* When a kept connection closes without an answer, libcurl repeats the request on a new one, which
 * it cannot do without the body. */
static int refuse_rewind(void *context, curl_off_t offset, int origin)
{
    (void)offset, (void)origin;
    const struct transfer *transfer = context;
    return transfer->sent_len == 0 ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

static size_t take_answer(const char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    transfer->is_too_large = transfer->answer.len + size * count > ANSWER_BYTES_MAX;
    if (transfer->is_too_large)
        return 0;
    buffer_append(&transfer->answer, (struct slice){bytes, size * count});
    return size * count;
}

static const char *text_or_null(const char *text)
{
    return text[0] != '\0' ? text : NULL;
}

/* The files are read for each new connection, so renewed ones need no restart. */
static void set_tls(CURL *easy, const struct config *config)
{
    const char *authorities = text_or_null(config->coordinator_ca_cert_file);
    curl.easy_setopt(easy, CURLOPT_CAINFO, authorities);
    /* The folder is read as needed; parsing the system's whole bundle would hold up the loop. */
    curl.easy_setopt(easy, CURLOPT_CAPATH,
                     authorities == NULL ? X509_get_default_cert_dir() : NULL);
    curl.easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
    curl.easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl.easy_setopt(easy, CURLOPT_SSLCERT, text_or_null(config->coordinator_cert_file));
    curl.easy_setopt(easy, CURLOPT_SSLKEY, text_or_null(config->coordinator_key_file));
    /* Otherwise OpenSSL asks the terminal for the passphrase of a key that has one. */
    curl.easy_setopt(easy, CURLOPT_KEYPASSWD, "");
}

static void set_connection(CURL *easy, const struct transfer_request *request)
{
    curl.easy_setopt(easy, CURLOPT_URL, request->url);
    curl.easy_setopt(easy, CURLOPT_PROXY, "");
    curl.easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl.easy_setopt(easy, CURLOPT_TIMEOUT_MS, request->timeout_ms);
    curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    /* A member that restarts may have a new address. */
    curl.easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    /* Otherwise, ending a transfer waits for the thread that looks up its host. */
    curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* A stream would take the warm connection for good. */
    curl.easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)(request->timeout_ms == 0));
}

struct transfer *transfer_start(struct transfers *transfers, const struct transfer_request *request)
{
    struct transfer *transfer = memory_allocate(sizeof *transfer);
    CURL *easy = allocated(curl.easy_init());
    *transfer = (struct transfer){.transfers = transfers,
                                  .easy = easy,
                                  .headers = allocated(curl.slist_append(NULL, "Expect:")),
                                  .is_stream = request->timeout_ms == 0,
                                  .report = request->report,
                                  .context = request->context};
    buffer_append(&transfer->body, request->body);
    for (const char *const *header = request->headers; *header != NULL; header++)
        allocated(curl.slist_append(transfer->headers, *header));
    set_connection(easy, request);
    set_tls(easy, transfers->config);
    curl.easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->failure);
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl.easy_setopt(easy, CURLOPT_POST, 1L);
    curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len);
    curl.easy_setopt(easy, CURLOPT_READFUNCTION, give_body);
    curl.easy_setopt(easy, CURLOPT_READDATA, transfer);
    curl.easy_setopt(easy, CURLOPT_SEEKFUNCTION, refuse_rewind);
    curl.easy_setopt(easy, CURLOPT_SEEKDATA, transfer);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_answer);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    LIST_INSERT_HEAD(&transfers->running, transfer, in_running);
    if (curl.multi_add_handle(transfers->multi, easy) != CURLM_OK)
        memory_exhausted(0);
    return transfer;
}
