/* The model of etcd behind the JSON of its gateway, as far as a node's client uses that. */
#pragma once

#include "node/tests/sim/coordination/etcd_model.h"

#include <jansson.h>

/* All zeroes, once `model` is attached. */
struct model_gateway {
    struct etcd_model model;
    struct buffer keys;     /* of size_t, in order: the last change of each */
    struct buffer versions; /* one for each of the model's changes */
};

/* What an answer took. */
struct effort {
    size_t scanned_count;
    size_t returned_count;
    bool is_proposal; /* it goes through the log of every member */
};

struct watcher {
    struct buffer first, end;
    size_t next; /* among the model's changes */
};

struct effort gateway_range(const struct model_gateway *gateway, const json_t *request,
                            struct buffer *answer);
struct effort gateway_transact(struct model_gateway *gateway, const json_t *request,
                               struct buffer *answer);
/* A new key. */
void gateway_put(struct model_gateway *gateway, const char *key, struct slice value);
void gateway_free(struct model_gateway *gateway);

struct watcher gateway_watch(const struct model_gateway *gateway, const json_t *request,
                             struct buffer *answer);
bool watcher_has_news(struct watcher *watcher, const struct model_gateway *gateway);
/* The line for its next revision. Returns how many events that has. */
size_t watcher_tell(struct watcher *watcher, const struct model_gateway *gateway,
                    struct buffer *answer);
void watcher_free(struct watcher *watcher);
