#include "node/store/heap/pages.h"

#include "node/store/heap/refs.h"
#include "proto/memory.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    REGION_BYTES = REGION_UNITS * UNIT_BYTES,
    DESCRIPTOR_UNITS = (sizeof(struct chunk) + UNIT_BYTES - 1) / UNIT_BYTES,
    /* A small data set fits the processor's page cache anyway, and should stay small. */
    BYTES_BEFORE_HUGE = 16 << 20,
    /* A region that is advised otherwise than its neighbours is a mapping of its own. These chunks
     * make at most half of those that Linux allows a process by default. */
    HUGE_CHUNKS_MAX = 32768 / CHUNK_REGIONS,
};

/* The first unit of each page of this order that the units can make. */
static uint64_t page_starts(uint64_t units, unsigned order)
{
    uint64_t aligned = UINT64_MAX;
    for (unsigned half = 1; half < 1U << order; half *= 2) {
        aligned &= UINT64_MAX / ((UINT64_C(1) << half) + 1);
        units &= units >> half;
    }
    return units & aligned;
}

static uint64_t page_units(size_t first_unit, unsigned order)
{
    return UINT64_MAX >> (REGION_UNITS - (1U << order)) << first_unit % REGION_UNITS;
}

static size_t bytes_of(uint64_t units)
{
    return (size_t)__builtin_popcountll(units) * UNIT_BYTES;
}

static size_t region_of(const struct spare_units *spare)
{
    return (size_t)((const char *)spare - (const char *)chunk_of(spare)->spare) /
           sizeof chunk_of(spare)->spare[0];
}

static void set_spare(struct page_pool *pool, struct spare_units *region, enum spare_kind kind,
                      uint64_t units)
{
    struct spare_units *spare = &region[kind];
    if (kind == SPARE_RESIDENT)
        pool->resident_spare_bytes += bytes_of(units) - bytes_of(spare->bits);
    if (spare->bits != 0)
        LIST_REMOVE(spare, link);
    spare->bits = units;
    if (units == 0)
        return;
    unsigned order = 0;
    while (order + 1 < PAGE_ORDERS && page_starts(units, order + 1) != 0)
        order++;
    LIST_INSERT_HEAD(&pool->spare[kind][order], spare, link);
}

static void add_chunk(struct page_pool *pool)
{
    size_t number = BUFFER_COUNT(&pool->chunks, struct chunk *);
    if (number == REF_CHUNKS_MAX)
        memory_exhausted(CHUNK_BYTES);
    size_t span = 2 * (size_t)CHUNK_BYTES;
    char *mapped = mmap(NULL, span, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED)
        memory_exhausted(CHUNK_BYTES);
    struct chunk *chunk = chunk_of(mapped + CHUNK_BYTES);
    size_t before = (size_t)((char *)chunk - mapped);
    munmap(mapped, before);
    if (before < CHUNK_BYTES)
        munmap((char *)chunk + CHUNK_BYTES, CHUNK_BYTES - before);
    madvise(chunk, CHUNK_BYTES, MADV_NOHUGEPAGE);

    for (size_t region = CHUNK_REGIONS; region-- > 0;)
        set_spare(pool, chunk->spare[region], SPARE_ANY,
                  region > 0 ? UINT64_MAX : UINT64_MAX << DESCRIPTOR_UNITS);
    chunk->number = number;
    *BUFFER_PUSH(&pool->chunks, struct chunk *) = chunk;
    pool->descriptor_bytes += sizeof *chunk;
}

/* Resident memory first, and then the tightest fit, which keeps long runs for large pages. */
static struct spare_units *find_spare(struct page_pool *pool, unsigned order)
{
    for (;; add_chunk(pool)) {
        for (enum spare_kind kind = 0; kind < SPARE_KINDS; kind++) {
            for (unsigned larger = order; larger < PAGE_ORDERS; larger++) {
                if (!LIST_EMPTY(&pool->spare[kind][larger]))
                    return LIST_FIRST(&pool->spare[kind][larger]);
            }
        }
    }
}

struct page *pages_take(struct page_pool *pool, unsigned order)
{
    const struct spare_units *spare = find_spare(pool, order);
    struct chunk *chunk = chunk_of(spare);
    size_t index = region_of(spare);
    struct spare_units *region = chunk->spare[index];
    size_t unit = index * REGION_UNITS + (size_t)__builtin_ctzll(page_starts(spare->bits, order));
    uint64_t units = page_units(unit, order);

    /* Random reads of a large data set are bound by address translation. With no fork to copy
     * them, huge pages cost nothing in a region that is about to be filled, or has been. */
    if (pool->taken_bytes >= BYTES_BEFORE_HUGE && chunk->number < HUGE_CHUNKS_MAX &&
        (region[SPARE_RESIDENT].bits & units) == 0 &&
        (region[SPARE_ANY].bits == UINT64_MAX || region[SPARE_ANY].bits == units))
        madvise((char *)chunk + index * REGION_BYTES, REGION_BYTES, MADV_HUGEPAGE);

    for (enum spare_kind kind = 0; kind < SPARE_KINDS; kind++)
        set_spare(pool, region, kind, region[kind].bits & ~units);
    pool->taken_bytes += bytes_of(units);
    return &chunk->pages[unit];
}

void pages_put_back(struct page_pool *pool, struct page *page, unsigned order)
{
    struct chunk *chunk = chunk_of(page);
    size_t unit = (size_t)(page - chunk->pages);
    struct spare_units *region = chunk->spare[unit / REGION_UNITS];
    for (enum spare_kind kind = 0; kind < SPARE_KINDS; kind++)
        set_spare(pool, region, kind, region[kind].bits | page_units(unit, order));
    pool->taken_bytes -= (size_t)UNIT_BYTES << order;
    *page = (struct page){0};
}

void pages_trim(struct page_pool *pool)
{
    /* The emptiest region, since a fuller one makes better use of its huge page. */
    unsigned order = PAGE_ORDERS - 1;
    while (LIST_EMPTY(&pool->spare[SPARE_RESIDENT][order]))
        order--;
    struct spare_units *region = LIST_FIRST(&pool->spare[SPARE_RESIDENT][order]) - SPARE_RESIDENT;
    set_spare(pool, region, SPARE_RESIDENT, 0);

    char *start = (char *)chunk_of(region) + region_of(region) * REGION_BYTES;
    /* Or the kernel would fill the holes again to make a huge page. */
    madvise(start, REGION_BYTES, MADV_NOHUGEPAGE);
    for (uint64_t units = region[SPARE_ANY].bits; units != 0;) {
        uint64_t run = units & ~(units + (units & -units));
        pages_discard(start + (size_t)__builtin_ctzll(run) * UNIT_BYTES, bytes_of(run));
        units &= ~run;
    }
}

void pages_free_all(struct page_pool *pool)
{
    for (size_t i = 0; i < BUFFER_COUNT(&pool->chunks, struct chunk *); i++)
        munmap(BUFFER_ITEMS(&pool->chunks, struct chunk *)[i], CHUNK_BYTES);
    buffer_free(&pool->chunks);
}

/* Returns the part of the block that is whole pages, or none of it if the system kept them. */
static struct slice drop_pages(char *block, size_t size)
{
    size_t page_bytes = (size_t)getpagesize();
    size_t skipped = (0 - (uintptr_t)block) % page_bytes;
    size_t len = size > skipped ? (size - skipped) / page_bytes * page_bytes : 0;
    bool is_dropped = len > 0 && madvise(block + skipped, len, MADV_DONTNEED) == 0;
    return is_dropped ? (struct slice){block + skipped, len} : (struct slice){block, 0};
}

void pages_discard(void *block, size_t size)
{
    drop_pages(block, size);
}

void pages_zero(void *block, size_t size)
{
    enum {
        DROPPED_BYTES_MIN = 1 << 20
    };
    struct slice dropped =
        size >= DROPPED_BYTES_MIN ? drop_pages(block, size) : (struct slice){block, 0};
    size_t head_len = (size_t)(dropped.data - (char *)block);
    memset(block, 0, head_len);
    memset((char *)block + head_len + dropped.len, 0, size - head_len - dropped.len);
}
