/* Yields each key as it was at one moment, while the store goes on changing, and without a fork.
 *
 * A cursor goes through the tables. A key that it has not reached is dealt with just before its
 * first change: a small one is yielded then, and a large one that leaves the store passes to the
 * moment. A large one that changes in place is yielded at once, which is a pause: ask
 * moment_hasten() first where a command can wait. */
#pragma once

#include "node/store/keyspace/store.h"

/* Databases have the numbers that they had at the moment. Neither call may change the store. */
struct moment_sink {
    void (*take)(void *context, unsigned database, const struct entry *entry);
    /* Takes more of a large value, and returns true once it has all. No other comes this way until
     * then, though `take` may be called. The value stays the same, but its blocks may move. */
    bool (*take_slice)(void *context, unsigned database, const struct entry *entry);
    void *context;
};

enum key_debt {
    DEBT_NONE,
    DEBT_SMALL,
    DEBT_LARGE,
};

/* Between commands. A store has one at a time, until moment_step() has returned false. */
void moment_start(struct store *store, struct moment_sink sink);
/* Yields a few keys, or one slice. False once all are yielded: the moment is then gone. */
bool moment_step(struct store *store);
/* The sink gets no more. The steps must still be made, to take the marks off the keys. */
void moment_abandon(struct store *store);
/* What a change of the key would have to yield first. A large value is put next in line. */
enum key_debt moment_hasten(struct store *store, unsigned database, struct slice key);
/* About how much of the heap is held only for the moment. 0 for NULL. */
size_t moment_held_bytes(const struct moment *moment);

/* For the keyspace, where the store has a moment. */

void moment_before_edit(struct moment *moment, unsigned database, uint64_t hash,
                        struct entry *entry);
/* Either may be NULL. Returns `old`, or NULL if the moment has taken it over. */
struct entry *moment_replace(struct moment *moment, unsigned database, uint64_t hash,
                             struct entry *old, struct entry *entry);
/* May take the table's entries, and leave it empty. */
void moment_before_flush(struct moment *moment, unsigned database);
void moment_swap(struct moment *moment, unsigned first, unsigned second);
/* For a store that is destroyed. */
void moment_destroy(struct moment *moment);
