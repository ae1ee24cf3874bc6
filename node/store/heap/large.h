/* Blocks that are too large for a page. Giving memory back takes time by its size, so a freed block
 * waits here, and goes in pieces. */
#pragma once

#include "node/store/heap/refs.h"
#include "proto/buffer.h"

/* All zeroes to start. */
struct large_blocks {
    struct buffer slots;    /* union large_slot, by reference */
    size_t first_free_slot; /* plus one */
    struct large_header *freed;
    size_t used_bytes;
    size_t freed_bytes; /* not yet given back */
    size_t mapped_count;
};

void *large_allocate(struct large_blocks *large, size_t size);
/* Keeps as many bytes as fit. A block of several megabytes is not copied. */
void *large_resize(struct large_blocks *large, void *block, size_t size);
void large_free(struct large_blocks *large, void *block);
/* Takes a writable mapping from elsewhere as if it were a freed block. */
void large_unmap(struct large_blocks *large, void *mapping, size_t bytes);
uint64_t large_ref_of(const void *block);

/* Gives back a piece of what was freed, which there must be. */
void large_trim(struct large_blocks *large);
/* Call before taking so much other memory, so that freed blocks never pile up. */
void large_make_way(struct large_blocks *large, size_t bytes);
void large_free_all(struct large_blocks *large);
