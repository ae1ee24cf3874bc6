/* Chooses keys to evict. A hand sweeps the keyspace in hash order, and of each hundred or so keys
 * that it passes, the few that the policy values least are deleted. No list links the keys. */
#pragma once

#include "node/config/config.h"
#include "node/store/keyspace/store.h"

/* All zeroes to start, but for the store. */
struct evictor {
    struct store *store;
    enum maxmemory_policy policy;
    unsigned database;
    uint64_t cursor;
    int64_t usual_score; /* of the keys that went lately */

    /* Keys that go only when no other can: by their hashes, in any database. */
    struct buffer spared_hashes; /* uint64_t */
    bool spared_are_sorted;
    const struct buffer *kept_name; /* optional: one more, in database 0 */
    size_t spared_in_a_row;
};

enum eviction_outcome {
    EVICTION_FREED,     /* some memory, or made progress towards that */
    EVICTION_EXHAUSTED, /* nothing is left that the policy lets go */
};

void eviction_free(struct evictor *evictor);

void eviction_set_policy(struct evictor *evictor, enum maxmemory_policy policy);
bool eviction_takes_timed_keys_only(enum maxmemory_policy policy);
size_t eviction_candidate_count(const struct evictor *evictor);

/* What counts against the limit: the data with its tables, and the policy's own records. */
size_t eviction_counted_bytes(const struct store *store);

/* Whether deleted values or overdue keys wait to be freed, which go before any live key. */
bool eviction_has_dead_data(const struct store *store);
/* Whether the keys that the policy lets go hold about that much. Weighs no more than it must. */
bool eviction_can_free(const struct evictor *evictor, size_t bytes);

void eviction_spare(struct evictor *evictor, struct slice key);
void eviction_spare_none(struct evictor *evictor);

/* A short step towards the goal: frees deleted values if there are any, else overdue keys, else
 * live ones, of which it takes a few more than it must. The store's rule must be to delete. */
enum eviction_outcome eviction_step(struct evictor *evictor, size_t goal_bytes);
