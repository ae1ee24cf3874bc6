/* All the data of a node. No I/O and no clock: the caller sets the time. */
#pragma once

#include "node/store/keyspace/reclaim.h"
#include "proto/buffer.h"

/* What a lookup does with a key that is past its deadline. */
enum expiry_rule {
    EXPIRY_DELETE, /* a primary */
    EXPIRY_HIDE,   /* a replica, or a primary whose writes are paused */
    EXPIRY_SERVE,  /* a naive replica */
};

struct database {
    struct table keys;
    size_t deadline_count;
    size_t timed_collection_count; /* of keys in which a member has a deadline */
    __int128 deadline_sum_ms;
};

/* Sees every change, in the order made, just after it is made. It must not change the store. */
struct store_observer {
    change_fn *on_change;
    void *context;
    struct store_observer *next;
};

enum {
    LATENESS_BUCKETS = 32
};

struct store_stats {
    uint64_t hits;
    uint64_t misses;
    uint64_t evicted;
    uint64_t replica_reads;    /* that were reported, and counted as uses */
    uint64_t checked_payloads; /* of RESTORE */
    uint64_t compaction_moved_keys;
    uint64_t compaction_visited_keys;
    uint64_t expired_lazily;
    uint64_t expired_actively;
    uint64_t expired_members;
    uint64_t expired_reads_hidden;
    uint64_t expired_reads_served;
    /* How long after falling due keys were actively deleted. Bucket i counts less than 2^i ms. */
    uint64_t lateness_counts[LATENESS_BUCKETS];
    uint64_t lateness_sum_ms;
    uint64_t lateness_max_ms;
};

struct store {
    int64_t now_ms;         /* cluster time, in which all deadlines and times are stored */
    int64_t date_offset_ms; /* what makes that a date, for clients, RDB and Redis's stream */
    enum expiry_rule expiry_rule;
    bool loading; /* a full copy is arriving, so keys may be missing or partial */

    struct database *databases;
    unsigned database_count;
    size_t key_count;       /* in all of them */
    size_t deadline_count;  /* likewise */
    uint64_t *used_bits;    /* by database: whether it holds a key */
    struct min_tree alarms; /* by database: nothing in it is due before that */
    struct heap *heap;
    uint64_t seed; /* for every table */
    struct random random;
    /* The next key that is expected to be looked up, and the entry_moves at which that was guessed.
     */
    const struct table_guess *guess;
    uint64_t guessed_moves;
    uint64_t entry_moves;  /* moves when an entry leaves its table or its place */
    struct moment *moment; /* while a snapshot is taken */
    struct store_observer *observers;
    /* Optional. While it is false, observers need to know only which keys change, and not how. */
    const bool *is_logged;
    bool is_translated; /* to Redis's commands, which also need to know how */
    struct reclaimer *reclaimer;
    struct usage *usage;
    bool is_staging;

    /* See slot_state.h. NULL until the data has been in a cluster. */
    struct store_slots *slots;
    bool has_frozen_slots;
    uint64_t slots_version; /* moves whenever their state changes */
    uint64_t reveal_count;  /* how often hidden keys have become the node's own */

    struct table functions;     /* library name to source */
    uint64_t functions_version; /* moves whenever they change */
    uint64_t generation;        /* moves when store_adopt replaces the data */
    uint64_t change_count;      /* changes to data, ever */
    struct store_stats stats;

    /* Optional. Sees an expired key just before it is deleted, and must not change the store. */
    void (*before_expiry)(void *context, unsigned database, const struct entry *entry);
    void *before_expiry_context;
};

/* The seed must be secret where clients could choose keys that collide. */
struct store *store_create(unsigned database_count, uint64_t seed);
/* An empty, loading store that shares the memory of another, and must not outlive it. */
struct store *store_create_staging(struct store *store);
/* Replaces the data with that of staging, which is destroyed. Observers see a flush of each
 * database. The old data is freed in slices. */
void store_adopt(struct store *store, struct store *staging);
/* A staging store's data is freed in slices. */
void store_destroy(struct store *store);

/* One database that nobody observes, in which a value is built before key_adopt takes it. */
struct aside_store {
    struct store store;
    struct database database;
    uint64_t used_bits;
    int64_t alarm_ms;
};

/* It shares the memory and the time of the other store, and must be left empty. */
void store_init_aside(struct aside_store *aside, const struct store *store);

/* The observer stays the caller's. */
void store_observe(struct store *store, struct store_observer *observer);
void store_unobserve(struct store *store, struct store_observer *observer);

/* The one way by which a change leaves the store. */
static inline void store_emit(struct store *store, const struct change *change)
{
    store->change_count += change->kind != CHANGE_EVENT && change->kind != CHANGE_PUBLISH;
    for (const struct store_observer *each = store->observers; each != NULL; each = each->next)
        each->on_change(each->context, change);
}

/* Whether a value that was built in one piece must also be emitted member by member. */
static inline bool store_wants_contents(const struct store *store)
{
    return store->observers != NULL &&
           (store->is_logged == NULL || *store->is_logged || store->is_translated);
}

/* `ends_flush_all` is passed on to the observers, since files treat FLUSHALL in their own way. */
void store_flush(struct store *store, unsigned database, bool ends_flush_all);
void store_swap(struct store *store, unsigned first, unsigned second);
/* An empty source removes the library; an empty name removes all. */
void store_set_function(struct store *store, struct slice name, struct slice source);
/* Call when a table's bound has risen, or the table has been replaced, begun or emptied. */
void store_note_database(struct store *store, unsigned database);
/* The first database from this one on that holds a key, or database_count. */
unsigned store_next_used(const struct store *store, unsigned first);

static inline size_t store_key_count(const struct store *store)
{
    return store->key_count;
}

struct key_hint {
    unsigned database;
    struct slice key;
    struct slice member; /* what a collection will be asked for, if anything */
    size_t offset;       /* the byte that will be read in a long string, or 0 */
};

enum {
    PREFETCH_WINDOW = TABLE_GUESSES_MAX
};

/* Warms the cache for lookups that are about to happen. Best with a window's worth at a time. */
void store_prefetch(const struct store *store, const struct key_hint *hints, size_t count);
/* The same, and keeps what it learns, with an end mark behind. While store->guess points into
 * these, lookups of the very same slices skip those steps, so their bytes must not change. */
void store_guess(const struct store *store, const struct key_hint *hints, size_t count,
                 struct table_guess *guesses);
/* The end mark. */
extern const struct table_guess NO_GUESS;

static inline void store_forget_guesses(struct store *store)
{
    store->guess = &NO_GUESS;
    store->entry_moves++;
}
