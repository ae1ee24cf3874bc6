#include "node/clients/blocking.h"

#include "node/clients/dispatch.h"
#include "node/clients/expired_stream.h"
#include "node/store/keyspace/date.h"
#include "node/types/descriptor/descriptor.h"
#include "proto/memory.h"

struct blocked {
    struct wait wait;
    struct block block;
    struct command_queue command;
    struct interest_list keys;
    bool blocked_again;
};

static void forget(struct wait *wait, struct client *client)
{
    struct blocked *blocked = CONTAINER_OF(wait, struct blocked, wait);
    interest_remove_all(&client->hub->awaited_keys, &blocked->keys);
    queue_free(&blocked->command);
    free(blocked);
}

static void time_out(struct wait *wait, struct client *client)
{
    forget(wait, client);
    reply_null_array(&client->reply);
}

bool client_is_blocked_on_keys(const struct client *client)
{
    return client->wait != NULL && client->wait->on_timeout == time_out;
}

static struct blocked *blocked_of(const struct client *client)
{
    return CONTAINER_OF(client->wait, struct blocked, wait);
}

size_t blocking_memory_bytes(const struct client *client)
{
    return client_is_blocked_on_keys(client)
               ? sizeof(struct blocked) + queue_memory_bytes(&blocked_of(client)->command)
               : 0;
}

void blocking_begin(struct call *call, struct block block)
{
    struct client *client = call->client;
    if (client->wait != NULL) {
        blocked_of(client)->blocked_again = true;
        return;
    }
    struct blocked *blocked = memory_zeroed(1, sizeof *blocked);
    blocked->wait = (struct wait){.on_timeout = time_out, .on_cancel = forget};
    blocked->block = block;
    queue_add(&blocked->command, call->command, block.argv != NULL ? block.argv : call->argv,
              call->argc);
    wait_begin(client, &blocked->wait, block.timeout_ms);
    for (size_t i = 0; i < block.key_count; i++)
        interest_add(&call->hub->awaited_keys, &blocked->keys, client, call->database,
                     call->argv[block.first_key + i]);
}

/* By name, since the topic may be gone before its turn comes. */
static void mark_ready(void *context, struct topic *topic)
{
    struct hub *hub = context;
    if (topic == NULL || topic->is_ready)
        return;
    topic->is_ready = true;
    struct slice name = topic_name(topic);
    buffer_append(&hub->ready_keys, (struct slice){(const char *)&name.len, sizeof name.len});
    buffer_append(&hub->ready_keys, name);
}

void blocking_note_change(struct hub *hub, const struct change *change)
{
    if (change->kind == CHANGE_FLUSH || change->kind == CHANGE_SWAP) {
        topics_each(&hub->awaited_keys, mark_ready, hub);
        return;
    }
    struct topic *topic = topics_find(&hub->awaited_keys, change->key);
    if (topic != NULL && change_wakes_blocked(hub->store, change))
        mark_ready(hub, topic);
    if (change->kind == CHANGE_RENAME || change->kind == CHANGE_COPY)
        mark_ready(hub, topics_find(&hub->awaited_keys, change->member));
}

void blocking_unpark(struct hub *hub)
{
    if (hub->has_parked_blocked)
        topics_each(&hub->awaited_keys, mark_ready, hub);
    hub->has_parked_blocked = false;
}

static void try_again(struct client *client)
{
    struct blocked *blocked = blocked_of(client);
    const struct queued_command *queued =
        BUFFER_ITEMS(&blocked->command.commands, struct queued_command);
    blocked->blocked_again = false;
    if (!dispatch_again(client, queued->command, queue_arguments(&blocked->command), queued->argc))
        client->hub->has_parked_blocked = true;
    else if (!blocked->blocked_again)
        wait_cancel(client);
}

static void serve_key(struct hub *hub, struct slice key)
{
    struct topic *topic = topics_find(&hub->awaited_keys, key);
    if (topic == NULL)
        return;
    topic->is_ready = false;
    /* A client that is served takes only its own interests away. */
    struct interest *next;
    const struct entry *entry = NULL;
    unsigned looked_in = UINT32_MAX;
    for (struct interest *each = TAILQ_FIRST(&topic->interests.items); each != NULL; each = next) {
        next = TAILQ_NEXT(each, in_topic);
        if (each->client->state != CLIENT_WAITING)
            continue;
        if (looked_in != each->database)
            entry = key_find(hub->store, each->database, key).entry;
        looked_in = each->database;
        const struct block *block = &blocked_of(each->client)->block;
        if (block->wakes_when_gone || (entry != NULL && entry->type == block->type)) {
            try_again(each->client);
            looked_in = UINT32_MAX;
        }
    }
}

void blocking_serve(struct hub *hub)
{
    /* Serving one client can make more keys ready. */
    while (hub->ready_keys.len > 0 && hub->busy == NULL) {
        struct buffer ready = hub->ready_keys;
        hub->ready_keys = (struct buffer){0};
        for (size_t at = 0; at < ready.len;) {
            struct slice key = {.data = ready.data + at + sizeof key.len};
            memcpy(&key.len, ready.data + at, sizeof key.len);
            serve_key(hub, key);
            expired_stream_write(hub);
            at += sizeof key.len + key.len;
        }
        buffer_free(&ready);
    }
}

void blocking_interrupt_all(struct hub *hub, const char *error)
{
    struct client *client;
    TAILQ_FOREACH (client, &hub->clients, in_hub) {
        if (client_is_blocked_on_keys(client))
            wait_interrupt(client, error);
    }
}
