/* One client's state. The connection that carries it is the server's. */
#pragma once

#include "node/clients/interest.h"
#include "node/clients/queue.h"
#include "node/config/config.h"
#include "proto/reply.h"

#include <stdatomic.h>

struct hub;

enum client_state {
    CLIENT_READY,
    CLIENT_WAITING,     /* its command has run and will reply later: see waiting.h */
    CLIENT_PARKED,      /* its next command may not run yet */
    CLIENT_THROTTLED,   /* it must read some of its replies first */
    CLIENT_LEAVING,     /* to be closed once its replies are written */
    CLIENT_CLOSED,      /* to be closed now */
    CLIENT_HANDED_OVER, /* its connection goes to hand_over */
};

enum reply_mode {
    REPLY_ON,
    REPLY_OFF,
    REPLY_SKIP_NEXT,
    REPLY_SKIP
};
enum channel_kind {
    CHANNEL_PLAIN,
    CHANNEL_PATTERN,
    CHANNEL_SHARD,
    CHANNEL_KINDS
};

struct transaction {
    bool open;
    bool refused;       /* a command could not be queued */
    bool watch_broken;  /* a watched key has changed */
    unsigned any_flags; /* that some queued command has */
    unsigned all_flags; /* that every queued command has */
    unsigned database;  /* in which the next queued command would run */
    struct command_queue queue;
    struct interest_list watched;
};

#define NOT_HELD UINT64_MAX

struct client {
    struct reply reply;   /* not yet handed to the socket's side */
    uint64_t dropped_len; /* of all that was ever in reply, so that positions stay the same */
    uint64_t held_from;   /* nothing from this position on is written */
    enum client_state state;
    enum reply_mode reply_mode;
    unsigned database;
    bool authenticated;
    bool needs_attention; /* it is in the hub's list for the server */
    bool no_touch;
    bool no_evict;
    bool is_monitor;
    bool is_local; /* over loopback or a Unix socket */
    bool is_unix;
    bool gets_redirects; /* some client's tracking has named it */
    char link_flag;      /* in a stand-in for a link: S if it is a replica's, M if the primary's */
    size_t consumed_len; /* of its input, by requests that have run; the server resets it */
    const struct served_command *last_command;
    uint64_t command_count;
    uint64_t written_change_count; /* the store's change_count after its last write */
    int64_t active_at_us;
    struct reply deferred_pushes; /* messages that follow the reply which is being written */

    /* The socket's side writes these, perhaps from another thread. */
    _Atomic size_t input_bytes;
    _Atomic size_t unsent_len;
    _Atomic bool is_transferring; /* part of a request or a reply has moved */

    struct hub *hub;
    TAILQ_ENTRY(client) in_hub;
    TAILQ_ENTRY(client) in_attention;
    struct transaction transaction;
    struct interest_list channels[CHANNEL_KINDS];
    size_t interest_count; /* of every kind: channels, watched and awaited keys, prefixes */
    size_t interest_name_bytes;
    size_t unread_push_len; /* at most this much of its output is messages */
    struct wait *wait;
    int64_t over_soft_limit_since_us; /* 0 while it is not */
    size_t charged_bytes;             /* against maxmemory-clients */

    uint64_t id;
    int descriptor;
    int64_t created_at_us;
    char *address; /* "host:port" */
    char *local_address;
    char *name; /* these three are NULL until set */
    char *library_name;
    char *library_version;

    struct acl_user *user;
    struct client_tracking *tracking; /* NULL while tracking is off */
    struct client_sync *sync;         /* NULL until replication needs it */
    struct hand_over *hand_over;
};

/* Joins the hub. The addresses are copied. */
void client_init(struct client *client, struct hub *hub, const char *address,
                 const char *local_address);
/* Leaves the hub and frees all but the struct. */
void client_release(struct client *client);
/* What RESET does, but for authentication and the name. */
void client_reset(struct client *client);

/* Has the server write, close or resume it at the end of this turn. */
void client_attend(struct client *client);
/* It runs no command until hub_unpark. Only a client that is ready is parked. */
void client_park(struct client *client);
/* Both are safe at any time: the client stays valid until the server gets to it. */
void client_close(struct client *client);
void client_close_after_replies(struct client *client);

/* For a message that is no reply to its own command. Write to the result, then call
 * client_pushed. The message never lands inside a reply that is being written. NULL if the client
 * is closed. */
struct reply *client_push(struct client *client);
void client_pushed(struct client *client);
/* Call once its command has replied, if there are any. */
void client_send_deferred_pushes(struct client *client);
/* Call once a command has replied: drops the output from mark on, if CLIENT REPLY says so. */
void client_mute_reply(struct client *client, size_t mark);
/* Call after adding to its output: has that written, and enforces the output limit. */
void client_replied(struct client *client);
void client_enforce_output_limit(struct client *client);
/* Call before its commands run, and when other limits come to apply to it: bounds what one of them
 * can reply. */
void client_limit_reply(struct client *client);
/* Call after a command. Without an output limit, this is what keeps a client that does not read
 * from filling the memory: it runs nothing more until its output is written. */
void client_throttle_if_behind(struct client *client);

static inline size_t client_output_len(const struct client *client)
{
    return client->reply.bytes.len + client->unsent_len;
}

/* Where the next reply will start, for held_from. */
static inline uint64_t client_output_position(const struct client *client)
{
    return client->dropped_len + client->reply.bytes.len;
}

static inline bool client_is_subscribed(const struct client *client)
{
    return client->channels[CHANNEL_PLAIN].count + client->channels[CHANNEL_PATTERN].count +
               client->channels[CHANNEL_SHARD].count >
           0;
}

/* A name that it shares with other clients counts in full. */
size_t client_memory_bytes(const struct client *client);
