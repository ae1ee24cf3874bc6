/* HTTP POSTs by libcurl on the event loop. A body is sent at most once, no proxy is used, and no
 * redirect is followed. */
#pragma once

#include "node/config/config.h"

#include <ev.h>

struct transfers;
struct transfer;

struct transfer_result {
    struct slice body;      /* of a stream: one line, or what is left at its end */
    long status;            /* of HTTP */
    const char *failure;    /* NULL if HTTP worked */
    const char *local_host; /* of the connection */
    bool has_timed_out;
    bool was_sent; /* if not, the server has not seen the body */
    bool is_last;  /* the transfer is over, and must not be cancelled */
};

typedef void transfer_fn(void *context, const struct transfer_result *result);

struct transfer_request {
    const char *url;
    const char *const *headers; /* until NULL */
    struct slice body;
    long timeout_ms; /* 0 for a stream, which is reported line by line for as long as it lasts */
    transfer_fn *report; /* from the loop, never from within a call of this module */
    void *context;
};

/* Loads libcurl. NULL, with the cause appended, if it cannot. */
struct transfers *transfers_create(struct ev_loop *loop, const struct config *config,
                                   struct buffer *error);
/* Every transfer must be over or cancelled. */
void transfers_destroy(struct transfers *transfers);

struct transfer *transfer_start(struct transfers *transfers,
                                const struct transfer_request *request);
void transfer_cancel(struct transfer *transfer);
