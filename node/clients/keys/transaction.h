/* The state behind MULTI and WATCH. */
#pragma once

#include "node/clients/client/interest.h"
#include "node/types/call/call.h"

void transaction_begin(struct client *client);
void transaction_add(struct client *client, struct served_command *command, unsigned flags,
                     const struct slice *argv, size_t argc);
/* Drops the queue and the watches. */
void transaction_end(struct client *client);

typedef void key_name_fn(void *context, struct slice key, enum key_access access);
/* Visits the keys that the call names or, for EXEC, that the queued commands do. */
void transaction_each_key(struct call *call, key_name_fn *visit, void *context);

void transaction_watch(struct topics *watched, struct client *client, unsigned database,
                       struct slice key);
void transaction_unwatch(struct client *client);
/* False if a watched key has changed, or has expired, whether or not it was deleted yet. */
bool transaction_watches_hold(struct client *client);
void transaction_note_change(const struct topics *watched, struct store *store,
                             const struct change *change);
