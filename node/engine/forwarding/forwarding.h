/* replica-writes forward: both ends, as the turn drives them. docs/replication.md has the rules. */
#pragma once

#include "node/engine/forwarding/sessions.h"

struct forwarding {
    struct uplink uplink;
    struct sessions sessions;
    bool has_forwarded; /* ever */
    bool was_settled_replica;
};

/* Sets engine->forwarding and engine->forward. */
void forwarding_create(struct engine *engine, release_client_fn *release);
/* After the links and the clients have gone. */
void forwarding_destroy(struct forwarding *forwarding);

/* Runs the forwarded commands that are this node's to run. Call it where requests are dispatched.
 */
void forwarding_run(struct forwarding *forwarding);
/* Moves commands and replies on. Call it once the replicas and the files have all changes. True if
 * a link has something new to do. */
bool forwarding_flush(struct forwarding *forwarding);
