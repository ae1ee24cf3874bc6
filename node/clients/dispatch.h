/* Takes requests through their checks to their handlers. */
#pragma once

#include "node/clients/hub.h"

struct request {
    struct client *client;
    const struct slice *argv;
    size_t argc; /* 0 for an empty request */
    size_t wire_len;
};

/* Runs the requests in order, and adds the length of each that ran to its client's consumed_len.
 * Once a client is not ready, its requests are left for later. */
void dispatch_requests(struct hub *hub, const struct request *requests, size_t count);
/* One request, for a caller without a wire. False if it was left for later. */
bool dispatch_one(struct client *client, const struct slice *argv, size_t argc);

/* For a script. The caller has filled in all but context, and has checked the arity and
 * CMD_NO_SCRIPT. Checks access and the gates, then runs it. SELECT changes call->database. */
void dispatch_from_script(struct call *call);
/* Runs the commands of a transaction, and writes a reply for each. */
void dispatch_queue(struct call *exec, struct command_queue *queue);
/* Runs a command that has waited, or refuses it. False, with nothing done, if it may not run yet.
 */
bool dispatch_again(struct client *client, struct served_command *command, const struct slice *argv,
                    size_t argc);

/* The client's next commands run on that database. */
void call_select(struct call *call, unsigned database);
