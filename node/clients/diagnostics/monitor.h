/* Clients that watch every command go by. */
#pragma once

#include "node/clients/client/client.h"
#include "node/types/call/call.h"

struct monitors {
    struct buffer clients; /* struct client * */
};

struct monitors *monitors_create(void);
void monitors_destroy(struct monitors *monitors);

/* Both do nothing if the client is in that state already. */
void monitor_start(struct monitors *monitors, struct client *client);
void monitor_stop(struct monitors *monitors, struct client *client);

static inline bool monitors_are_watching(const struct monitors *monitors)
{
    return monitors->clients.len > 0;
}

/* Call before and after the handler. A script is shown before the commands in it; any other
 * command afterwards, so that EXEC follows what it ran. */
void monitor_before(struct monitors *monitors, const struct call *call);
void monitor_after(struct monitors *monitors, const struct call *call);
