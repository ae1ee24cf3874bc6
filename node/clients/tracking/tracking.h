/* Client-side caching: tells clients when a key that they may have cached changes. As in Redis,
 * keys are tracked by name, whatever their database. */
#pragma once

#include "node/clients/tracking/table.h"
#include "node/types/call/call.h"

/* Each new prefix is compared with all of the client's others. */
enum {
    TRACKING_PREFIXES_MAX = 1024
};

struct tracking_counts {
    size_t clients;
    size_t keys;
    size_t items; /* pairs of a key and a client */
    size_t prefixes;
};

/* As Redis shows it: 0 for none, and -1 while tracking is off. */
static inline int64_t tracking_redirect_id(const struct client *client)
{
    return client->tracking != NULL ? (int64_t)client->tracking->options.redirect_id : -1;
}

static inline bool tracking_redirect_is_broken(const struct client *client)
{
    return tracking_redirect_id(client) > 0 && client->tracking->redirect == NULL;
}

/* Observes the store only while some client has tracking on. */
struct tracking *tracking_create(struct clients *all);
void tracking_destroy(struct tracking *tracking);

/* Turns tracking on, or changes its options. */
void tracking_start(struct tracking *tracking, struct client *client,
                    struct tracking_options options, struct client *redirect);
void tracking_add_prefix(struct tracking *tracking, struct client *client, struct slice prefix);
void tracking_stop(struct tracking *tracking, struct client *client);
/* For any client that leaves, since others may redirect to it. */
void tracking_release(struct tracking *tracking, struct client *client);

/* Call after each command of a client that has tracking on, in a transaction or script too. */
void tracking_after_command(struct tracking *tracking, const struct call *call);
/* For keys that leave the node without a change. Where naming them would take long, or they are not
 * known, as for a broadcast, a client is told to drop its whole cache. */
void tracking_invalidate_matching(struct tracking *tracking, key_filter_fn *matches,
                                  const void *context);
/* Sends the broadcasts that have gathered, and does a slice of tidying. Call once a loop turn,
 * before writing. */
void tracking_end_turn(struct tracking *tracking);

struct tracking_counts tracking_count(const struct tracking *tracking);
