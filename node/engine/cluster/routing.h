/* Redis Cluster's rules for which node may run a command. */
#pragma once

#include "node/engine/cluster/state.h"

/* Lets it pass, parks it, or replies with MOVED, CROSSSLOT or the like. */
enum verdict routing_admit(struct call *call, unsigned flags);

/* For a client's request: true if it is the usual one, which routing_admit would let pass. */
static inline bool routing_is_plain(const struct engine *engine, const struct call *call)
{
    const struct cluster *cluster = engine->cluster;
    return cluster->routes[call->command->id] == ROUTE_ONE_KEY && !engine->state.is_replica &&
           (cluster->is_all_open || slot_set_has(&cluster->open, slot_of_key(call->argv[1])));
}

/* Whether it has neither keys nor shard channels. */
bool routing_is_keyless(const struct call *call);
/* Whether that error sends the client elsewhere. An EXEC passes those on as they are. */
bool routing_is_redirection(struct slice error);
