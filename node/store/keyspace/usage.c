#include "node/store/keyspace/usage.h"

#include "proto/memory.h"

#include <sys/param.h>

enum {
    MOVES_PER_TICK_MIN = 4,
    /* Up to here every tick with a use adds one to the count. Otherwise chance decides. */
    EXACT_COUNT_MAX = 20,
    /* A count fades to nothing over so many ticks without a use. */
    FADING_TICKS = 8 * TICKS_PER_TURNOVER,
    NEW_KEY_FREQUENCY = 5,
};

struct usage *usage_create(void)
{
    struct usage *usage = memory_zeroed(1, sizeof *usage);
    usage->is_plain = true;
    return usage;
}

void usage_destroy(struct usage *usage)
{
    usage_forget_evictions(usage);
    free(usage);
}

void usage_forget_evictions(struct usage *usage)
{
    ghosts_free(&usage->ghosts);
    free(usage->model);
    usage->model = NULL;
}

void usage_age(struct usage *usage)
{
    usage->tick++;
}

static inline uint32_t counted_stamp(const struct usage *usage, unsigned count)
{
    return USAGE_COUNTED | count << USAGE_TICK_BITS | (usage->tick & USAGE_TICK_MASK);
}

void usage_set_counting(struct store *store, bool is_counting, bool learns_from_all)
{
    struct usage *usage = store->usage;
    usage->learns_from_all = learns_from_all;
    usage->is_plain = !is_counting;
    if (usage->is_counting == is_counting)
        return;
    usage->is_counting = is_counting;
    usage->inherited_stamp =
        is_counting ? counted_stamp(usage, 0) : idle_clock_read(&usage->idle, store->now_ms);
    usage_forget_evictions(usage);
}

void usage_ignore_reads(struct usage *usage)
{
    usage->is_plain = false;
}

/* In a full cache a turnover is two moves for each key. */
static int64_t moves_per_tick(size_t key_count)
{
    return MOVES_PER_TICK_MIN + (int64_t)(2 * key_count / TICKS_PER_TURNOVER);
}

void usage_note_evictions(struct store *store, size_t evicted_count, size_t candidate_count)
{
    struct usage *usage = store->usage;
    if (!usage->is_counting) {
        idle_clock_note_evictions(&usage->idle, store->now_ms, evicted_count,
                                  candidate_count / TICKS_PER_TURNOVER);
        return;
    }
    int64_t moves = moves_per_tick(candidate_count);
    usage->moves_until_tick = (usage->moves_until_tick < moves ? usage->moves_until_tick : moves) -
                              (int64_t)evicted_count;
    for (; usage->moves_until_tick <= 0; usage->moves_until_tick += moves)
        usage->tick++;
}

static inline unsigned faded_count(struct key_history history)
{
    return history.age < FADING_TICKS ? history.count - history.count * history.age / FADING_TICKS
                                      : history.count > 0;
}

/* So that the count grows with the cube root of the uses. */
static inline bool earns_count(struct usage *usage, unsigned count)
{
    return random_below(&usage->random, 4 * count * count + 1) == 0 && count < USAGE_COUNT_MAX;
}

static inline void count_return(struct usage *usage, struct entry *entry,
                                struct key_history history)
{
    if (usage->model != NULL && (usage->learns_from_all || entry->has_deadline))
        reuse_note_hit(usage->model, history);
    unsigned count = faded_count(history);
    count += count < EXACT_COUNT_MAX || earns_count(usage, count);
    entry->usage = counted_stamp(usage, count);
}

void usage_start_counted(struct store *store, struct entry *entry, uint64_t hash)
{
    struct usage *usage = store->usage;
    if (!store->is_staging && --usage->moves_until_tick <= 0) {
        usage->tick++;
        usage->moves_until_tick = moves_per_tick(store_key_count(store));
    }
    struct key_history history;
    if (ghosts_take(&usage->ghosts, hash, usage->tick, &history))
        count_return(usage, entry, history);
    else
        entry->usage = counted_stamp(usage, 0);
}

void usage_count_use(struct usage *usage, struct entry *entry)
{
    struct key_history history = usage_history(usage, entry);
    if (history.age > 0)
        count_return(usage, entry, history);
    else if (earns_count(usage, history.count))
        entry->usage = counted_stamp(usage, history.count + 1);
}

int64_t usage_idle_seconds(const struct store *store, const struct entry *entry)
{
    if (store->usage->is_counting)
        return 0;
    return idle_clock_seconds(&store->usage->idle, store->now_ms, usage_idle_steps(store, entry));
}

unsigned usage_frequency(const struct store *store, const struct entry *entry)
{
    if (!store->usage->is_counting)
        return 0;
    return NEW_KEY_FREQUENCY + faded_count(usage_history(store->usage, entry));
}

void usage_restore(struct store *store, struct entry *entry, int64_t idle_seconds,
                   int64_t frequency)
{
    const struct usage *usage = store->usage;
    if (usage->is_counting && frequency >= 0)
        entry->usage = counted_stamp(usage, (unsigned)MAX(frequency - NEW_KEY_FREQUENCY, 0));
    else if (!usage->is_counting && idle_seconds >= 0)
        entry->usage = idle_clock_read_before(&usage->idle, store->now_ms, idle_seconds);
}
