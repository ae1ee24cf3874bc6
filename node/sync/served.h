/* A replica tells its primary a sample of the keys that are read on it, and the primary counts
 * them as used. Otherwise it would evict the very keys that are hot on its replicas. */
#pragma once

#include "node/store/keyspace/store.h"
#include "replication/replication.h"

struct served_sample {
    struct store *store;
    struct batch_builder keys;
    int64_t credited_at_us;
    int64_t send_at_us;
};

void served_init(struct served_sample *sample, struct store *store);
void served_free(struct served_sample *sample);
/* Call once a turn. Sends what has been gathered, and allows for more. */
void served_tick(struct served_sample *sample, struct replication *replication);

/* On the primary. */
void served_count(struct store *store, const struct batch *keys);
