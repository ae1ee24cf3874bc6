#include "node/sync/host.h"

#include "node/store/keyspace/apply.h"
#include "node/store/keyspace/key.h"
#include "node/sync/copy.h"
#include "node/sync/replay.h"
#include "node/sync/shift.h"

static void write_log(void *context, bool warning, const char *text)
{
    const struct sync *sync = context;
    log_write(sync->log, warning ? LEVEL_WARNING : LEVEL_NOTICE, "%s", text);
}

static void notify(void *context, enum replication_event event)
{
    struct sync *sync = context;
    const struct replication *replication = &sync->replication;
    const struct address *primary = &replication->upstream.address;
    if (event == REPLICATION_ROLE_CHANGED)
        config_set_replicaof(sync->config, slice_of(replication->replica ? primary->host : ""),
                             replication->replica ? primary->port : 0);
    sync->listener.on_event(sync->listener.context, event);
}

/* Sending a full copy. Its link is dropped before the data is replaced, so the walk cannot break.
 */

static void *open_copy(void *context, struct feed *feed)
{
    struct sync *sync = context;
    return copy_open(&sync->replication, sync->store, feed);
}

static bool step_copy(void *copy)
{
    return copy_step(copy, SIZE_MAX) == WALK_DONE;
}

static void close_copy(void *copy)
{
    copy_close(copy);
}

/* Loading one */

static size_t open_load(void *context)
{
    struct sync *sync = context;
    sync->staging = store_create_staging(sync->store);
    return store_key_count(sync->store);
}

static void replace_data(struct sync *sync, struct store *staging)
{
    sync->listener.before_replace(sync->listener.context);
    sync->applying = true;
    store_adopt(sync->store, staging);
    sync->applying = false;
}

static void close_load(void *context, bool adopt)
{
    struct sync *sync = context;
    if (adopt)
        replace_data(sync, sync->staging);
    else
        store_destroy(sync->staging);
    sync->staging = NULL;
}

static bool load_is_full(void *context)
{
    const struct sync *sync = context;
    size_t limit_bytes = sync->config->maxmemory.bytes;
    return limit_bytes > 0 && sync->replication.incoming.old_key_count > 0 &&
           heap_used_bytes(sync->store->heap) > limit_bytes;
}

static void drop_data(void *context)
{
    struct sync *sync = context;
    replace_data(sync, store_create_staging(sync->store));
}

static bool has_data(void *context)
{
    const struct sync *sync = context;
    return store_key_count(sync->store) > 0 || sync->store->functions.count > 0;
}

/* Applying */

/* For `replica-expiry relative-ttl`: each TTL starts again now, on this machine's clock. */
static bool apply_with_restarted_ttls(struct sync *sync, struct store *store,
                                      const struct changes *changes)
{
    int64_t shift_ms = (sync_now_us(sync) - changes->stamp.time_us) / US_PER_MS;
    struct batch_reader reader = {.rest = changes->batch};
    struct change change;
    while (batch_read(&reader, &change, 1) > 0) {
        change_shift_deadline(store, &change, shift_ms);
        if (!store_apply(store, &change))
            return false;
    }
    return true;
}

/* Subscribers listen to the store that is being served, not to the one being loaded. */
static void pass_on_messages(struct sync *sync, const struct batch *batch)
{
    struct batch_reader reader = {.rest = *batch};
    struct change change;
    while (batch_read(&reader, &change, 1) > 0) {
        if (change.kind == CHANGE_PUBLISH)
            store_emit(sync->store, &change);
    }
}

static bool apply(void *context, const struct changes *changes)
{
    struct sync *sync = context;
    struct store *store = sync->staging != NULL ? sync->staging : sync->store;
    bool live = changes->stamp.epoch != 0;
    bool restarts_ttls = live && sync->config->replica_expiry == REPLICA_EXPIRY_RELATIVE_TTL;
    sync->applying = true;
    bool fits = restarts_ttls ? apply_with_restarted_ttls(sync, store, changes)
                              : replay_batch(store, &changes->batch);
    if (sync->staging != NULL && live)
        pass_on_messages(sync, &changes->batch);
    sync->applying = false;
    return fits;
}

static bool count_served(void *context, const struct changes *changes)
{
    const struct sync *sync = context;
    served_count(sync->store, &changes->batch);
    return true;
}

const struct replication_host sync_host = {
    .log = write_log,
    .notify = notify,
    .copy_open = open_copy,
    .copy_step = step_copy,
    .copy_close = close_copy,
    .load_open = open_load,
    .load_close = close_load,
    .load_is_full = load_is_full,
    .drop_data = drop_data,
    .has_data = has_data,
    .apply = apply,
    .served = count_served,
};
