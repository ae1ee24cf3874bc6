/* One run of one command, and what handlers share. A helper that returns false has replied. */
#pragma once

#include "node/config/config.h"
#include "node/state/node_state.h"
#include "node/store/keyspace/key.h"
#include "node/types/call/lookahead.h"
#include "proto/reply.h"

#define ERR_SYNTAX "ERR syntax error"
#define ERR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"
#define ERR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERR_NOT_FLOAT "ERR value is not a valid float"
#define ERR_NOT_POSITIVE "ERR value is out of range, must be positive"
#define ERR_OOM "OOM command not allowed when used memory > 'maxmemory'."
#define ERR_NO_SUCH_KEY "ERR no such key"
#define ERR_OVERFLOW "ERR increment or decrement would overflow"
#define ERR_NOT_FINITE "ERR increment would produce NaN or Infinity"

enum {
    /* Room for a smaller write is always made at once. */
    LARGE_WRITE_BYTES = 16 << 10
};

enum call_origin {
    ORIGIN_CLIENT,
    ORIGIN_TRANSACTION,
    ORIGIN_SCRIPT
};

/* A command that waits for keys. It runs again after a change to one of them, until it replies. */
struct block {
    size_t first_key; /* positions in call->argv */
    size_t key_count;
    enum value_type type; /* a key of another type wakes nobody */
    bool wakes_when_gone; /* runs again also when a key is deleted or changes type */
    int64_t timeout_ms;
    int64_t retry_ms; /* optional: it also runs again after so long */
    /* Optional: replaces call->argv in the later runs. One allocation, which the call frees. */
    struct slice *argv;
};

/* What a handler has left in place of a reply, for whoever ran it. Only with ORIGIN_CLIENT. */
enum __attribute__((packed)) call_outcome {
    OUTCOME_REPLIED,
    OUTCOME_STRING, /* the reply is this stored string, which is too long to be worth copying */
    OUTCOME_BLOCK,
};

union call_result {
    struct slice string;
    struct block block;
};

/* What a handler may need of its node while it runs. */
struct call_host {
    const struct config *config;
    const struct node_state *state;
    void (*start_timing)(struct call *call);
    void (*announce_miss)(struct call *call, struct slice key);
    bool (*may_read_every_key)(const struct call *call);
    union call_result result; /* of the call that has just ended, as its outcome says */
};

struct call {
    const struct slice *argv;
    size_t argc;
    struct reply *reply;
    struct store *store; /* its now_ms stands still for the call */
    unsigned database;
    enum call_origin origin;
    bool is_repeat;       /* of a command that had blocked */
    bool no_touch;        /* lookups count as no use of a key */
    bool is_replayed;     /* Redis or Valkey has run it, and may have put it as no client can */
    bool replays_redis_7; /* or anything else that came before Redis 8, as Valkey does */
    enum call_outcome outcome;
    struct served_command *command;
    void *context; /* given when the family was added */
    struct call_host *host;

    /* For whoever runs it: how many calls this one is timed for, if any, and since when. */
    unsigned timing_weight;
    int64_t timed_from_ns;
    /* Opaque to data commands. */
    struct client *client;
    struct engine *engine;
};

/* Keys. A ref's entry is NULL where the key is absent. */

/* Any type, and no use of the key: for TTL, TYPE and the like. Counts a hit or miss in a read. */
struct key_ref call_peek(struct call *call, struct slice key);
/* The same, and counts as a use. */
struct key_ref call_find(struct call *call, struct slice key);
/* The same, and false if the key holds another type. */
bool call_find_typed(struct call *call, struct slice key, enum value_type type,
                     struct key_ref *ref);
/* The same, and makes an empty collection if the key is absent. Check all arguments first, and end
 * with key_changed. */
bool call_find_or_create(struct call *call, struct slice key, enum value_type type,
                         struct key_ref *ref);

/* Whether that argument names a key. Counts as neither a use nor a hit. */
static inline bool call_has_key(const struct call *call, size_t position)
{
    return key_find(call->store, call->database, call->argv[position]).entry != NULL;
}

/* For a handler that goes through its keys in order, every step-th argument from the first: call
 * before each. Dispatch has prefetched the first ones, and this keeps ahead of the rest. */
static inline void call_look_ahead(const struct call *call, size_t position, size_t step)
{
    if (position > LOOKAHEAD_KEYS_MAX * step && (position - 1) % (PREFETCH_WINDOW * step) < step)
        lookahead_arguments(call->store, call->database, call->argv + position,
                            call->argc - position, step);
}

/* Most calls of a CMD_FAST or CMD_BRIEF command are not timed. One whose work grows with the data
 * first says how many members it will go through, so that a long call still reaches SLOWLOG. */
static inline void call_expect(struct call *call, size_t members)
{
    enum {
        QUICK_MEMBERS_MAX = 256
    };
    if (members > QUICK_MEMBERS_MAX)
        call->host->start_timing(call);
}

/* A cluster has one database, and a command there reads the keys of one slot. */
static inline bool call_is_in_cluster(const struct call *call)
{
    return !call->is_replayed && call->host->config->cluster_enabled;
}

/* For a command that a cluster does not have. */
bool call_is_outside_cluster(struct call *call);

/* Waiting. */

/* Inside a transaction or script a command must answer at once. */
static inline bool call_may_wait(const struct call *call)
{
    return call->origin == ORIGIN_CLIENT;
}

/* In place of a reply. A timeout gives a null array, and so does a call that may not wait. */
void call_block(struct call *call, struct block block);

/* Arguments, by position. */

bool call_integer(struct call *call, size_t position, int64_t *value);
/* With a NULL error, Redis's usual ones. */
bool call_integer_in(struct call *call, size_t position, int64_t min, int64_t max,
                     const char *error, int64_t *value);
bool call_double(struct call *call, size_t position, double *value);
bool call_database(struct call *call, size_t position, unsigned *database);
/* Reads a timeout in seconds, fractions allowed. */
bool call_timeout_seconds(struct call *call, size_t position, int64_t *timeout_ms);
/* Reads a timeout in whole milliseconds. */
bool call_timeout_ms(struct call *call, size_t position, int64_t *timeout_ms);

/* For a subcommand whose last arguments are optional. */
bool call_takes_at_most(struct call *call, size_t argc);

/* False for a value that would not fit even an empty cache. The size of a request has been checked
 * already: this is for a command that makes a value much larger than that. */
bool call_fits_maxmemory(struct call *call, size_t value_bytes);

/* For a short request that is about to lengthen a string. False, with a reply, if evicting every
 * key that a volatile policy lets go would not make up for it. */
bool call_allows_growth(struct call *call, size_t old_len, size_t new_len);

/* For a loop that may repeat much of a reply for each argument. Once this is true the client will
 * be closed, or its script stopped, so nothing more need be written. */
static inline bool call_reply_is_too_long(const struct call *call)
{
    struct reply *reply = call->reply;
    reply->is_cut |= reply->len_max != 0 && reply->bytes.len > reply->len_max;
    return reply->is_cut;
}

/* These return false, so that a helper can return them. */
bool call_fail(struct call *call, const char *error);
bool call_fail_arity(struct call *call);
/* For a subcommand whose arguments fit its arity, but not its syntax. */
bool call_fail_subcommand(struct call *call);
