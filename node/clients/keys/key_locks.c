#include "node/clients/keys/key_locks.h"

#include "node/clients/keys/transaction.h"

#include <stdlib.h>

int locked_key_compare(const void *a, const void *b)
{
    return slice_compare(((const struct locked_key *)a)->name,
                         ((const struct locked_key *)b)->name);
}

static struct locked_key *find(const struct key_locks *key_locks, unsigned database,
                               struct slice name)
{
    const struct key_lock *key_lock;
    TAILQ_FOREACH (key_lock, &key_locks->list, link) {
        struct locked_key *key = bsearch(&(struct locked_key){.name = name}, key_lock->keys,
                                         key_lock->key_count, sizeof *key, locked_key_compare);
        if (key != NULL && key_lock->database == database)
            return key;
    }
    return NULL;
}

struct search {
    const struct key_locks *key_locks;
    unsigned database;
    bool has_found;
};

static void look_for_key(void *context, struct slice key, enum key_access access)
{
    (void)access;
    struct search *search = context;
    search->has_found |= find(search->key_locks, search->database, key) != NULL;
}

bool key_locks_hold(const struct key_locks *key_locks, struct call *call)
{
    struct search search = {key_locks, call->database, false};
    transaction_each_key(call, look_for_key, &search);
    return search.has_found;
}

static void note_swap(const struct key_locks *key_locks, const struct change *swap)
{
    const struct key_lock *key_lock;
    TAILQ_FOREACH (key_lock, &key_locks->list, link) {
        if (key_lock->database != swap->database && key_lock->database != swap->detail)
            continue;
        for (size_t i = 0; i < key_lock->key_count; i++)
            key_lock->keys[i].has_changed = true;
    }
}

/* Fields that expire here do so in the copy too. */
static bool is_expiry(const struct clients *clients, const struct change *change)
{
    return change->kind == CHANGE_REMOVE &&
           (clients->current == NULL || (clients->current->last_command->flags & CMD_READ) != 0);
}

static void note_change(void *context, const struct change *change)
{
    const struct key_locks *key_locks = context;
    struct locked_key *key = NULL;
    if (change->kind == CHANGE_SWAP)
        note_swap(key_locks, change);
    else if (change->kind == CHANGE_RENAME || change->kind == CHANGE_COPY)
        key = find(key_locks, (unsigned)change->detail, change->member);
    else if (change->kind < CHANGE_EVENT && !is_expiry(key_locks->clients, change))
        key = find(key_locks, change->database, change->key);
    if (key != NULL)
        key->has_changed = true;
}

void key_locks_init(struct key_locks *key_locks, struct clients *clients)
{
    *key_locks = (struct key_locks){
        .clients = clients,
        .observer = {.on_change = note_change, .context = key_locks},
    };
    TAILQ_INIT(&key_locks->list);
}

void key_locks_add(struct key_locks *key_locks, struct key_lock *key_lock)
{
    if (TAILQ_EMPTY(&key_locks->list))
        store_observe(key_locks->clients->store, &key_locks->observer);
    TAILQ_INSERT_TAIL(&key_locks->list, key_lock, link);
}

void key_locks_remove(struct key_locks *key_locks, struct key_lock *key_lock)
{
    TAILQ_REMOVE(&key_locks->list, key_lock, link);
    if (TAILQ_EMPTY(&key_locks->list))
        store_unobserve(key_locks->clients->store, &key_locks->observer);
    clients_unpark(key_locks->clients);
}
