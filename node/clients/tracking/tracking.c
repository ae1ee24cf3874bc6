#include "node/clients/tracking/tracking.h"

#include "node/clients/tracking/broadcast.h"
#include "node/clients/tracking/readers.h"
#include "node/clients/tracking/send.h"
#include "proto/memory.h"

enum {
    TRIM_STEPS = 256,
    FILTERED_KEYS_MAX = 4096,
};

static void invalidate(struct tracking *tracking, struct slice key, uint64_t writer_id)
{
    tracking_tell_readers(tracking, key, writer_id);
    if (topics_count(&tracking->prefixes) > 0)
        tracking_plan_broadcast(tracking, key, writer_id);
}

static void tell_of_flush(void *context, struct entry *entry)
{
    (void)context;
    tracking_send(entry_pointer(entry), NULL, 0);
}

/* FLUSHALL and a full sync empty each database in turn, and one message covers them all. */
static void invalidate_all(struct tracking *tracking)
{
    uint64_t command_count = tracking->all->stats.commands;
    if (tracking->has_announced_flush && tracking->flush_command_count == command_count)
        return;
    tracking->has_announced_flush = true;
    tracking->flush_command_count = command_count;
    table_each(&tracking->clients, tell_of_flush, NULL);
    tracking_forget_readers(tracking);
}

static void note_change(void *context, const struct change *change)
{
    struct tracking *tracking = context;
    const struct client *current = tracking->all->current;
    bool by_itself = change->event == EVENT_EXPIRED || change->event == EVENT_EVICTED ||
                     change->event == EVENT_HEXPIRED;
    uint64_t writer_id = current == NULL || by_itself ? NO_CLIENT : current->id;
    switch (change->kind) {
    case CHANGE_PUBLISH:
    case CHANGE_FUNCTIONS:
    case CHANGE_SLOTS:
    case CHANGE_EVENT:
        break;
    case CHANGE_FLUSH:
    case CHANGE_SWAP:
        invalidate_all(tracking);
        break;
    case CHANGE_RENAME:
        invalidate(tracking, change->key, writer_id);
        invalidate(tracking, change->member, writer_id);
        break;
    case CHANGE_COPY:
        invalidate(tracking, change->member, writer_id);
        break;
    default:
        invalidate(tracking, change->key, writer_id);
    }
}

struct tracking *tracking_create(struct clients *all)
{
    struct tracking *tracking = memory_zeroed(1, sizeof *tracking);
    tracking->all = all;
    tracking->observer = (struct store_observer){.on_change = note_change, .context = tracking};
    tracking->random = all->store->random;
    table_init(&tracking->clients, all->heap, all->store->seed);
    table_init(&tracking->readers, all->heap, all->store->seed);
    table_init(&tracking->changed, all->heap, all->store->seed);
    table_init(&tracking->prefixes.by_name, all->heap, all->store->seed);
    return tracking;
}

void tracking_destroy(struct tracking *tracking)
{
    tracking_end_turn(tracking);
    free(tracking);
}

void tracking_start(struct tracking *tracking, struct client *client,
                    struct tracking_options options, struct client *redirect)
{
    if (client->tracking == NULL) {
        if (tracking->clients.count == 0)
            store_observe(tracking->all->store, &tracking->observer);
        client->tracking = memory_zeroed(1, sizeof *client->tracking);
        index_put(&tracking->clients, id_bytes(&client->id), client);
    }
    client->tracking->options = options;
    client->tracking->redirect = redirect;
    if (redirect != NULL)
        redirect->gets_redirects = true;
}

void tracking_add_prefix(struct tracking *tracking, struct client *client, struct slice prefix)
{
    interest_add(&tracking->prefixes, &client->tracking->prefixes, client, 0, prefix);
}

void tracking_stop(struct tracking *tracking, struct client *client)
{
    if (client->tracking == NULL)
        return;
    interest_remove_all(&client->tracking->prefixes);
    free(client->tracking);
    client->tracking = NULL;
    index_remove(&tracking->clients, id_bytes(&client->id));
    if (tracking->clients.count == 0) {
        store_unobserve(tracking->all->store, &tracking->observer);
        tracking_forget_readers(tracking);
    }
}

static void break_redirect(void *gone, struct entry *entry)
{
    struct client_tracking *own = ((struct client *)entry_pointer(entry))->tracking;
    if (own->redirect == gone)
        own->redirect = NULL;
}

void tracking_release(struct tracking *tracking, struct client *client)
{
    tracking_stop(tracking, client);
    if (client->gets_redirects)
        table_each(&tracking->clients, break_redirect, client);
}

void tracking_after_command(struct tracking *tracking, const struct call *call)
{
    struct client_tracking *own = call->client->tracking;
    const struct tracking_options *options = &own->options;
    const struct served_command *command = call->command;
    bool declined = own->caching ? options->opt_out : options->opt_in;
    if ((command->flags & CMD_READ) != 0 && command->group != &GROUP_SCRIPTING &&
        !options->broadcast && !declined)
        tracking_remember_keys(tracking, call);
    if (own->caching && call->origin == ORIGIN_CLIENT && !call->client->transaction.open &&
        strncmp(command->full_name, "client|", strlen("client|")) != 0)
        own->caching = false;
}

static void tell_of_flush_if_broadcast(void *context, struct entry *entry)
{
    const struct client *client = entry_pointer(entry);
    if (client->tracking->options.broadcast)
        tell_of_flush(context, entry);
}

void tracking_invalidate_matching(struct tracking *tracking, key_filter_fn *matches,
                                  const void *context)
{
    if (tracking->readers.count > FILTERED_KEYS_MAX) {
        invalidate_all(tracking);
        return;
    }
    table_each(&tracking->clients, tell_of_flush_if_broadcast, NULL);
    tracking_tell_readers_matching(tracking, matches, context);
}

void tracking_end_turn(struct tracking *tracking)
{
    tracking->has_announced_flush = false;
    if (tracking->changed.count > 0)
        tracking_broadcast(tracking);
    tracking_trim_readers(tracking, TRIM_STEPS);
}

struct tracking_counts tracking_count(const struct tracking *tracking)
{
    return (struct tracking_counts){tracking->clients.count, tracking->readers.count,
                                    tracking->reader_count, topics_count(&tracking->prefixes)};
}
