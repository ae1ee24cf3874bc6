#include "node/clients/diagnostics/listing.h"

#include "node/clients/tracking/tracking.h"

#include <inttypes.h>

void client_describe_flags(const struct client *client, struct buffer *text)
{
    const struct client_tracking *tracking = client->tracking;
    const struct {
        char letter;
        bool applies;
    } flags[] = {
        {client->link_flag, client->link_flag != '\0'},
        {'O', client->is_monitor},
        {'P', client_is_subscribed(client)},
        {'x', client->transaction.open},
        {'b', client->state == CLIENT_WAITING || client->state == CLIENT_PARKED},
        {'t', tracking != NULL},
        {'R', tracking_redirect_is_broken(client)},
        {'B', tracking != NULL && tracking->options.broadcast},
        {'d', client->transaction.watch_broken},
        {'c', client->state == CLIENT_LEAVING},
        {'r', client->reads_from_replica},
        {'U', client->is_unix},
        {'e', client->no_evict},
        {'T', client->no_touch},
        {'I', client->is_import_source},
    };
    size_t start = text->len;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].applies)
            buffer_append_byte(text, flags[i].letter);
    }
    if (text->len == start)
        buffer_append_byte(text, 'N');
}

static const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}

void client_describe(const struct client *client, struct buffer *text)
{
    const struct transaction *transaction = &client->transaction;
    int64_t now_us = client->clients->state->now_us;
    buffer_printf(text,
                  "id=%" PRIu64 " addr=%s laddr=%s fd=%d name=%s age=%" PRId64 " idle=%" PRId64
                  " flags=",
                  client->id, client->address, client->local_address, client->descriptor,
                  or_empty(client->name), (now_us - client->created_at_us) / 1000000,
                  (now_us - client->active_at_us) / 1000000);
    client_describe_flags(client, text);
    buffer_printf(text, " db=%u sub=%zu psub=%zu ssub=%zu multi=%ld watch=%zu", client->database,
                  client->channels[CHANNEL_PLAIN].count, client->channels[CHANNEL_PATTERN].count,
                  client->channels[CHANNEL_SHARD].count,
                  transaction->open ? (long)queue_count(&transaction->queue) : -1,
                  transaction->watched.count);
    size_t output_len = client_output_len(client);
    buffer_printf(text,
                  " qbuf=%zu qbuf-free=0 argv-mem=0 multi-mem=%zu rbs=%zu rbp=%zu obl=%zu oll=0"
                  " omem=%zu tot-mem=%zu events=%s",
                  client->input_bytes, transaction->queue.bytes.len, client->reply.bytes.capacity,
                  client->reply.bytes.len, output_len, output_len, client_memory_bytes(client),
                  output_len > 0 && !client->needs_attention ? "rw" : "r");
    buffer_printf(text, " cmd=%s user=%s redir=%" PRId64 " resp=%d lib-name=%s lib-ver=%s",
                  client->last_command != NULL ? client->last_command->full_name : "NULL",
                  client->user->name, tracking_redirect_id(client), client->reply.resp3 ? 3 : 2,
                  or_empty(client->library_name), or_empty(client->library_version));
    buffer_printf(text, " capa=%s tot-cmds=%" PRIu64, client->takes_redirects ? "r" : "",
                  client->command_count);
}
