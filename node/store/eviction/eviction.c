#include "node/store/eviction/eviction.h"

#include "node/store/keyspace/expiry.h"
#include "node/store/keyspace/key.h"
#include "node/store/keyspace/slot_sweep.h"
#include "node/store/keyspace/usage.h"

#include <assert.h>
#include <stdlib.h>

#include <sys/param.h>

enum {
    SAMPLE_MIN = 112,
    SAMPLE_MAX = SAMPLE_MIN + TABLE_SWEEP_MAX,
    SAMPLE_SWEEPS_MAX = 64, /* once there is a candidate */
    KEYS_PER_VICTIM = 5,
    INDEX_BITS = 8,
    /* Scores are logarithms, in these units. */
    SCORE_DOUBLING = 1 << 23,
    TABLE_BYTES_PER_KEY = 9,
    TIMED_KEY_BYTES_MIN = sizeof(struct entry) + UINT48_BYTES + TABLE_BYTES_PER_KEY,
    WEIGHED_SAMPLES = 16,
    INDIRECT_VALUE_BYTES = 4096, /* assumed, since measuring takes too long */
    MARGIN_BYTES_MAX = 32 << 10,
    RECLAIM_STEPS = 256,
    KEPT_SPARED_BYTES = 4096,
    GHOSTS_PER_KEY = 2,
    GHOSTS_SHARE_OF_LIMIT = 32,
};

struct sample {
    size_t count;
    struct entry *entries[SAMPLE_MAX];
    unsigned databases[SAMPLE_MAX];
    int64_t scores[SAMPLE_MAX];
};

static bool is_lfu(enum maxmemory_policy policy)
{
    return policy == POLICY_ALLKEYS_LFU || policy == POLICY_VOLATILE_LFU;
}

static bool is_lrm(enum maxmemory_policy policy)
{
    return policy == POLICY_ALLKEYS_LRM || policy == POLICY_VOLATILE_LRM;
}

/* LRM is LRU in which only a write counts as a use. */
static bool is_lru(enum maxmemory_policy policy)
{
    return policy == POLICY_ALLKEYS_LRU || policy == POLICY_VOLATILE_LRU || is_lrm(policy);
}

static bool takes_any_key(enum maxmemory_policy policy)
{
    return policy == POLICY_ALLKEYS_LRU || policy == POLICY_ALLKEYS_LFU ||
           policy == POLICY_ALLKEYS_RANDOM || policy == POLICY_ALLKEYS_LRM;
}

bool eviction_takes_timed_keys_only(enum maxmemory_policy policy)
{
    return policy != POLICY_NOEVICTION && !takes_any_key(policy);
}

void eviction_free(struct evictor *evictor)
{
    buffer_free(&evictor->spared_hashes);
}

void eviction_set_policy(struct evictor *evictor, enum maxmemory_policy policy)
{
    evictor->policy = policy;
    usage_set_counting(evictor->store, is_lfu(policy), takes_any_key(policy));
    if (is_lrm(policy))
        usage_ignore_reads(evictor->store->usage);
}

static size_t candidates_in(const struct evictor *evictor, unsigned index)
{
    const struct store *store = evictor->store;
    const struct database *database = &store->databases[index];
    if (!store->has_frozen_slots || index != 0)
        return takes_any_key(evictor->policy) ? database->keys.count : database->deadline_count;
    struct key_tally tally = store_tally(store, index);
    key_tally_subtract(&tally, store_slot_state(store)->leaving.tally);
    int64_t count = takes_any_key(evictor->policy) ? tally.key_count : tally.deadline_count;
    return count > 0 ? (size_t)count : 0;
}

size_t eviction_candidate_count(const struct evictor *evictor)
{
    const struct store *store = evictor->store;
    if (takes_any_key(evictor->policy))
        return store_key_count(store);
    if (evictor->policy == POLICY_NOEVICTION)
        return 0;
    return store->deadline_count - store->databases[0].deadline_count + candidates_in(evictor, 0);
}

size_t eviction_counted_bytes(const struct store *store)
{
    size_t bytes = heap_used_bytes(store->heap) + ghosts_memory_bytes(&store->usage->ghosts);
    /* No eviction could free what has been deleted and waits for a snapshot. */
    return store->moment == NULL ? bytes : bytes - MIN(bytes, moment_held_bytes(store->moment));
}

static bool has_overdue_keys(const struct store *store)
{
    return expiry_next_deadline(store) < store->now_ms;
}

bool eviction_has_dead_data(const struct store *store)
{
    return reclaimer_pending(store->reclaimer) > 0 || has_overdue_keys(store) ||
           slot_sweep_can_free(store);
}

/* A sample can miss the largest members, so it is trusted only where it finds enough. */
static size_t weigh(const struct entry *entry, size_t enough_bytes)
{
    size_t bytes = value_memory_bytes(entry, WEIGHED_SAMPLES);
    if (entry->indirect && bytes < enough_bytes)
        bytes = value_memory_bytes(entry, 0);
    return bytes + TABLE_BYTES_PER_KEY;
}

static size_t weigh_timed_keys(struct database *database, size_t enough_bytes)
{
    size_t bytes = database->deadline_count * TIMED_KEY_BYTES_MIN;
    if (bytes == 0 || bytes >= enough_bytes)
        return bytes;
    bytes = 0;
    uint64_t cursor = 0;
    do {
        struct entry *entries[TABLE_SWEEP_MAX];
        size_t count = table_sweep(&database->keys, &cursor, true, entries);
        for (size_t i = 0; i < count && bytes < enough_bytes; i++)
            bytes += weigh(entries[i], enough_bytes - bytes);
    } while (cursor != 0 && bytes < enough_bytes);
    return bytes;
}

static bool timed_keys_hold(struct store *store, size_t bytes)
{
    /* The history of evicted keys shrinks with the number of candidates. */
    size_t held_bytes = ghosts_memory_bytes(&store->usage->ghosts);
    for (unsigned i = 0; i < store->database_count && held_bytes < bytes;
         i = store_next_used(store, i + 1))
        held_bytes += weigh_timed_keys(&store->databases[i], bytes - held_bytes);
    return held_bytes >= bytes;
}

static void add_size(void *total_bytes, struct entry *entry)
{
    *(size_t *)total_bytes += entry_size(entry);
}

bool eviction_can_free(const struct evictor *evictor, size_t bytes)
{
    struct store *store = evictor->store;
    size_t count = eviction_candidate_count(evictor);
    if (count == 0 || count * TABLE_BYTES_PER_KEY >= bytes)
        return count > 0;
    if (!takes_any_key(evictor->policy))
        return timed_keys_hold(store, bytes);
    size_t library_bytes = 0;
    table_each(&store->functions, add_size, &library_bytes);
    return eviction_counted_bytes(store) - library_bytes >= bytes;
}

void eviction_spare(struct evictor *evictor, struct slice key)
{
    *BUFFER_PUSH(&evictor->spared_hashes, uint64_t) =
        table_hash(&evictor->store->databases[0].keys, key);
    evictor->spared_are_sorted = false;
}

void eviction_spare_none(struct evictor *evictor)
{
    if (evictor->spared_hashes.capacity > KEPT_SPARED_BYTES)
        buffer_free(&evictor->spared_hashes);
    evictor->spared_hashes.len = 0;
    evictor->spared_in_a_row = 0;
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static bool is_spared(struct evictor *evictor, const struct key_ref *ref)
{
    if (evictor->kept_name != NULL && evictor->kept_name->len > 0 && ref->database == 0 &&
        slice_equal(ref->key, buffer_slice(evictor->kept_name)))
        return true;
    size_t count = BUFFER_COUNT(&evictor->spared_hashes, uint64_t);
    if (count == 0)
        return false;
    if (!evictor->spared_are_sorted)
        qsort(evictor->spared_hashes.data, count, sizeof(uint64_t), compare_hashes);
    evictor->spared_are_sorted = true;
    return bsearch(&ref->hash, evictor->spared_hashes.data, count, sizeof(uint64_t),
                   compare_hashes) != NULL;
}

/* A database and a hash in it, as one number that rises through a round. */
typedef unsigned __int128 round_position;

/* Returns the last position that it has covered. */
static round_position sweep(struct evictor *evictor, struct sample *sample)
{
    struct store *store = evictor->store;
    unsigned database = evictor->database;
    size_t end = sample->count;
    if (candidates_in(evictor, database) > 0)
        end += table_sweep(&store->databases[database].keys, &evictor->cursor,
                           !takes_any_key(evictor->policy), sample->entries + sample->count);
    else
        evictor->cursor = 0;
    for (; sample->count < end; sample->count++)
        sample->databases[sample->count] = database;
    if (evictor->cursor == 0)
        evictor->database = store_next_used(store, database + 1) % store->database_count;
    return (round_position)database << 64 | (evictor->cursor - 1);
}

/* Stops short of a whole round, so that no key is in the sample twice. The next round may pass by
 * the place where this one began, if no candidate was there. */
static void take_sample(struct evictor *evictor, struct sample *sample)
{
    sample->count = 0;
    const round_position first = sweep(evictor, sample);
    round_position last = first;
    unsigned wraps = 0;
    for (size_t sweeps = 1;
         sample->count < SAMPLE_MIN && (sample->count == 0 || sweeps < SAMPLE_SWEEPS_MAX);
         sweeps += evictor->cursor != 0) {
        size_t count = sample->count;
        round_position reached = sweep(evictor, sample);
        wraps += reached <= last;
        last = reached;
        if (wraps + (reached >= first) > 1) {
            sample->count = count;
            return;
        }
    }
}

/* The bits of a positive float are close enough to its logarithm. */
static inline int64_t logarithm(float number)
{
    int32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* Size counts by its square root. In full it would give the most hits, but no large value would
 * stay, and those are the dearest to fetch again. */
static void score_by_worth(struct store *store, struct sample *sample)
{
    const struct usage *usage = store->usage;
    for (size_t i = 0; i < sample->count; i++) {
        const struct entry *entry = sample->entries[i];
        struct key_history history = usage_history(usage, entry);
        int64_t bytes = entry->indirect ? INDIRECT_VALUE_BYTES : (int64_t)entry_size(entry);
        census_add(&usage->model->stored, history);
        sample->scores[i] = logarithm(reuse_worth(usage->model, history)) -
                            logarithm((float)(bytes + TABLE_BYTES_PER_KEY)) / 2 - history.age;
    }
}

static int64_t plain_score(const struct evictor *evictor, const struct entry *entry)
{
    struct store *store = evictor->store;
    if (is_lru(evictor->policy))
        return -logarithm((float)(usage_idle_steps(store, entry) + 1));
    if (evictor->policy == POLICY_VOLATILE_TTL)
        return logarithm((float)(entry_deadline(entry) - store->now_ms) + 1);
    return (int64_t)random_below(&store->random, SCORE_DOUBLING);
}

static void prepare_model(struct store *store, size_t candidate_count, size_t goal_bytes)
{
    struct usage *usage = store->usage;
    size_t wanted = GHOSTS_PER_KEY * candidate_count;
    size_t affordable = goal_bytes / GHOSTS_SHARE_OF_LIMIT / GHOST_BYTES;
    ghosts_fit(&usage->ghosts, store->heap, wanted < affordable ? wanted : affordable);
    if (usage->model == NULL)
        usage->model = reuse_create(usage->tick);
    reuse_plan(usage->model, usage->tick);
    ghosts_survey(&usage->ghosts, usage->tick, &usage->model->evicted);
}

static void score(struct evictor *evictor, struct sample *sample, size_t candidate_count,
                  size_t goal_bytes)
{
    struct usage *usage = evictor->store->usage;
    if (!usage->is_counting) {
        for (size_t i = 0; i < sample->count; i++)
            sample->scores[i] = plain_score(evictor, sample->entries[i]);
        return;
    }
    prepare_model(evictor->store, candidate_count, goal_bytes);
    score_by_worth(evictor->store, sample);
    usage->model->stored.sample_size += sample->count;
    usage->model->stored.population = candidate_count;
}

/* A tournament, so that taking the lowest scores in order costs no unpredictable branch. Each
 * node has the lowest score below it, with its index in the low bits. */
struct ranking {
    size_t leaf_count;
    int64_t nodes[2 * SAMPLE_MAX];
};

static inline void play_match(struct ranking *ranking, size_t node)
{
    const int64_t *pair = &ranking->nodes[2 * node];
    ranking->nodes[node] = pair[0] < pair[1] ? pair[0] : pair[1];
}

static void rank(struct ranking *ranking, const struct sample *sample)
{
    assert(sample->count > 0);
    ranking->leaf_count = sample->count;
    for (size_t i = 0; i < sample->count; i++)
        ranking->nodes[sample->count + i] = sample->scores[i] * (1 << INDEX_BITS) + (int64_t)i;
    for (size_t node = sample->count - 1; node > 0; node--)
        play_match(ranking, node);
}

static size_t take_lowest(struct ranking *ranking)
{
    size_t index = (size_t)ranking->nodes[1] % (1 << INDEX_BITS);
    ranking->nodes[ranking->leaf_count + index] = INT64_MAX;
    for (size_t node = (ranking->leaf_count + index) / 2; node > 0; node /= 2)
        play_match(ranking, node);
    return index;
}

static void evict(struct key_ref *ref)
{
    struct usage *usage = ref->store->usage;
    if (usage->is_counting)
        ghosts_add(&usage->ghosts, ref->hash, usage->tick, usage_history(usage, ref->entry));
    key_delete(ref, EVENT_EVICTED);
}

static size_t evict_lowest(struct evictor *evictor, const struct sample *sample, size_t goal_bytes,
                           bool spares)
{
    struct store *store = evictor->store;
    size_t margin_bytes = goal_bytes / 512 < MARGIN_BYTES_MAX ? goal_bytes / 512 : MARGIN_BYTES_MAX;
    struct ranking ranking;
    rank(&ranking, sample);
    size_t count = 0;
    int64_t last_score = evictor->usual_score;
    for (size_t taken = 0; taken < sample->count; taken++) {
        size_t index = take_lowest(&ranking);
        /* Rather than take a key that is worth far more than usual, look at more keys. */
        if (count > 0 && sample->scores[index] > evictor->usual_score + SCORE_DOUBLING)
            break;
        struct key_ref ref = key_of_entry(store, sample->databases[index], sample->entries[index]);
        if ((spares && is_spared(evictor, &ref)) || store_freezes(store, ref.key))
            continue;
        last_score = sample->scores[index];
        evict(&ref);
        if (++count >= sample->count / KEYS_PER_VICTIM || reclaimer_pending(store->reclaimer) > 0 ||
            eviction_counted_bytes(store) + margin_bytes <= goal_bytes)
            break;
    }
    evictor->usual_score += (last_score - evictor->usual_score) / 8;
    return count;
}

enum eviction_outcome eviction_step(struct evictor *evictor, size_t goal_bytes)
{
    struct store *store = evictor->store;
    if (reclaimer_pending(store->reclaimer) > 0) {
        reclaimer_run(store->reclaimer, RECLAIM_STEPS);
        return EVICTION_FREED;
    }
    if (has_overdue_keys(store)) {
        expiry_step(store);
        return EVICTION_FREED;
    }
    size_t candidate_count = eviction_candidate_count(evictor);
    if (candidate_count == 0 && store->has_frozen_slots)
        store->slots->evicts_for_arrivals = false;
    if (slot_sweep_make_room(store))
        return EVICTION_FREED;
    if (candidate_count == 0)
        return EVICTION_EXHAUSTED;
    struct sample sample;
    take_sample(evictor, &sample);
    if (sample.count == 0)
        return EVICTION_EXHAUSTED;
    score(evictor, &sample, candidate_count, goal_bytes);
    /* Two rounds, since the samples of one need not meet every key. */
    bool spares = evictor->spared_in_a_row < 2 * candidate_count;
    size_t evicted_count = evict_lowest(evictor, &sample, goal_bytes, spares);
    if (evicted_count == 0) {
        evictor->spared_in_a_row += sample.count;
        return EVICTION_FREED;
    }
    if (spares || eviction_counted_bytes(store) <= goal_bytes)
        evictor->spared_in_a_row = 0;
    store->stats.evicted += evicted_count;
    usage_note_evictions(store, evicted_count, candidate_count);
    return EVICTION_FREED;
}
