/* Active expiry. Each call does a short, bounded piece of work at the store's time, and nothing
 * unless the store's rule is to delete. The caller keeps the time budget. */
#pragma once

#include "node/store/keyspace/store.h"

/* No key or member is due until after this. NO_DEADLINE if none ever is. */
int64_t expiry_next_deadline(const struct store *store);
/* Deletes some due keys by the deadline index, the longest overdue first. True if more are due. */
bool expiry_step(struct store *store);

/* One round of the classic algorithm: draws 20 keys that have a TTL and deletes the expired ones.
 * True if over a quarter were, which asks for another round. */
bool expiry_sample(struct store *store, unsigned database);

/* Stored keys that are past their deadline. In a database where they are more than a few hundred
 * and spread widely, or more than several thousand, it is an estimate, so that it stays quick. */
size_t expiry_overdue_count(const struct store *store);
/* The lateness that so many percent of actively expired keys stayed within, rounded up. */
uint64_t expiry_lateness_percentile_ms(const struct store_stats *stats, unsigned percent);
