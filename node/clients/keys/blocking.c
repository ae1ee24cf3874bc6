#include "node/clients/keys/blocking.h"

#include "node/store/keyspace/date.h"
#include "node/types/descriptor/descriptor.h"
#include "proto/memory.h"

void blocking_init(struct blocking *blocking, struct clients *clients)
{
    *blocking = (struct blocking){.clients = clients};
    topics_init(&blocking->awaited_keys, clients);
}

void blocking_free(struct blocking *blocking)
{
    buffer_free(&blocking->ready_keys);
}

static void forget(struct wait *wait, struct client *client)
{
    struct blocked *blocked = CONTAINER_OF(wait, struct blocked, wait);
    client->wait_bytes = 0;
    blocked->blocking->gone_waiter_count -= blocked->block.wakes_when_gone;
    interest_remove_all(&blocked->keys);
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

/* By name, since the topic may be gone before its turn comes. */
static void mark_ready(void *context, struct topic *topic)
{
    struct blocking *blocking = context;
    if (topic == NULL || topic->is_ready)
        return;
    topic->is_ready = true;
    struct slice name = topic_name(topic);
    buffer_append(&blocking->ready_keys, (struct slice){(const char *)&name.len, sizeof name.len});
    buffer_append(&blocking->ready_keys, name);
}

static void retry(struct wait *wait, struct client *client)
{
    (void)client;
    struct blocked *blocked = CONTAINER_OF(wait, struct blocked, wait);
    struct slice key = queue_arguments(&blocked->command)[blocked->block.first_key];
    mark_ready(blocked->blocking, topics_find(&blocked->blocking->awaited_keys, key));
}

static void block_anew(struct blocking *blocking, struct call *call, struct block block)
{
    struct client *client = call->client;
    struct blocked *blocked = memory_zeroed(1, sizeof *blocked);
    blocked->wait =
        (struct wait){.on_timeout = time_out, .on_cancel = forget, .on_reminder = retry};
    blocked->blocking = blocking;
    blocked->block = block;
    blocking->gone_waiter_count += block.wakes_when_gone;
    queue_add(&blocked->command, call->command, block.argv != NULL ? block.argv : call->argv,
              call->argc);
    client->wait_bytes = sizeof *blocked + queue_memory_bytes(&blocked->command);
    /* By the time that the reads behind it run, the answer is an old one. */
    client->ticket.covered_len = 0;
    wait_begin(client, &blocked->wait, block.timeout_ms);
    for (size_t i = 0; i < block.key_count; i++)
        interest_add(&blocking->awaited_keys, &blocked->keys, client, call->database,
                     call->argv[block.first_key + i]);
}

void blocking_begin(struct blocking *blocking, struct call *call, struct block block)
{
    if (call->client->wait != NULL)
        blocked_of(call->client)->blocked_again = true;
    else
        block_anew(blocking, call, block);
    if (block.retry_ms > 0)
        wait_remind(call->client, block.retry_ms);
}

void blocking_note_change(struct blocking *blocking, const struct change *change)
{
    if (change->kind == CHANGE_FLUSH || change->kind == CHANGE_SWAP) {
        topics_each(&blocking->awaited_keys, mark_ready, blocking);
        return;
    }
    struct topic *topic = topics_find(&blocking->awaited_keys, change->key);
    if (topic != NULL && change_wakes_blocked(blocking->clients->store, change))
        mark_ready(blocking, topic);
    if (change->kind == CHANGE_RENAME || change->kind == CHANGE_COPY)
        mark_ready(blocking, topics_find(&blocking->awaited_keys, change->member));
}

void blocking_unpark(struct blocking *blocking)
{
    if (blocking->has_parked)
        topics_each(&blocking->awaited_keys, mark_ready, blocking);
    blocking->has_parked = false;
}

void blocking_interrupt_all(struct blocking *blocking, const char *error)
{
    struct client *client;
    TAILQ_FOREACH (client, &blocking->clients->all, in_all) {
        if (client_is_blocked_on_keys(client))
            wait_interrupt(client, error);
    }
}
