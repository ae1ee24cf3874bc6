/* Commands that block until a key has something for them. The engine runs them again, oldest first,
 * after a change to one of their keys, until they reply. */
#pragma once

#include "node/clients/client/interest.h"
#include "node/clients/client/waiting.h"
#include "node/types/call/call.h"

struct blocking {
    struct clients *clients;
    struct topics awaited_keys;
    struct buffer ready_keys; /* those that have changed: each a size_t and so many bytes */
    size_t gone_waiter_count; /* the commands that also wake when a key is gone */
    bool has_parked;          /* a blocked command was woken, and had to wait on */
};

struct blocked {
    struct wait wait;
    struct blocking *blocking;
    struct block block;
    struct command_queue command;
    struct interest_list keys;
    bool blocked_again;
};

void blocking_init(struct blocking *blocking, struct clients *clients);
void blocking_free(struct blocking *blocking);

/* For a call that has ended with OUTCOME_BLOCK. The later runs get a copy of its arguments. */
void blocking_begin(struct blocking *blocking, struct call *call, struct block block);
void blocking_note_change(struct blocking *blocking, const struct change *change);
/* Makes the keys of those ready again that were woken, but not admitted. */
void blocking_unpark(struct blocking *blocking);
/* Gives every blocked command an error. */
void blocking_interrupt_all(struct blocking *blocking, const char *error);

bool client_is_blocked_on_keys(const struct client *client);

static inline struct blocked *blocked_of(const struct client *client)
{
    return CONTAINER_OF(client->wait, struct blocked, wait);
}
