#include "node/store/keyspace/reclaim.h"

#include "node/store/keyspace/value.h"
#include "proto/memory.h"

#include <sys/mman.h>
#include <sys/queue.h>

enum {
    IMMEDIATE_STEPS = 64,
    /* Unmapping takes time by size, so a long string is given back in pieces first. */
    PIECE_BYTES = 2 << 20,
    PIECE_STEPS = 4096,
    GROWTH_STEPS = 16,
};

/* An entry, or else a table. */
struct garbage {
    SLIST_ENTRY(garbage) next;
    struct entry *entry;
    size_t returned_bytes;
    struct table table;
};

struct reclaimer {
    struct heap *heap;
    SLIST_HEAD(, garbage) waiting;
    size_t pending;
    uint64_t freed_count;
    size_t returned_bytes; /* of the strings that wait */
    size_t ceiling_bytes;  /* what was held when the first of those that wait came */
};

static size_t held_bytes(const struct reclaimer *reclaimer)
{
    return heap_used_bytes(reclaimer->heap) - reclaimer->returned_bytes;
}

/* The work goes by the size of the growth, so a small write never pays for a large deletion. */
static void make_up_for_growth(void *context, size_t bytes)
{
    struct reclaimer *reclaimer = context;
    size_t start_bytes = held_bytes(reclaimer);
    while (!SLIST_EMPTY(&reclaimer->waiting) &&
           held_bytes(reclaimer) + bytes > reclaimer->ceiling_bytes &&
           held_bytes(reclaimer) + 2 * bytes > start_bytes)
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

static bool release_long_string(struct reclaimer *reclaimer, struct garbage *garbage, size_t *steps)
{
    char *start = entry_value_bytes(garbage->entry);
    const char *end = start + entry_value(garbage->entry).len;
    char *piece = start + (0 - (uintptr_t)start) % PIECE_BYTES + garbage->returned_bytes;
    for (; end - piece >= PIECE_BYTES; piece += PIECE_BYTES) {
        if (*steps == 0)
            return false;
        madvise(piece, PIECE_BYTES, MADV_DONTNEED);
        garbage->returned_bytes += PIECE_BYTES;
        reclaimer->returned_bytes += PIECE_BYTES;
        *steps -= *steps < PIECE_STEPS ? *steps : PIECE_STEPS;
    }
    reclaimer->returned_bytes -= garbage->returned_bytes;
    return true;
}

static void release_table_entry(void *reclaimer, struct entry *entry)
{
    reclaim_entry(reclaimer, entry);
}

static bool release(struct reclaimer *reclaimer, struct garbage *garbage, size_t *steps)
{
    struct entry *entry = garbage->entry;
    if (entry == NULL)
        return table_release(&garbage->table, release_table_entry, reclaimer, steps);
    bool done = entry->indirect ? value_ops_of(entry->type)->release(reclaimer->heap, entry, steps)
                                : release_long_string(reclaimer, garbage, steps);
    if (done)
        entry_free(reclaimer->heap, entry);
    return done;
}

static void release_or_queue(struct reclaimer *reclaimer, struct garbage garbage, size_t steps)
{
    if (release(reclaimer, &garbage, &steps))
        return;
    struct garbage *queued = memory_allocate(sizeof *queued);
    *queued = garbage;
    SLIST_INSERT_HEAD(&reclaimer->waiting, queued, next);
    if (reclaimer->pending++ == 0)
        reclaimer->ceiling_bytes = held_bytes(reclaimer);
}

bool reclaim_is_immediate(const struct entry *entry)
{
    return !entry->indirect && entry_value(entry).len < 2 * (size_t)PIECE_BYTES;
}

void reclaim_entry(struct reclaimer *reclaimer, struct entry *entry)
{
    if (reclaim_is_immediate(entry))
        entry_free(reclaimer->heap, entry);
    else
        release_or_queue(reclaimer, (struct garbage){.entry = entry},
                         entry->indirect ? IMMEDIATE_STEPS : 0);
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
        /* Off the list meanwhile: a table's large values join it as they come out. */
        struct garbage *garbage = SLIST_FIRST(&reclaimer->waiting);
        SLIST_REMOVE_HEAD(&reclaimer->waiting, next);
        if (release(reclaimer, garbage, &steps)) {
            free(garbage);
            reclaimer->pending--;
            reclaimer->freed_count++;
        } else {
            SLIST_INSERT_HEAD(&reclaimer->waiting, garbage, next);
            break;
        }
    }
    return reclaimer->pending > 0;
}
