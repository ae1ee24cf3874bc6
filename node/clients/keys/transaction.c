#include "node/clients/keys/transaction.h"

#include "node/clients/client/budget.h"
#include "node/types/descriptor/descriptor.h"
#include "proto/number.h"

void transaction_begin(struct client *client)
{
    client->transaction.open = true;
    client->transaction.any_flags = 0;
    client->transaction.all_flags = ~0U;
    client->transaction.database = client->database;
}

void transaction_add(struct client *client, struct served_command *command, unsigned flags,
                     const struct slice *argv, size_t argc)
{
    struct transaction *transaction = &client->transaction;
    transaction->any_flags |= flags;
    transaction->all_flags &= flags;
    if (transaction->refused || transaction->watch_broken)
        return;
    int64_t selected;
    if (command->group == &GROUP_CONNECTION && command_is(command, "select") &&
        number_parse_integer(argv[1], &selected))
        transaction->database = (unsigned)selected;
    size_t earlier_bytes = queue_memory_bytes(&transaction->queue);
    queue_add(&transaction->queue, command, argv, argc);
    if (queue_memory_bytes(&transaction->queue) > earlier_bytes)
        client_budget_note_growth(client);
}

void transaction_end(struct client *client)
{
    client->transaction.open = false;
    client->transaction.refused = false;
    queue_clear(&client->transaction.queue);
    transaction_unwatch(client);
}

struct key_visitor {
    key_name_fn *visit;
    void *context;
    const struct slice *argv;
};

static void visit_argument(void *context, size_t position, enum key_access access)
{
    const struct key_visitor *visitor = context;
    visitor->visit(visitor->context, visitor->argv[position], access);
}

void transaction_each_key(struct call *call, key_name_fn *visit, void *context)
{
    struct key_visitor visitor = {visit, context, call->argv};
    if (call->command->group != &GROUP_TRANSACTION) {
        command_each_key(call->command->row, call->argv, call->argc, visit_argument, &visitor);
        return;
    }
    struct command_queue *queue = &call->client->transaction.queue;
    const struct queued_command *queued = BUFFER_ITEMS(&queue->commands, struct queued_command);
    for (size_t i = 0; i < queue_count(queue); i++) {
        visitor.argv = i == 0 ? queue_arguments(queue) : visitor.argv + queued[i - 1].argc;
        command_each_key(queued[i].command->row, visitor.argv, queued[i].argc, visit_argument,
                         &visitor);
    }
}

/* 0 for an absent key. It falls when the key or one of its fields expires, deleted or not. */
static unsigned count_seen(const struct store *store, const struct entry *entry)
{
    int64_t hiding_ms = key_hiding_time(store);
    if (entry == NULL || hiding_ms > entry_deadline(entry))
        return 0;
    return entry->timed_members
               ? (unsigned)value_ops_of(entry->type)->count_live_members(entry, hiding_ms)
               : 1;
}

void transaction_watch(struct topics *watched, struct client *client, unsigned database,
                       struct slice key)
{
    struct store *store = client->clients->store;
    unsigned count = count_seen(store, key_find(store, database, key).entry);
    struct interest *watch =
        interest_add(watched, &client->transaction.watched, client, database, key);
    if (watch != NULL)
        watch->seen_count = count;
}

void transaction_unwatch(struct client *client)
{
    interest_remove_all(&client->transaction.watched);
    client->transaction.watch_broken = client->transaction.watches_elsewhere = false;
}

static unsigned count_seen_now(const struct interest *watch)
{
    struct store *store = watch->client->clients->store;
    return count_seen(store,
                      key_find_stored(store, watch->database, topic_name(watch->topic)).entry);
}

bool transaction_watches_hold(struct client *client)
{
    const struct transaction *transaction = &client->transaction;
    /* This node cannot tell what became of keys that are watched on its former primary. */
    if (transaction->watch_broken || transaction->watches_elsewhere)
        return false;
    if (transaction->watched.count == 0)
        return true;
    const struct interest *watch;
    TAILQ_FOREACH (watch, &transaction->watched.items, in_client) {
        if (watch->seen_count != count_seen_now(watch))
            return false;
    }
    return true;
}

static void break_key(const struct topics *watched, unsigned database, struct slice key,
                      bool is_deleted)
{
    const struct topic *topic = topics_find(watched, key);
    if (topic == NULL)
        return;
    struct interest *next;
    for (struct interest *watch = TAILQ_FIRST(&topic->interests.items); watch; watch = next) {
        next = TAILQ_NEXT(watch, in_topic);
        /* Deleting a key that was hidden already changes nothing for its watcher. */
        if (watch->database != database || (watch->seen_count == 0 && is_deleted))
            continue;
        /* The key's later changes then cost nothing. */
        watch->client->transaction.watch_broken = true;
        interest_remove(&watch->client->transaction.watched, watch);
    }
}

static void break_in_replaced_database(void *context, struct topic *topic)
{
    const struct change *change = context;
    const struct interest *watch;
    TAILQ_FOREACH (watch, &topic->interests.items, in_topic) {
        bool is_replaced = watch->database == change->database ||
                           (change->kind == CHANGE_SWAP && watch->database == change->detail);
        if (is_replaced && (watch->seen_count > 0 || count_seen_now(watch) > 0))
            watch->client->transaction.watch_broken = true;
    }
}

void transaction_note_change(const struct topics *watched, struct store *store,
                             const struct change *change)
{
    switch (change->kind) {
    case CHANGE_EVENT:
    case CHANGE_EDIT:
        if (topics_find(watched, change->key) != NULL && change_breaks_watch(store, change))
            break_key(watched, change->database, change->key, false);
        break;
    case CHANGE_FUNCTIONS:
    case CHANGE_SLOTS:
        break;
    case CHANGE_FLUSH:
    case CHANGE_SWAP:
        if (change->kind == CHANGE_FLUSH ? topics_may_concern(watched, change->database)
                                         : change->detail != change->database)
            topics_each(watched, break_in_replaced_database, (void *)change);
        break;
    case CHANGE_RENAME:
    case CHANGE_COPY:
        break_key(watched, (unsigned)change->detail, change->member, false);
        if (change->kind == CHANGE_RENAME)
            break_key(watched, change->database, change->key, true);
        break;
    default:
        break_key(watched, change->database, change->key, change->kind == CHANGE_DELETE);
    }
}
