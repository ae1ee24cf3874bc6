/* What a node's part in replication lets its clients do. */
#pragma once

#include "node/state/node_state.h"
#include "node/sync/sync.h"
#include "proto/reply.h"

enum access access_to_read(const struct sync *sync);
enum access access_to_write(const struct sync *sync);

static inline bool access_is_refused(enum access access)
{
    return access > ACCESS_HELD;
}

/* Whether a read that came now would be answered with data, if perhaps after a short wait. */
static inline bool access_is_ready(const struct node_state *state)
{
    return !state->is_loading && state->busy == NULL && !access_is_refused(state->reads);
}

void access_reply_refusal(enum access access, const struct sync *sync, struct reply *reply);
