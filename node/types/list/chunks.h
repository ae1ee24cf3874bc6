/* The large form of a list: a deque of chunks, each a run of elements with room at its ends.
 *
 * An index is found by counting from the head, the tail or the place last used, whichever is
 * nearest, so both ends and neighbouring edits take constant time. */
#pragma once

#include "node/store/keyspace/store.h"
#include "node/types/containers/deque.h"
#include "node/types/containers/element.h"

struct chunk {
    char *bytes;
    uint32_t start;
    uint32_t size;
    uint32_t capacity;
    uint32_t count; /* never zero */
};

struct chunk_place {
    size_t chunk;
    size_t rank; /* the list's index of the chunk's first element */
    struct element_place within;
};

/* It has at least one chunk. */
struct chunks {
    struct deque deque;
    size_t length;
    struct chunk_place finger;
};

static inline struct element_run chunks_run(const struct chunks *chunks, size_t index)
{
    const struct chunk *chunk = deque_at(&chunks->deque, index);
    return (struct element_run){chunk->bytes + chunk->start, chunk->size, chunk->count};
}

/* Both copy the run, which must not be empty, into a chunk of its own. */
struct chunks *chunks_create(struct heap *heap, struct element_run run);
void chunks_append(struct chunks *chunks, struct heap *heap, struct element_run run);
struct chunks *chunks_duplicate(struct heap *heap, const struct chunks *chunks);
bool chunks_release(struct heap *heap, struct chunks *chunks, size_t *steps);
/* As value_ops.compact, but for the struct itself. */
bool chunks_compact(struct heap *heap, struct chunks *chunks, uint64_t *next, size_t *steps);
/* As value_ops.prefetch, for both ends. */
void chunks_prefetch(const struct chunks *chunks, unsigned round);
size_t chunks_memory_bytes(const struct chunks *chunks, size_t samples);

/* For an index from 0 to the length. */
struct chunk_place chunks_locate(struct chunks *chunks, size_t index);
/* Returns room for a new element of this size. */
char *chunks_insert(struct chunks *chunks, struct heap *heap, size_t index, size_t size);
/* At least one element must stay. */
void chunks_remove(struct chunks *chunks, struct store *store, size_t index, size_t count);
