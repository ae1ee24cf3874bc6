/* What the files of tracking share. */
#pragma once

#include "node/clients/tracking.h"
#include "node/store/table/index.h"

#define NO_CLIENT 0

enum {
    /* About what a table takes for a key, beside its name and the ids. */
    TRACKED_KEY_BYTES = 20
};

/* Clients are named by id, so that one that leaves need not be looked for under every key. */
struct tracking {
    struct hub *hub;
    struct store_observer observer;
    struct table clients; /* id to struct client *; the observer is on while there are any */
    struct table readers; /* key to the ascending ids of the clients that read it */
    size_t reader_count;
    size_t read_name_bytes;
    struct topics prefixes;
    struct table changed; /* key, yet to be broadcast, to the id of the one client that did it */
    size_t changed_bytes;
    struct random random;
    bool has_announced_flush; /* in this turn, and at this count of commands */
    uint64_t flush_command_count;
};

static inline struct slice id_bytes(const uint64_t *id)
{
    return (struct slice){(const char *)id, sizeof *id};
}

static inline uint64_t id_at(const struct entry *entry, size_t index)
{
    uint64_t id;
    memcpy(&id, entry_value(entry).data + index * sizeof id, sizeof id);
    return id;
}

static inline bool tracking_wants(const struct client *client, uint64_t writer_id)
{
    return !client->tracking->options.no_loop || client->id != writer_id;
}

/* tracking.c */

/* NULL keys stand for all. */
void tracking_send(struct client *client, const struct slice *keys, size_t count);

/* tracking_readers.c */

void tracking_remember_keys(const struct call *call);
/* They are then forgotten, until they read the key again. */
void tracking_tell_readers(struct tracking *tracking, struct slice key, uint64_t writer_id);
/* Makes room by invalidating keys that have not changed. */
void tracking_trim_readers(struct tracking *tracking, size_t steps);
void tracking_forget_readers(struct tracking *tracking);

/* tracking_broadcast.c */

void tracking_plan_broadcast(struct tracking *tracking, struct slice key, uint64_t writer_id);
void tracking_broadcast(struct tracking *tracking);
