/* What a change of role, or of the whole data set, means for a node's clients. */
#pragma once

#include "node/engine/state/engine.h"

struct sync_listener role_listener(struct engine *engine);
/* Closes the clients of a demoted primary that are due for it. */
void role_tick(struct engine *engine);

bool client_is_sentinel(const struct client *client);
/* Whether the client may have come to this replica because it was the primary a moment ago. */
bool role_is_mistaken_by(const struct engine *engine, const struct client *client);

/* Whether this node has its primary run the client's writes. A session's always travel on. */
static inline bool role_forwards_for(const struct engine *engine, const struct client *client)
{
    return engine->state.is_replica &&
           (engine->config->replica_writes == REPLICA_WRITES_FORWARD || client->is_session);
}
