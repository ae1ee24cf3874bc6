/* References: 40 bits that stand for a block's address. That of a paged block is its chunk's number
 * and its place in the chunk, so no address space has to be reserved. That of a large block is its
 * place in a list of them. */
#pragma once

#include "node/store/heap/pages.h"

enum {
    REF_BITS = 40,
    REF_STEP_SHIFT = 1, /* blocks start at even addresses */
    REF_CHUNK_SHIFT = CHUNK_SHIFT - REF_STEP_SHIFT,
    REF_LARGE_BITS = 32,
    REF_FIRST_CHUNK = 1 << (REF_LARGE_BITS - REF_CHUNK_SHIFT),
    REF_CHUNKS_MAX = (1 << (REF_BITS - REF_CHUNK_SHIFT)) - REF_FIRST_CHUNK,
};

union large_slot {
    void *block;
    size_t next_free; /* plus one */
};

/* A heap starts with this. */
struct heap_refs {
    struct chunk **chunks;
    union large_slot *large;
};

struct heap;

static inline void *heap_block_of(const struct heap *heap, uint64_t ref)
{
    const struct heap_refs *refs = (const struct heap_refs *)heap;
    if (__builtin_expect(ref >> REF_LARGE_BITS == 0, 0))
        return refs->large[ref].block;
    return (char *)refs->chunks[(ref >> REF_CHUNK_SHIFT) - REF_FIRST_CHUNK] +
           (ref << REF_STEP_SHIFT) % CHUNK_BYTES;
}

/* Good until the block is freed, resized or relocated. */
uint64_t heap_ref_of(const void *block, size_t size);
