/* Which of etcd's members to talk to. A probe is a linearizable read, so a member that answers one
 * has a leader and takes the token. The chosen member is probed regularly; when it fails or is
 * slow, all are, and the first to answer is chosen. */
#pragma once

#include "node/server/coordinator/call.h"
#include "node/server/coordinator/inbox.h"

/* What an answered probe has shown. */
struct probe_news {
    int64_t revision;
    bool has_moved;      /* to another member, or the same after a failure: its calls may hang */
    bool has_new_leader; /* what was on its way to the old one may never be answered */
    bool is_other_store; /* it was wiped, replaced or restored */
};

typedef void probe_news_fn(void *context, struct probe_news news);

/* What the parts of the client share. */
struct gateway {
    struct ev_loop *loop;
    const struct config *config;
    struct transfers *transfers;
    struct inbox inbox;
    struct members *members;
    int64_t revision;    /* the highest that this store is known to have reached */
    size_t record_count; /* the most since the last snapshot began */
    double round_trip_s; /* of the last probe that chose a member */
};

/* Starts to probe the members that the configuration names. */
struct members *members_create(struct gateway *gateway, probe_news_fn *report, void *context);
void members_destroy(struct members *members);
/* After a change of the URLs or the credentials. */
void members_reconfigure(struct members *members);

/* Probes now, with little patience. */
void members_check(struct members *members);
/* Only once a probe was answered. */
struct call_target members_chosen(const struct members *members);

/* How long to wait before a member counts as slow: `least_s`, unless etcd is busy or the cluster is
 * large. A node that leaves a member reads all records anew, so nodes that left a busy one would
 * make all of them busier. */
double gateway_patience_s(const struct gateway *gateway, double least_s);

static inline void gateway_note_revision(struct gateway *gateway, int64_t revision)
{
    if (revision > gateway->revision)
        gateway->revision = revision;
}
