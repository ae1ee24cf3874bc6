/* One effect on the data. The store emits these, the stream carries them, a replica applies them.
 * A change states a result, so applying it needs no clock, chance or arithmetic.
 * The numbers of the enums are on wires and disks: add at the end only. */
#pragma once

#include "proto/event.h"
#include "proto/slice.h"
#include "proto/value_types.h"

/* Deadlines are absolute milliseconds of cluster time. A key is expired when now > deadline. */
#define NO_DEADLINE INT64_MAX

/* Fields that a kind does not name are empty or zero. */
enum change_kind {
    /* The whole key, whatever was there. */
    CHANGE_SET,    /* key holds the string value, with deadline number */
    CHANGE_CREATE, /* key holds an empty collection of type detail, with deadline number */
    CHANGE_DELETE, /* event gives the reason: del, expired, evicted... */

    /* A key that exists. A node in mid-sync skips these for a key that it lacks. */
    CHANGE_DEADLINE,    /* the deadline is number */
    CHANGE_PATCH,       /* the string has value at offset number, padded with zeroes up to there */
    CHANGE_PUT,         /* a set has member; a hash maps it to value until deadline number; a sorted
                         * set scores it with the double whose bits are number */
    CHANGE_REMOVE,      /* a set, hash or sorted set lacks member */
    CHANGE_LIST_INSERT, /* value stands at index number from the head; later ones move up */
    CHANGE_LIST_REPLACE, /* value replaces the element at index number */
    CHANGE_LIST_REMOVE,  /* detail elements are gone, from index number */
    CHANGE_EDIT,         /* the key's type defines detail, member, value and number */
    CHANGE_RENAME,       /* key's value and deadline replace key member of database detail */
    CHANGE_COPY,         /* the same, and key stays */

    /* No effect on a key's value. */
    CHANGE_EVENT,     /* a command is done with key: only event counts */
    CHANGE_FLUSH,     /* database is empty; detail is 1 on the last of a FLUSHALL */
    CHANGE_SWAP,      /* database and database detail change places */
    CHANGE_PUBLISH,   /* value goes to channel key, a shard channel if detail is 1 */
    CHANGE_FUNCTIONS, /* library key has source value; an empty value removes it, an empty key all
                       */
    CHANGE_SLOTS,     /* value says which slots the keys are of: see keyspace/slot_state.h */

    CHANGE_KIND_COUNT,
};

/* The slices are borrowed for the length of the call that passes the change. */
struct change {
    enum change_kind kind;
    enum event event; /* announced for key once the change is made */
    unsigned database;
    struct slice key;
    struct slice member;
    struct slice value;
    int64_t number;
    uint64_t detail;
    bool adds_key; /* each store finds this out for itself, so it does not travel */
};

typedef void change_fn(void *context, const struct change *change);
