#include "node/sync/served.h"

#include "node/store/keyspace/key.h"
#include "node/store/keyspace/usage.h"
#include "node/sync/replay.h"

#include <sys/param.h>

/* The sample grows with the rate of eviction, since that is how fast the primary must learn. */
enum {
    BYTES_PER_MS = 256,
    BYTES_PER_EVICTION = 128,
    CREDIT_BYTES_MAX = 32 << 10,
    BYTES_BESIDE_KEY = 8,
    FULL_BATCH_BYTES = 1024,
    PERIOD_US = 100 * 1000,
};

static void note_key(void *context, unsigned database, struct slice key)
{
    struct served_sample *sample = context;
    if (key.len > CREDIT_BYTES_MAX)
        return;
    sample->store->usage->reporter.credit -= (int64_t)key.len + BYTES_BESIDE_KEY;
    batch_add(&sample->keys,
              &(struct change){.kind = CHANGE_EVENT, .database = database, .key = key});
}

void served_init(struct served_sample *sample, struct store *store)
{
    *sample = (struct served_sample){.store = store};
    store->usage->reporter = (struct usage_reporter){.report = note_key, .context = sample};
}

void served_free(struct served_sample *sample)
{
    sample->store->usage->reporter = (struct usage_reporter){0};
    batch_free(&sample->keys);
}

void served_tick(struct served_sample *sample, struct replication *replication)
{
    struct store *store = sample->store;
    struct usage *usage = store->usage;
    if (!replication->replica) {
        usage->reporter.credit = 0;
        usage->applied_evictions = 0;
        return;
    }
    int64_t now_us = replication->clock.read.monotonic_us;
    int64_t elapsed_ms = (now_us - sample->credited_at_us) / US_PER_MS;
    sample->credited_at_us += elapsed_ms * US_PER_MS;
    int64_t earned = elapsed_ms * BYTES_PER_MS + usage->applied_evictions * BYTES_PER_EVICTION;
    usage->reporter.credit = MIN(usage->reporter.credit + earned, CREDIT_BYTES_MAX);
    /* A key is reported once for each step of the clock of use, so that keeps the primary's pace.
     */
    if (usage->applied_evictions > 0)
        usage_note_evictions(store, (size_t)usage->applied_evictions, store_key_count(store));
    usage->applied_evictions = 0;

    if (batch_is_empty(&sample->keys) ||
        (now_us < sample->send_at_us && batch_size(&sample->keys) < FULL_BATCH_BYTES))
        return;
    struct batch keys = batch_view(&sample->keys);
    replication_send_served(replication, &keys);
    batch_clear(&sample->keys);
    sample->send_at_us = now_us + PERIOD_US;
}

void served_count(struct store *store, const struct batch *keys)
{
    struct batch_reader reader = {.rest = *keys};
    struct change changes[PREFETCH_WINDOW];
    size_t count;
    while ((count = replay_read_window(store, &reader, changes)) > 0) {
        for (size_t i = 0; i < count; i++) {
            struct entry *entry = key_find_stored(store, changes[i].database, changes[i].key).entry;
            if (entry != NULL)
                usage_touch(store, entry, false);
        }
        store->stats.replica_reads += count;
    }
}
