/* Redis Cluster's rules for which node may run a command. */
#pragma once

#include "node/engine/cluster/state.h"

enum verdict routing_judge(struct call *call, unsigned flags);

/* Lets it pass, parks it, or replies with MOVED, CROSSSLOT or the like. */
static inline enum verdict routing_admit(struct call *call, unsigned flags)
{
    const struct cluster *cluster = call->engine->cluster;
    if (cluster->routes[call->command->id] == ROUTE_ONE_KEY && call->origin == ORIGIN_CLIENT &&
        !call->engine->state.is_replica &&
        (cluster->is_all_open || slot_set_has(&cluster->open, slot_of_key(call->argv[1]))))
        return VERDICT_RUN;
    return routing_judge(call, flags);
}

/* Whether it has neither keys nor shard channels. */
bool routing_is_keyless(const struct call *call);
/* Whether that error sends the client elsewhere. An EXEC passes those on as they are. */
bool routing_is_redirection(struct slice error);
