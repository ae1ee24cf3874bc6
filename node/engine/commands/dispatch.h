/* Takes requests through their checks to their handlers. */
#pragma once

#include "node/engine/state/engine.h"

struct request {
    struct client *client;
    const struct slice *argv;
    size_t argc; /* 0 for an empty request */
    size_t wire_len;
};

/* Runs the requests in order, and adds the length of each that ran to its client's consumed_len.
 * Once a client is not ready, its requests are left for later. */
void dispatch_requests(struct engine *engine, const struct request *requests, size_t count);
/* One request, for a caller without a wire. It counts as one byte of the client's input. False if
 * it was left for later. */
bool dispatch_one(struct engine *engine, struct client *client, const struct slice *argv,
                  size_t argc);

/* The `run` of struct script_host. */
bool dispatch_from_script(struct call *call);
/* Runs the commands of a transaction, and writes a reply for each. */
void dispatch_queue(struct call *exec, struct command_queue *queue);
/* Runs a command that has waited, or refuses it. False, with nothing done, if it may not run yet.
 */
bool dispatch_again(struct engine *engine, struct client *client, struct served_command *command,
                    const struct slice *argv, size_t argc);
/* Runs the blocked commands again whose keys have changed, oldest first. */
void dispatch_blocked(struct engine *engine);

static inline bool dispatch_has_blocked_to_serve(const struct engine *engine)
{
    return engine->blocking.ready_keys.len > 0 || engine->clients.has_unparked;
}
