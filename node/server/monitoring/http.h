/* A small read-only HTTP server on a thread of its own, so that none of its clients can hold up
 * the main one. It has few connections, and a newcomer takes the place of the oldest. */
#pragma once

#include "node/server/sockets/listening.h"

enum {
    HTTP_CONNECTIONS_MAX = 32,
    /* With room for the listeners, and for connections that are being closed. */
    HTTP_DESCRIPTORS = HTTP_CONNECTIONS_MAX + 2 * CONFIG_LIST_MAX + 4,
};

struct http_answer {
    unsigned status;
    const char *content_type;
    struct buffer body;
};

struct http_page {
    const char *path;
    /* The page is made at most so often. The requests that come meanwhile share the next one. */
    int64_t interval_us;
    /* Runs on the server's thread. Returns whether other machines may have the answer. */
    bool (*make)(void *context, struct http_answer *answer);
    bool is_cheap; /* it is made early, rather than that one who waits for it is dismissed */
};

enum {
    HTTP_PAGES_MAX = 4
};

struct http_site {
    void *context;
    struct http_page pages[HTTP_PAGES_MAX]; /* until one without a path */
    const char *refusal;                    /* for a machine that may not have a page */
};

/* Takes over the sockets. NULL, with the cause appended, on failure. */
struct http *http_start(struct listening sockets, const struct http_site *site,
                        struct buffer *error);
/* Waits for the thread, so no `make` may be waiting for the caller. */
void http_stop(struct http *http);
