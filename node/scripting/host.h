/* What scripts need of whoever runs them: the engine, or the replay of Redis's commands. */
#pragma once

#include "node/config/log.h"
#include "node/state/node_state.h"
#include "node/types/call/call.h"

struct script_host {
    struct store *store;
    const struct config *config;
    const struct log *log;
    const struct node_state *state;
    struct heap *heap; /* not the data's */
    struct command_table *commands;

    int64_t (*read_clock_us)(struct script_host *host); /* monotonic */
    /* Admits and runs a script's command. The caller has filled in all but its context, and has
     * checked the arity and CMD_NO_SCRIPT. SELECT changes call->database. True if the script has
     * taken a while by now. */
    bool (*run)(struct call *call);
    /* Serves other clients for a moment, most of them with this error. With NULL, the script has
     * ended. */
    void (*yield)(struct script_host *host, const char *busy);
};
