/* Frees what is too large to free at once, in slices. Where the slices fall behind, as inside a
 * script, whoever would grow the heap first frees as much: what waits here never piles up. */
#pragma once

#include "node/store/table/table.h"

struct reclaimer;

/* One for each heap. */
struct reclaimer *reclaimer_create(struct heap *heap);
/* Frees all that is left. */
void reclaimer_destroy(struct reclaimer *reclaimer);

/* Takes an entry that is in no table. One that is a single block, or few, is freed at once. */
void reclaim_entry(struct reclaimer *reclaimer, struct entry *entry);
/* Takes the entries and leaves the table empty. */
void reclaim_table(struct reclaimer *reclaimer, struct table *table);

/* Values and tables that wait to be freed. */
size_t reclaimer_pending(const struct reclaimer *reclaimer);
/* Of the values and tables that had to wait, ever. */
uint64_t reclaimer_freed_count(const struct reclaimer *reclaimer);
/* Frees about so many blocks. True if work remains. */
bool reclaimer_run(struct reclaimer *reclaimer, size_t steps);
