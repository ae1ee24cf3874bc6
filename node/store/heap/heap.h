/* Memory for stored data. Blocks carry no header and come in finely graded sizes, so the caller
 * states a block's size again when it frees it. A block is aligned to the largest power of two,
 * up to 16, that divides its size; small blocks whose size is a multiple of 64, to a cache line. */
#pragma once

#include "node/store/heap/prefetch.h"
#include "proto/slice.h"

struct heap;

enum {
    HEAP_PAGED_BYTES_MAX = 256 << 10
};

struct heap *heap_create(void);
/* Every block must have been freed. */
void heap_destroy(struct heap *heap);

/* Is told before the heap takes so many more bytes for a page or a large block. It may free blocks.
 */
typedef void heap_growth_fn(void *context, size_t bytes);
/* NULL for none. */
void heap_before_growth(struct heap *heap, heap_growth_fn *notify, void *context);

void *heap_allocate(struct heap *heap, size_t size);
/* Takes NULL with size 0. */
void heap_free(struct heap *heap, void *block, size_t size);
/* Takes a writable mapping from elsewhere, and gives it back to the system in pieces. */
void heap_unmap(struct heap *heap, void *mapping, size_t bytes);
/* Both sizes must be above HEAP_PAGED_BYTES_MAX. Keeps as many bytes as fit, without copying them
 * if they are several megabytes. */
void *heap_resize(struct heap *heap, void *block, size_t old_size, size_t new_size);
/* What a block of this size really takes. Sizes that round alike may stand for each other. */
size_t heap_rounded_size(size_t size);

/* The rounded sizes of all blocks. */
size_t heap_used_bytes(const struct heap *heap);
/* That, with the gaps in their pages. */
size_t heap_active_bytes(const struct heap *heap);
/* That, with the empty pages and freed blocks not yet given back, and the heap's own records. */
size_t heap_held_bytes(const struct heap *heap);

/* Gives up to 2 MB of free memory back to the system. True if more are left. */
bool heap_trim(struct heap *heap);

/* Compaction: choose pages to drain, have the owners relocate their blocks, reopen what is left. */

/* What draining could free now. */
size_t heap_compactable_bytes(const struct heap *heap);
/* Closes a few sparse pages to new blocks. True until all are chosen. */
bool heap_choose_draining(struct heap *heap);
size_t heap_draining_bytes(const struct heap *heap);
/* True if more are left. */
bool heap_reopen_draining(struct heap *heap);

/* Whether the block lies in a draining page. Does not read the block. Takes NULL. */
bool heap_should_relocate(const void *block, size_t size);
/* Moves the block if it should. Returns where it is now. */
void *heap_relocate(struct heap *heap, void *block, size_t size);
uint64_t heap_relocated_count(const struct heap *heap);
uint64_t heap_relocated_bytes(const struct heap *heap);
uint64_t heap_left_in_place_count(const struct heap *heap);
