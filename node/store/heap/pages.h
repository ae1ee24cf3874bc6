/* Memory from the system in pages of a few sizes, for the heap to cut into blocks. A page of order
 * n is 2^n units long and aligned to its length. */
#pragma once

#include "proto/buffer.h"

#include <sys/queue.h>

enum {
    UNIT_SHIFT = 15,
    UNIT_BYTES = 1 << UNIT_SHIFT,
    PAGE_ORDERS = 7,
    REGION_UNITS = 1 << (PAGE_ORDERS - 1), /* one huge page of the processor */
    CHUNK_REGIONS = 32,
    CHUNK_UNITS = CHUNK_REGIONS * REGION_UNITS,
    CHUNK_BYTES = CHUNK_UNITS * UNIT_BYTES,
    CHUNK_SHIFT = __builtin_ctz(CHUNK_BYTES),
#ifdef __SANITIZE_ADDRESS__
    HEAP_IS_GUARDED = true, /* the sanitizer can only guard blocks from malloc */
#else
    HEAP_IS_GUARDED = false,
#endif
};

/* What the heap knows of a page. All zeroes while it is not taken. */
struct page {
    LIST_ENTRY(page) link;
    void *free_blocks;
    uint16_t room_count;
    uint16_t cut_count; /* blocks beyond these were never handed out */
    uint16_t capacity;
    uint8_t class_index;
    bool is_draining;
};

enum spare_kind {
    SPARE_RESIDENT,
    SPARE_ANY,
    SPARE_KINDS
};

/* A region's free units of one kind. It is listed by the largest page that they can make. */
struct spare_units {
    LIST_ENTRY(spare_units) link;
    uint64_t bits;
};

/* The start of an aligned chunk describes the rest, which keeps descriptors dense. */
struct chunk {
    struct page pages[CHUNK_UNITS]; /* by their first unit */
    struct spare_units spare[CHUNK_REGIONS][SPARE_KINDS];
    size_t number;
};

/* All zeroes is an empty pool. */
struct page_pool {
    struct buffer chunks; /* pointers, by number */
    LIST_HEAD(, spare_units) spare[SPARE_KINDS][PAGE_ORDERS];
    size_t taken_bytes;
    size_t resident_spare_bytes;
    size_t descriptor_bytes;
};

struct page *pages_take(struct page_pool *pool, unsigned order);
void pages_put_back(struct page_pool *pool, struct page *page, unsigned order);
/* Returns one region's spare units to the system. There must be some that are resident. */
void pages_trim(struct page_pool *pool);
void pages_free_all(struct page_pool *pool);
/* Gives the system its whole pages within any block whose contents no longer matter. */
void pages_discard(void *block, size_t size);
/* Like memset. The pages of a long run are dropped instead, and come back as zeroes when used. */
void pages_zero(void *block, size_t size);

static inline struct chunk *chunk_of(const void *address)
{
    return (struct chunk *)((const char *)address - (uintptr_t)address % CHUNK_BYTES);
}

static inline struct page *page_of(const void *block, unsigned order)
{
    return &chunk_of(block)->pages[(uintptr_t)block % CHUNK_BYTES / UNIT_BYTES >> order << order];
}

static inline char *page_start(const struct page *page)
{
    struct chunk *chunk = chunk_of(page);
    return (char *)chunk + (page - chunk->pages) * UNIT_BYTES;
}
