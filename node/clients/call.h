/* One run of one command, and what handlers share. A helper that returns false has replied. */
#pragma once

#include "node/clients/hub.h"
#include "node/clients/lookahead.h"
#include "node/store/keyspace/key.h"

#define ERR_SYNTAX "ERR syntax error"
#define ERR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"
#define ERR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERR_NOT_FLOAT "ERR value is not a valid float"
#define ERR_NOT_POSITIVE "ERR value is out of range, must be positive"
#define ERR_OOM "OOM command not allowed when used memory > 'maxmemory'."
#define ERR_NO_SUCH_KEY "ERR no such key"
#define ERR_OVERFLOW "ERR increment or decrement would overflow"
#define ERR_NOT_FINITE "ERR increment would produce NaN or Infinity"

enum call_origin {
    ORIGIN_CLIENT,
    ORIGIN_TRANSACTION,
    ORIGIN_SCRIPT
};

struct call {
    const struct slice *argv;
    size_t argc;
    struct reply *reply;
    struct store *store; /* its now_ms stands still for the call */
    unsigned database;
    enum call_origin origin;
    bool is_repeat; /* of a command that had blocked */
    struct client *client;
    struct hub *hub;
    struct served_command *command;
    void *context; /* given when the family was added */
    /* For execution.c: how many calls this one is timed for, if any, and since when. */
    unsigned timing_weight;
    int64_t timed_from_ns;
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
    if (position > LOOKAHEAD_KEYS_MAX * step && (position - 1) % (PREFETCH_WINDOW * step) == 0)
        lookahead_arguments(call->store, call->database, call->argv + position,
                            call->argc - position, step);
}

/* Arguments, by position. */

bool call_integer(struct call *call, size_t position, int64_t *value);
/* With a NULL error, Redis's usual ones. */
bool call_integer_in(struct call *call, size_t position, int64_t min, int64_t max,
                     const char *error, int64_t *value);
bool call_double(struct call *call, size_t position, double *value);
bool call_database(struct call *call, size_t position, unsigned *database);

/* For a subcommand whose last arguments are optional. */
bool call_takes_at_most(struct call *call, size_t argc);

/* False for a value that would not fit even an empty cache. The size of a request has been checked
 * already: this is for a command that makes a value much larger than that. */
bool call_fits_maxmemory(struct call *call, size_t value_bytes);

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
