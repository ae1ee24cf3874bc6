/* What an entry remembers of its use, in 24 bits: the second in which it was last touched or, under
 * the LFU policies, a tick and a count of its uses. Ticks follow the turnover of keys and not the
 * time, so a policy behaves alike at any speed. */
#pragma once

#include "node/store/keyspace/store.h"
#include "node/store/usage/ghosts.h"
#include "node/store/usage/idle_clock.h"
#include "node/store/usage/reuse.h"

enum {
    USAGE_COUNTED = 1 << IDLE_CLOCK_BITS, /* marks the second form */
    USAGE_TICK_BITS = 15,
    USAGE_TICK_MASK = (1 << USAGE_TICK_BITS) - 1,
    USAGE_COUNT_MAX = 250,
};

/* Is told of uses that change what an entry remembers, while it has credit. */
struct usage_reporter {
    int64_t credit;
    void (*report)(void *context, unsigned database, struct slice key);
    void *context;
};

struct usage {
    bool is_plain; /* every use sets an entry's stamp: no counting, and reads are not ignored */
    bool is_counting;
    bool learns_from_all; /* and not only from keys with a deadline */
    uint32_t tick;
    int64_t moves_until_tick; /* keys that join or are evicted */
    /* For entries that have the other form: the stamp at which the form changed. */
    uint32_t inherited_stamp;
    struct usage_reporter reporter;
    int64_t applied_evictions; /* of a primary, and not yet noted */
    struct random random;
    struct reuse_model *model; /* NULL until an LFU policy evicts */
    struct ghosts ghosts;
    struct idle_clock idle;
};

struct usage *usage_create(void);
void usage_destroy(struct usage *usage);
/* Chooses the form. Entries that have the other one count as new. */
void usage_set_counting(struct store *store, bool is_counting, bool learns_from_all);
/* For the LRM policies, until the next usage_set_counting. */
void usage_ignore_reads(struct usage *usage);
/* Drops what was learnt from evictions, and its memory. */
void usage_forget_evictions(struct usage *usage);
/* Call once a minute, so that counts fade also while no key comes or goes. */
void usage_age(struct usage *usage);

/* For an entry of the counted form. */
void usage_start_counted(struct store *store, struct entry *entry, uint64_t hash);
void usage_count_use(struct usage *usage, struct entry *entry);
/* So many keys have been evicted, from among so many. */
void usage_note_evictions(struct store *store, size_t evicted_count, size_t candidate_count);

/* For an entry that has just joined the keyspace. */
static inline void usage_start(struct store *store, struct entry *entry, uint64_t hash)
{
    if (store->usage->is_counting)
        usage_start_counted(store, entry, hash);
    else
        entry->usage = idle_clock_read(&store->usage->idle, store->now_ms);
}

static inline void usage_touch(struct store *store, struct entry *entry, bool is_write)
{
    struct usage *usage = store->usage;
    uint32_t stamp = idle_clock_read(&usage->idle, store->now_ms);
    if (!usage->is_plain && usage->is_counting)
        usage_count_use(usage, entry);
    else if ((usage->is_plain || is_write) && entry->usage != stamp)
        entry->usage = stamp;
}

static inline void usage_touch_and_report(struct store *store, unsigned database,
                                          struct entry *entry, bool is_write)
{
    const struct usage_reporter *reporter = &store->usage->reporter;
    uint32_t earlier = entry->usage;
    usage_touch(store, entry, is_write);
    if (reporter->credit > 0 && entry->usage != earlier)
        reporter->report(reporter->context, database, entry_key(entry));
}

static inline uint32_t usage_stamp(const struct usage *usage, const struct entry *entry)
{
    return (entry->usage >= USAGE_COUNTED) == usage->is_counting ? entry->usage
                                                                 : usage->inherited_stamp;
}

/* While counting. */
static inline struct key_history usage_history(const struct usage *usage, const struct entry *entry)
{
    uint32_t stamp = usage_stamp(usage, entry);
    return (struct key_history){.count = stamp >> USAGE_TICK_BITS & UINT8_MAX,
                                .age = (usage->tick - stamp) & USAGE_TICK_MASK};
}

/* While not counting: readings of the idle clock since the last use. */
static inline uint32_t usage_idle_steps(const struct store *store, const struct entry *entry)
{
    const struct usage *usage = store->usage;
    return (idle_clock_read(&usage->idle, store->now_ms) - usage_stamp(usage, entry)) &
           IDLE_CLOCK_MASK;
}

/* What OBJECT reads. The form that is not in use reads 0. */
int64_t usage_idle_seconds(const struct store *store, const struct entry *entry);
/* Up to 255, and 5 for a new key, as in Redis. */
unsigned usage_frequency(const struct store *store, const struct entry *entry);
/* As RESTORE states them. Either may be negative, for not at all. */
void usage_restore(struct store *store, struct entry *entry, int64_t idle_seconds,
                   int64_t frequency);
