/* One client's state, and the list of all of a node's. Their connections are the server's. */
#pragma once

#include "node/access/user.h"
#include "node/clients/client/queue.h"
#include "node/config/log.h"
#include "node/state/node_state.h"
#include "node/store/keyspace/store.h"
#include "node/types/containers/ordered.h"
#include "proto/reply.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum client_state {
    CLIENT_READY,
    CLIENT_WAITING,     /* its command has run and will reply later: see waiting.h */
    CLIENT_PARKED,      /* its next command may not run yet */
    CLIENT_THROTTLED,   /* it must read some of its replies first */
    CLIENT_FORWARDING,  /* the primary has yet to answer its commands */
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

/* Oldest first. See interest.h. */
struct interest_list {
    TAILQ_HEAD(, interest) items;
    size_t count;
};

struct transaction {
    bool open;
    bool refused;           /* a command could not be queued */
    bool watch_broken;      /* a watched key has changed */
    bool watches_elsewhere; /* on the primary, in its session */
    unsigned any_flags;     /* that some queued command has */
    unsigned all_flags;     /* that every queued command has */
    unsigned database;      /* in which the next queued command would run */
    struct command_queue queue;
    struct interest_list watched;
};

/* A command that waits is recorded only once it replies. */
struct unrecorded_call {
    struct served_command *command; /* or NULL */
    int64_t duration_ns;
    struct command_queue *arguments; /* NULL unless it is slow already */
};

void unrecorded_forget(struct unrecorded_call *unrecorded);

/* What a client's reads wait for on a replica that serves only fresh ones. */
struct read_ticket {
    uint64_t covered_len; /* so much of its input had arrived before the question left */
    uint64_t question;
    int64_t taken_at_us;
    bool is_held;
    bool has_timed_out;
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
    bool needs_attention; /* it is in the list for the server */
    bool no_touch;
    bool no_evict;
    bool is_monitor;
    bool takes_redirects;    /* by CLIENT CAPA */
    bool reads_from_replica; /* by READONLY, so that only its writes are redirected */
    bool is_import_source;
    bool is_session;    /* it stands for a replica's client, and has no socket */
    bool burst_is_open; /* while it is forwarding, more of its commands may go along */
    bool is_local;      /* over loopback or a Unix socket */
    bool is_unix;
    bool reads_slowly;   /* so that it is not paced */
    bool gets_redirects; /* some client's tracking has named it */
    char link_flag;      /* in a stand-in for a link: S if it is a replica's, M if the primary's */
    size_t consumed_len; /* of its input, by requests that have run; the server resets it */
    uint64_t consumed_before_len; /* before the last such reset */
    const struct served_command *last_command;
    uint64_t command_count;
    uint64_t written_change_count; /* the store's change_count after its last write */
    int64_t active_at_us;
    struct reply deferred_pushes; /* messages that follow the reply which is being written */

    /* The socket's side writes these, perhaps from another thread. */
    _Atomic uint64_t received_len; /* of all its input, ever */
    _Atomic size_t input_bytes;
    _Atomic size_t unsent_len;
    _Atomic bool is_transferring; /* part of a request or a reply has moved */

    int descriptor;
    struct clients *clients;
    TAILQ_ENTRY(client) in_all;
    TAILQ_ENTRY(client) in_attention;
    struct client_list *attention; /* of whoever writes its replies */
    TAILQ_ENTRY(client) in_held_reads;
    struct read_ticket ticket;
    struct transaction transaction;
    struct interest_list channels[CHANNEL_KINDS];
    size_t interest_bytes; /* of every kind: channels, watched and awaited keys, prefixes */
    size_t interest_name_bytes;
    struct table *crowded_interests; /* NULL while there are none: see interest.h */
    size_t unread_push_len;          /* at most this much of its output is messages */
    struct wait *wait;
    struct unrecorded_call unrecorded;
    size_t wait_bytes;                /* of the command that it is blocked in */
    int64_t over_soft_limit_since_us; /* 0 while it is not */
    size_t charged_bytes;             /* against maxmemory-clients */

    uint64_t id;
    int64_t created_at_us;
    char *address; /* "host:port" */
    char *local_address;
    char *name; /* these three are NULL until set */
    char *library_name;
    char *library_version;

    struct acl_user *user;
    struct buffer password; /* of its login, which a primary checks again */
    uint64_t login_count;
    struct outbox *outbox;             /* NULL until it has a command forwarded */
    size_t forwarded_len;              /* of its requests there */
    struct client_tracking *tracking;  /* NULL while tracking is off */
    struct client_writes *writes;      /* NULL until a reply may have to wait for them */
    struct introduction *introduction; /* NULL until REPLCONF or PSYNC */
    struct hand_over *hand_over;
};

struct client_stats {
    uint64_t commands;
    uint64_t error_replies;
    uint64_t connections;
    uint64_t rejected_connections;
    uint64_t input_bytes;
    uint64_t output_bytes;
    uint64_t reads;
    uint64_t writes;
    uint64_t output_limit_closes;
    uint64_t input_limit_closes;
    uint64_t evicted_clients;
    uint64_t forwarded_commands;
    uint64_t forwarded_not_run;
    uint64_t forwarded_unconfirmed;
};

struct error_count {
    char code[24];
    uint64_t count;
};

TAILQ_HEAD(client_list, client);

/* Commands that reply later: see waiting.h. */
struct waits {
    size_t count;
    struct ordered timed; /* soonest first */
    uint64_t last_serial;
};

struct clients {
    struct store *store;
    const struct config *config;
    const struct log *log;
    const struct node_state *state;
    struct acl_user *default_user;
    struct heap *heap;           /* for the names in topics, tracking and timed waits */
    struct reclaimer *reclaimer; /* of that heap */

    struct client_list all;
    struct ordered by_id; /* of struct client * */
    struct client_list attention;
    size_t count;
    size_t session_count;
    uint64_t last_id;
    struct client *current; /* whose command is running */
    size_t push_mark;       /* where the message that is being pushed starts */
    size_t parked_count;
    bool is_pacing;    /* some client may be paced, or read slowly */
    bool has_unparked; /* until the blocked commands have had their chance too */
    struct waits waits;
    /* Optional. A wait has ended with a reply that no handler gave. */
    void (*after_late_reply)(void *context, struct client *client, bool is_error);
    void *after_late_reply_context;
    size_t redirectable_count; /* of clients with takes_redirects */

    size_t charged_bytes; /* see budget.h */
    uint64_t reviewed_input_bytes;
    struct client_stats stats;
    struct buffer error_counts; /* struct error_count */
};

void clients_init(struct clients *clients, struct store *store, const struct config *config,
                  const struct log *log, const struct node_state *state);
/* Every client must have left. */
void clients_free(struct clients *clients);
/* NULL if there is none, or it is gone. */
struct client *clients_find(const struct clients *clients, int64_t id);
/* Lets every parked client try again. */
void clients_unpark(struct clients *clients);
/* Counts an error reply that starts at text. Dispatch does so for what a handler replies. */
void clients_count_error(struct clients *clients, struct slice text);

/* Joins the list. The addresses are copied. */
void client_init(struct client *client, struct clients *clients, const char *address,
                 const char *local_address);
/* Leaves the list, and frees all but the struct. It must have no wait and no interest left. */
void client_free(struct client *client);

void client_log_in(struct client *client, struct acl_user *user, struct slice password);
/* Makes a new or reset client the default user. */
void client_log_out(struct client *client);

static inline bool client_needs_auth(const struct client *client)
{
    if (client->authenticated)
        return false;
    const struct acl_user *default_user = client->clients->default_user;
    return !default_user->no_password || !default_user->enabled;
}

/* Has the server write, close or resume it at the end of this turn. */
void client_attend(struct client *client);
/* It runs no command until clients_unpark. Only a client that is ready is parked. */
void client_park(struct client *client);
/* Lets it try again, if it is parked. */
void client_unpark(struct client *client);
/* Both are safe at any time: the client stays valid until the server gets to it. */
void client_close(struct client *client);
void client_close_after_replies(struct client *client);
/* Closes it. A client that does this to itself still gets its reply. */
void client_kill(struct client *client);
/* It is about to be closed, and no longer counts. */
bool client_is_gone(const struct client *client);

static inline size_t client_output_len(const struct client *client)
{
    return client->reply.bytes.len + client->unsent_len;
}

/* Where in all its input the request ends that is being served. */
static inline uint64_t client_input_position(const struct client *client)
{
    return client->consumed_before_len + client->consumed_len;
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
