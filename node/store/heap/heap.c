#include "node/store/heap/heap.h"

#include "node/store/heap/large.h"
#include "proto/memory.h"

#include <assert.h>
#include <sys/param.h>

/* Sizes go up in steps of 2 bytes to 128, then in 32 steps for each doubling to 512, and in 16 to
 * 2 KB. Above that they are what fills a page with 8 to 15 blocks. Pages are short, since each size
 * has one partly empty. */
enum {
    SMALLEST_BLOCK = 8,
    FINE_STEP_SHIFT = REF_STEP_SHIFT,
    STEPS_SHIFT = 5,
    FINE_BLOCK_MAX = 512,
    STEPPED_BLOCK_MAX = 2048,
    STEPPED_CLASSES = 192,
    FITTED_SHIFT = 3,
    FITTED_BLOCK_MAX = REGION_UNITS * UNIT_BYTES >> FITTED_SHIFT,
    CLASS_COUNT = STEPPED_CLASSES + (PAGE_ORDERS << FITTED_SHIFT),
    CACHE_LINE = 64,
    PAGED_BLOCK_MAX = HEAP_IS_GUARDED ? 0 : FITTED_BLOCK_MAX,
    FILL_LEVELS = 8,
    REOPENED_PAGES_MAX = 256,
    LARGE_RESERVE_BYTES = 2 << 20,
    /* After so many trims without growth, nothing is kept in reserve. */
    QUIET_TRIMS = 3,
};

static_assert((int)FITTED_BLOCK_MAX == HEAP_PAGED_BYTES_MAX, "the header states it");

struct size_class {
    size_t block_size;
    unsigned index;
    unsigned page_order;
};

LIST_HEAD(page_list, page);

struct class_pages {
    struct page_list with_room;
    /* Free blocks in its pages, less all that the draining pages can hold. */
    ptrdiff_t spare_count;
    uint16_t page_capacity;
    uint16_t page_order;
};

struct heap {
    struct heap_refs refs;
    size_t paged_bytes;
    struct large_blocks large;
    unsigned quiet_trims;
    struct class_pages classes[CLASS_COUNT];
    struct page_pool pool;
    /* Pages that were left open when they fell empty, by class. They may be in use again. */
    struct page *lingering[STEPPED_CLASSES];

    heap_growth_fn *before_growth;
    void *growth_context;

    struct page_list draining;
    size_t draining_bytes;
    size_t unsurveyed_chunks;
    unsigned surveyed_level;
    uint64_t relocated_count;
    uint64_t relocated_bytes;
    uint64_t left_in_place_count;
};

static inline struct size_class stepped_class(size_t size)
{
    size_t last_byte = (size < SMALLEST_BLOCK ? SMALLEST_BLOCK : size) - 1;
    unsigned top_bit =
        63 - (unsigned)__builtin_clzll(last_byte | 1 << (STEPS_SHIFT + FINE_STEP_SHIFT));
    unsigned shift = top_bit - STEPS_SHIFT;
    size_t step = last_byte >> shift | (size > FINE_BLOCK_MAX);
    return (struct size_class){(step + 1) << shift,
                               ((shift - FINE_STEP_SHIFT) << STEPS_SHIFT) + (unsigned)step, 0};
}

static struct size_class fitted_class(unsigned size)
{
    unsigned order = 32 - (unsigned)__builtin_clz(size - 1) + FITTED_SHIFT - UNIT_SHIFT;
    unsigned page_lines = UNIT_BYTES / CACHE_LINE << order;
    unsigned capacity = page_lines / ((size + CACHE_LINE - 1) / CACHE_LINE);
    return (struct size_class){
        (size_t)(page_lines / capacity) * CACHE_LINE,
        STEPPED_CLASSES + (order << FITTED_SHIFT) + capacity - (1 << FITTED_SHIFT), order};
}

static inline struct size_class class_of(size_t size)
{
    return size <= STEPPED_BLOCK_MAX || size > FITTED_BLOCK_MAX ? stepped_class(size)
                                                                : fitted_class((unsigned)size);
}

struct heap *heap_create(void)
{
    return memory_zeroed(1, sizeof(struct heap));
}

void heap_destroy(struct heap *heap)
{
    assert(heap_used_bytes(heap) == 0);
    pages_free_all(&heap->pool);
    large_free_all(&heap->large);
    free(heap);
}

size_t heap_rounded_size(size_t size)
{
    return class_of(size).block_size;
}

void heap_before_growth(struct heap *heap, heap_growth_fn *notify, void *context)
{
    heap->before_growth = notify;
    heap->growth_context = context;
}

uint64_t heap_ref_of(const void *block, size_t size)
{
    if (size > PAGED_BLOCK_MAX || HEAP_IS_GUARDED)
        return large_ref_of(block);
    return (chunk_of(block)->number + REF_FIRST_CHUNK) << REF_CHUNK_SHIFT |
           (uintptr_t)block % CHUNK_BYTES >> REF_STEP_SHIFT;
}

static void announce_growth(struct heap *heap, size_t bytes)
{
    heap->quiet_trims = 0;
    if (heap->before_growth != NULL)
        heap->before_growth(heap->growth_context, bytes);
}

static __attribute__((noinline)) struct page *open_page(struct heap *heap, struct size_class class)
{
    struct class_pages *pages = &heap->classes[class.index];
    announce_growth(heap, (size_t)UNIT_BYTES << class.page_order);
    if (!LIST_EMPTY(&pages->with_room))
        return LIST_FIRST(&pages->with_room);
    pages->page_order = (uint16_t) class.page_order;
    pages->page_capacity = (uint16_t)(((size_t)UNIT_BYTES << class.page_order) / class.block_size);
    pages->spare_count += pages->page_capacity;
    large_make_way(&heap->large, (size_t)UNIT_BYTES << class.page_order);
    struct page *page = pages_take(&heap->pool, class.page_order);
    heap->refs.chunks = BUFFER_ITEMS(&heap->pool.chunks, struct chunk *);
    page->room_count = page->capacity = pages->page_capacity;
    page->class_index = (uint8_t) class.index;
    LIST_INSERT_HEAD(&pages->with_room, page, link);
    return page;
}

static void close_page(struct heap *heap, struct page *page)
{
    struct class_pages *pages = &heap->classes[page->class_index];
    if (page->is_draining)
        heap->draining_bytes -= (size_t)UNIT_BYTES << pages->page_order;
    else
        pages->spare_count -= page->capacity;
    LIST_REMOVE(page, link);
    pages_put_back(&heap->pool, page, pages->page_order);
}

static __attribute__((noinline)) void *allocate_large(struct heap *heap, size_t size)
{
    announce_growth(heap, size);
    void *block = large_allocate(&heap->large, size);
    heap->refs.large = BUFFER_ITEMS(&heap->large.slots, union large_slot);
    return block;
}

void heap_unmap(struct heap *heap, void *mapping, size_t bytes)
{
    large_unmap(&heap->large, mapping, bytes);
}

void *heap_resize(struct heap *heap, void *block, size_t old_size, size_t new_size)
{
    old_size = heap_rounded_size(old_size);
    new_size = heap_rounded_size(new_size);
    if (new_size == old_size)
        return block;
    announce_growth(heap, new_size - MIN(new_size, old_size));
    block = large_resize(&heap->large, block, new_size);
    heap->refs.large = BUFFER_ITEMS(&heap->large.slots, union large_slot);
    return block;
}

void *heap_allocate(struct heap *heap, size_t size)
{
    struct size_class class = class_of(size);
    if (class.block_size > PAGED_BLOCK_MAX)
        return allocate_large(heap, class.block_size);
    struct class_pages *pages = &heap->classes[class.index];
    struct page *page = LIST_FIRST(&pages->with_room);
    if (page == NULL)
        page = open_page(heap, class);
    void *block = page->free_blocks;
    if (block != NULL) {
        memcpy(&page->free_blocks, block, sizeof block);
        prefetch_line(page->free_blocks);
    } else {
        block = page_start(page) + page->cut_count++ * class.block_size;
    }
    if (--page->room_count == 0)
        LIST_REMOVE(page, link);
    pages->spare_count--;
    heap->paged_bytes += class.block_size;
    return block;
}

void heap_free(struct heap *heap, void *block, size_t size)
{
    if (block == NULL)
        return;
    struct size_class class = class_of(size);
    if (class.block_size > PAGED_BLOCK_MAX) {
        large_free(&heap->large, block);
        return;
    }
    struct class_pages *pages = &heap->classes[class.index];
    struct page *page = page_of(block, class.page_order);
    if (page->room_count == 0)
        LIST_INSERT_HEAD(&pages->with_room, page, link);
    memcpy(block, &page->free_blocks, sizeof block);
    page->free_blocks = block;
    pages->spare_count++;
    heap->paged_bytes -= class.block_size;
    if (++page->room_count < page->capacity)
        return;
    /* A value that grows through an unused class would open and close a page each time. */
    if (class.index < STEPPED_CLASSES && LIST_FIRST(&pages->with_room) == page &&
        LIST_NEXT(page, link) == NULL)
        heap->lingering[class.index] = page;
    else
        close_page(heap, page);
}

size_t heap_used_bytes(const struct heap *heap)
{
    return heap->paged_bytes + heap->large.used_bytes;
}

size_t heap_active_bytes(const struct heap *heap)
{
    return heap->pool.taken_bytes + heap->large.used_bytes;
}

size_t heap_held_bytes(const struct heap *heap)
{
    return heap_active_bytes(heap) + heap->pool.resident_spare_bytes + heap->pool.descriptor_bytes +
           heap->large.freed_bytes;
}

static void close_lingering(struct heap *heap)
{
    for (size_t i = 0; i < STEPPED_CLASSES; i++) {
        struct page *page = heap->lingering[i];
        if (page != NULL && page->capacity > 0 && page->room_count == page->capacity)
            close_page(heap, page);
        heap->lingering[i] = NULL;
    }
}

bool heap_trim(struct heap *heap)
{
    close_lingering(heap);
    /* Steady churn empties a page now and then, and soon wants it back. */
    bool is_quiet = heap->quiet_trims >= QUIET_TRIMS;
    size_t reserve_bytes = is_quiet ? 0 : 8 * (size_t)UNIT_BYTES + heap->pool.taken_bytes / 64;
    if (heap->large.freed_bytes > (is_quiet ? 0 : LARGE_RESERVE_BYTES)) {
        large_trim(&heap->large);
    } else if (heap->pool.resident_spare_bytes > reserve_bytes) {
        pages_trim(&heap->pool);
    } else {
        heap->quiet_trims += !is_quiet;
        return false;
    }
    return true;
}

/* Compaction */

size_t heap_compactable_bytes(const struct heap *heap)
{
    size_t bytes = 0;
    for (const struct class_pages *pages = heap->classes; pages < heap->classes + CLASS_COUNT;
         pages++) {
        if (pages->spare_count > 0)
            bytes += (size_t)(pages->spare_count / pages->page_capacity) * UNIT_BYTES
                     << pages->page_order;
    }
    return bytes;
}

static void set_draining(struct heap *heap, struct page *page, bool is_draining)
{
    struct class_pages *pages = &heap->classes[page->class_index];
    size_t bytes = (size_t)UNIT_BYTES << pages->page_order;
    heap->draining_bytes += is_draining ? bytes : -bytes;
    page->is_draining = is_draining;
    pages->spare_count += is_draining ? -page->capacity : page->capacity;
    LIST_REMOVE(page, link);
    struct page_list *list = is_draining ? &heap->draining : &pages->with_room;
    LIST_INSERT_HEAD(list, page, link);
}

/* Goes over all pages once for each level of fill, so that the emptiest are chosen first. */
bool heap_choose_draining(struct heap *heap)
{
    close_lingering(heap);
    if (heap->unsurveyed_chunks == 0) {
        heap->surveyed_level = (heap->surveyed_level + 1) % (FILL_LEVELS + 1);
        heap->unsurveyed_chunks =
            heap->surveyed_level > 0 ? BUFFER_COUNT(&heap->pool.chunks, struct chunk *) : 0;
        return heap->surveyed_level > 0;
    }
    struct page *pages = heap->refs.chunks[--heap->unsurveyed_chunks]->pages;
    for (struct page *page = pages; page < pages + CHUNK_UNITS; page++) {
        unsigned used_count = page->capacity - page->room_count;
        if (page->room_count > 0 && !page->is_draining &&
            used_count * FILL_LEVELS <= page->capacity * heap->surveyed_level &&
            heap->classes[page->class_index].spare_count >= page->capacity)
            set_draining(heap, page, true);
    }
    return true;
}

size_t heap_draining_bytes(const struct heap *heap)
{
    return heap->draining_bytes;
}

bool heap_should_relocate(const void *block, size_t size)
{
    struct size_class class = class_of(size);
    return block != NULL && class.block_size <= PAGED_BLOCK_MAX &&
           page_of(block, class.page_order)->is_draining;
}

void *heap_relocate(struct heap *heap, void *block, size_t size)
{
    if (!heap_should_relocate(block, size)) {
        heap->left_in_place_count++;
        return block;
    }
    heap->relocated_count++;
    heap->relocated_bytes += size;
    void *moved = memcpy(heap_allocate(heap, size), block, heap_rounded_size(size));
    heap_free(heap, block, size);
    return moved;
}

uint64_t heap_relocated_bytes(const struct heap *heap)
{
    return heap->relocated_bytes;
}

uint64_t heap_relocated_count(const struct heap *heap)
{
    return heap->relocated_count;
}

uint64_t heap_left_in_place_count(const struct heap *heap)
{
    return heap->left_in_place_count;
}

bool heap_reopen_draining(struct heap *heap)
{
    for (unsigned i = 0; i < REOPENED_PAGES_MAX && heap->draining_bytes > 0; i++)
        set_draining(heap, LIST_FIRST(&heap->draining), false);
    return heap->draining_bytes > 0;
}
