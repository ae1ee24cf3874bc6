#include "node/clients/diagnostics/monitor.h"

#include "node/clients/client/output.h"
#include "node/clients/diagnostics/secrets.h"
#include "proto/memory.h"
#include "proto/words.h"

#include <inttypes.h>

struct monitors *monitors_create(void)
{
    return memory_zeroed(1, sizeof(struct monitors));
}

void monitors_destroy(struct monitors *monitors)
{
    buffer_free(&monitors->clients);
    free(monitors);
}

void monitor_start(struct monitors *monitors, struct client *client)
{
    if (!client->is_monitor)
        *BUFFER_PUSH(&monitors->clients, struct client *) = client;
    client->is_monitor = true;
}

void monitor_stop(struct monitors *monitors, struct client *client)
{
    if (!client->is_monitor)
        return;
    struct buffer *list = &monitors->clients;
    struct client **place = BUFFER_ITEMS(list, struct client *);
    while (*place != client)
        place++;
    list->len -= sizeof(struct client *);
    *place = BUFFER_ITEMS(list, struct client *)[BUFFER_COUNT(list, struct client *)];
    client->is_monitor = false;
}

static void show(const struct monitors *monitors, const struct call *call)
{
    if ((call->command->flags & (CMD_ADMIN | CMD_SKIP_MONITOR)) != 0 || call->is_repeat)
        return;
    struct buffer line = {0};
    buffer_printf(&line, "+%" PRId64 ".%06" PRId64 " [%u %s]",
                  call->client->clients->state->wall_us / 1000000,
                  call->client->clients->state->wall_us % 1000000, call->database,
                  call->origin == ORIGIN_SCRIPT ? "lua" : call->client->address);
    for (size_t i = 0; i < call->argc; i++) {
        buffer_append_byte(&line, ' ');
        words_quote(&line, secrets_shown_argument(call, i));
    }
    buffer_append(&line, SLICE("\r\n"));

    const struct buffer *list = &monitors->clients;
    for (size_t i = 0; i < BUFFER_COUNT(list, struct client *); i++) {
        struct client *monitor = BUFFER_ITEMS(list, struct client *)[i];
        struct reply *push = client_push(monitor);
        if (push == NULL)
            continue;
        buffer_append(&push->bytes, buffer_slice(&line));
        client_pushed(monitor);
    }
    buffer_free(&line);
}

void monitor_before(struct monitors *monitors, const struct call *call)
{
    if (call->command->group == &GROUP_SCRIPTING)
        show(monitors, call);
}

void monitor_after(struct monitors *monitors, const struct call *call)
{
    if (call->command->group != &GROUP_SCRIPTING)
        show(monitors, call);
}
