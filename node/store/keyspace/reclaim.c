#include "node/store/keyspace/reclaim.h"

#include "node/store/keyspace/value.h"
#include "proto/memory.h"

#include <sys/queue.h>

enum {
    IMMEDIATE_STEPS = 64,
    GROWTH_STEPS = 16,
};

/* An entry, or else a table. */
struct garbage {
    SLIST_ENTRY(garbage) next;
    struct entry *entry;
    struct table table;
};

struct reclaimer {
    struct heap *heap;
    SLIST_HEAD(, garbage) waiting;
    size_t pending;
    uint64_t freed_count;
    size_t ceiling_bytes; /* what was held when the first of those that wait came */
};

/* The work goes by the size of the growth, so a small write never pays for a large deletion. */
static void make_up_for_growth(void *context, size_t bytes)
{
    struct reclaimer *reclaimer = context;
    size_t start_bytes = heap_used_bytes(reclaimer->heap);
    while (!SLIST_EMPTY(&reclaimer->waiting) &&
           heap_used_bytes(reclaimer->heap) + bytes > reclaimer->ceiling_bytes &&
           heap_used_bytes(reclaimer->heap) + 2 * bytes > start_bytes)
        reclaimer_run(reclaimer, GROWTH_STEPS);
}

struct reclaimer *reclaimer_create(struct heap *heap)
{
    struct reclaimer *reclaimer = memory_zeroed(1, sizeof *reclaimer);
    reclaimer->heap = heap;
    heap_before_growth(heap, make_up_for_growth, reclaimer);
    return reclaimer;
}

void reclaimer_destroy(struct reclaimer *reclaimer)
{
    while (reclaimer_run(reclaimer, SIZE_MAX))
        continue;
    heap_before_growth(reclaimer->heap, NULL, NULL);
    free(reclaimer);
}

static void queue(struct reclaimer *reclaimer, struct garbage garbage)
{
    struct garbage *queued = memory_allocate(sizeof *queued);
    *queued = garbage;
    SLIST_INSERT_HEAD(&reclaimer->waiting, queued, next);
    if (reclaimer->pending++ == 0)
        reclaimer->ceiling_bytes = heap_used_bytes(reclaimer->heap);
}

/* A table gives up hundreds of entries in one step, and each may have hundreds of members. */
static void release_table_entry(void *context, struct entry *entry)
{
    struct reclaimer *reclaimer = context;
    if (entry->indirect)
        queue(reclaimer, (struct garbage){.entry = entry});
    else
        entry_free(reclaimer->heap, entry);
}

static bool release(struct reclaimer *reclaimer, struct garbage *garbage, size_t *steps)
{
    struct entry *entry = garbage->entry;
    if (entry == NULL)
        return table_release(&garbage->table, release_table_entry, reclaimer, steps);
    bool done = value_ops_of(entry->type)->release(reclaimer->heap, entry, steps);
    if (done)
        entry_free(reclaimer->heap, entry);
    return done;
}

static void release_or_queue(struct reclaimer *reclaimer, struct garbage garbage, size_t steps)
{
    if (!release(reclaimer, &garbage, &steps))
        queue(reclaimer, garbage);
}

void reclaim_entry(struct reclaimer *reclaimer, struct entry *entry)
{
    if (!entry->indirect)
        entry_free(reclaimer->heap, entry);
    else
        release_or_queue(reclaimer, (struct garbage){.entry = entry}, IMMEDIATE_STEPS);
}

void reclaim_table(struct reclaimer *reclaimer, struct table *table)
{
    size_t steps = table->count <= IMMEDIATE_STEPS ? IMMEDIATE_STEPS : 0;
    release_or_queue(reclaimer, (struct garbage){.table = *table}, steps);
    table_init(table, table->heap, table->seed);
}

size_t reclaimer_pending(const struct reclaimer *reclaimer)
{
    return reclaimer->pending;
}

uint64_t reclaimer_freed_count(const struct reclaimer *reclaimer)
{
    return reclaimer->freed_count;
}

bool reclaimer_run(struct reclaimer *reclaimer, size_t steps)
{
    while (steps > 0 && !SLIST_EMPTY(&reclaimer->waiting)) {
        /* A table's large values join the list ahead of it, so only a few ever wait. */
        struct garbage *garbage = SLIST_FIRST(&reclaimer->waiting);
        if (!release(reclaimer, garbage, &steps))
            break;
        SLIST_REMOVE(&reclaimer->waiting, garbage, garbage, next);
        free(garbage);
        reclaimer->pending--;
        reclaimer->freed_count++;
    }
    return reclaimer->pending > 0;
}
