/* Keys on their way to another server. Commands that would change one wait until it has arrived. */
#pragma once

#include "node/clients/client/client.h"
#include "node/types/call/call.h"

struct locked_key {
    struct slice name;
    bool has_changed; /* by a command that does not name it, so the copy that was sent is stale */
};

struct key_lock {
    TAILQ_ENTRY(key_lock) link;
    unsigned database;
    struct locked_key *keys; /* in order of their names */
    size_t key_count;
};

struct key_locks {
    struct clients *clients;
    struct store_observer observer;
    TAILQ_HEAD(, key_lock) list;
};

void key_locks_init(struct key_locks *key_locks, struct clients *clients);
/* The key_lock stays the caller's. */
void key_locks_add(struct key_locks *key_locks, struct key_lock *key_lock);
void key_locks_remove(struct key_locks *key_locks, struct key_lock *key_lock);

static inline bool key_locks_exist(const struct key_locks *key_locks)
{
    return !TAILQ_EMPTY(&key_locks->list);
}

/* Whether the call names a locked key. */
bool key_locks_hold(const struct key_locks *key_locks, struct call *call);

/* For qsort. */
int locked_key_compare(const void *a, const void *b);
