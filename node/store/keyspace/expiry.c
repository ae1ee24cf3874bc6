#include "node/store/keyspace/expiry.h"

#include "node/store/keyspace/key.h"
#include "node/store/keyspace/slot_state.h"

enum {
    SAMPLE_SIZE = 20,
    /* There is no table of the keys with a TTL to draw from, so draws may come up empty. */
    SAMPLE_DRAWS_MAX = 50 * SAMPLE_SIZE,
    STEP_REMOVALS_MAX = 1024,
    BYTES_PER_REMOVAL = 4096,
    /* Up to a segment of its members is freed along with it. */
    REMOVALS_PER_LARGE_COLLECTION = 64,
    OVERDUE_GROUPS_MAX = 512,
};

int64_t expiry_next_deadline(const struct store *store)
{
    return min_tree_minimum(&store->alarms);
}

static void record_lateness(struct store *store, int64_t deadline_ms)
{
    struct store_stats *stats = &store->stats;
    uint64_t late_ms = (uint64_t)store->now_ms - (uint64_t)deadline_ms - 1;
    unsigned bucket = late_ms == 0 ? 0 : 64 - (unsigned)__builtin_clzll(late_ms);
    stats->lateness_counts[bucket < LATENESS_BUCKETS ? bucket : LATENESS_BUCKETS - 1]++;
    stats->lateness_sum_ms += late_ms;
    stats->lateness_max_ms = late_ms > stats->lateness_max_ms ? late_ms : stats->lateness_max_ms;
}

static size_t expire_entry(struct store *store, unsigned database, struct entry *entry)
{
    struct key_ref ref = key_of_entry(store, database, entry);
    if (store_freezes(store, ref.key)) {
        slots_postpone_expiry(store, ref.key);
        return 1;
    }
    if (store->now_ms > entry_deadline(entry)) {
        record_lateness(store, entry_deadline(entry));
        return key_expire(&ref, &store->stats.expired_actively);
    }
    /* Removing members moves the entry, and the name with it. */
    struct buffer name = {0};
    buffer_append(&name, ref.key);
    ref.key = buffer_slice(&name);
    size_t removed = key_expire(&ref, &store->stats.expired_actively);
    if (ref.entry != NULL)
        key_note_alarm(&ref);
    buffer_free(&name);
    return removed;
}

bool expiry_step(struct store *store)
{
    size_t most_urgent;
    if (store->expiry_rule != EXPIRY_DELETE ||
        min_tree_below(&store->alarms, store->now_ms, &most_urgent, 1) == 0)
        return false;
    unsigned database = (unsigned)most_urgent;
    struct entry *due[TABLE_DUE_MAX];
    size_t count = table_take_due(&store->databases[database].keys, store->now_ms, due);
    size_t removed = 0;
    for (size_t i = 0; i < count; i++) {
        if (removed < STEP_REMOVALS_MAX) {
            /* An observer may copy the value. */
            removed += entry_size(due[i]) / BYTES_PER_REMOVAL;
            removed += due[i]->indirect ? REMOVALS_PER_LARGE_COLLECTION : 0;
            removed += expire_entry(store, database, due[i]);
        } else {
            struct key_ref postponed = key_of_entry(store, database, due[i]);
            key_note_alarm(&postponed);
        }
    }
    store_note_database(store, database);
    return expiry_next_deadline(store) < store->now_ms;
}

bool expiry_sample(struct store *store, unsigned database)
{
    const struct table *keys = &store->databases[database].keys;
    if (store->expiry_rule != EXPIRY_DELETE)
        return false;
    size_t sampled = 0;
    size_t expired = 0;
    for (size_t draw = 0;
         draw < SAMPLE_DRAWS_MAX && sampled < SAMPLE_SIZE && table_next_alarm(keys) != NO_DEADLINE;
         draw++) {
        struct entry *entry = table_random(keys, &store->random);
        int64_t alarm_ms = entry_alarm(entry);
        sampled += alarm_ms != NO_DEADLINE;
        if (store->now_ms > alarm_ms && !store_freezes(store, entry_key(entry))) {
            expire_entry(store, database, entry);
            expired++;
        }
    }
    return expired * 4 > sampled;
}

struct overdue_tally {
    int64_t now_ms;
    size_t count;
};

static void count_if_expired(void *context, struct entry *entry)
{
    struct overdue_tally *tally = context;
    tally->count += key_is_expired(entry, tally->now_ms);
}

size_t expiry_overdue_count(const struct store *store)
{
    size_t total = 0;
    for (unsigned i = 0; i < store->database_count; i = store_next_used(store, i + 1)) {
        const struct table *keys = &store->databases[i].keys;
        struct overdue_tally tally = {store->now_ms, 0};
        double share =
            table_each_due(keys, store->now_ms, OVERDUE_GROUPS_MAX, count_if_expired, &tally);
        size_t estimate = (size_t)((double)tally.count / share);
        total += estimate < keys->count ? estimate : keys->count;
    }
    return total;
}

uint64_t expiry_lateness_percentile_ms(const struct store_stats *stats, unsigned percent)
{
    uint64_t counted = 0;
    for (unsigned bucket = 0; bucket < LATENESS_BUCKETS; bucket++) {
        counted += stats->lateness_counts[bucket];
        uint64_t limit_ms = (UINT64_C(1) << bucket) - 1;
        if (counted * 100 >= stats->expired_actively * percent && limit_ms < stats->lateness_max_ms)
            return limit_ms;
    }
    return stats->lateness_max_ms;
}
