/* What the files of tracking share. */
#pragma once

#include "node/clients/client/interest.h"
#include "node/store/table/index.h"

#define NO_CLIENT 0

enum {
    /* About what a table takes for a key, beside its name and the ids. */
    TRACKED_KEY_BYTES = 20
};

typedef bool key_filter_fn(const void *context, struct slice key);

struct tracking_options {
    bool broadcast;
    bool opt_in;
    bool opt_out;
    bool no_loop;
    uint64_t redirect_id; /* 0 for none */
};

struct client_tracking {
    struct tracking_options options;
    struct client *redirect; /* NULL if there is none, or it has gone */
    bool caching;            /* CLIENT CACHING came before this command */
    struct interest_list prefixes;
};

/* Clients are named by id, so that one that leaves need not be looked for under every key. */
struct tracking {
    struct clients *all;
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
