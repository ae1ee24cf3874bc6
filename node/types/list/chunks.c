#include "node/types/list/chunks.h"

#include "node/store/heap/prefetch.h"
#include "node/types/containers/indirect.h"

#include <sys/param.h>

enum {
    CHUNK_BYTES = ELEMENT_RUN_BYTES_MAX, /* a larger element has a chunk to itself */
    /* The longer the list, the more room an end takes at once. */
    ROOM_BYTES_PER_CHUNK = 512,
    IMMEDIATE_FREES_MAX = 64,
};

static inline struct chunk *chunk_at(const struct chunks *chunks, size_t index)
{
    return deque_at(&chunks->deque, index);
}

static struct chunk chunk_of(struct heap *heap, struct element_run run)
{
    size_t capacity = heap_rounded_size(run.size);
    return (struct chunk){.bytes = memcpy(heap_allocate(heap, capacity), run.start, run.size),
                          .size = (uint32_t)run.size,
                          .capacity = (uint32_t)capacity,
                          .count = (uint32_t)run.count};
}

static bool release_chunk(struct heap *heap, void *item, size_t *steps)
{
    struct chunk *chunk = item;
    heap_free(heap, chunk->bytes, chunk->capacity);
    /* Memory goes back to the system by the page. */
    *steps -= MIN(*steps, chunk->capacity / CHUNK_BYTES);
    return true;
}

static struct chunks *chunks_around(struct heap *heap, struct deque deque, size_t length)
{
    struct chunks *chunks = heap_allocate(heap, sizeof *chunks);
    *chunks = (struct chunks){.deque = deque, .length = length};
    return chunks;
}

void chunks_append(struct chunks *chunks, struct heap *heap, struct element_run run)
{
    *(struct chunk *)deque_insert(&chunks->deque, heap, chunks->deque.count) = chunk_of(heap, run);
    chunks->length += run.count;
}

struct chunks *chunks_create(struct heap *heap, struct element_run run)
{
    struct chunks *chunks = chunks_around(heap, DEQUE_OF(struct chunk), 0);
    chunks_append(chunks, heap, run);
    return chunks;
}

struct chunks *chunks_duplicate(struct heap *heap, const struct chunks *chunks)
{
    struct chunks *copy = chunks_around(
        heap, deque_copy(&chunks->deque, heap, 0, chunks->deque.count), chunks->length);
    for (size_t i = 0; i < copy->deque.count; i++)
        *chunk_at(copy, i) = chunk_of(heap, chunks_run(chunks, i));
    return copy;
}

bool chunks_release(struct heap *heap, struct chunks *chunks, size_t *steps)
{
    if (!deque_release(&chunks->deque, heap, release_chunk, steps))
        return false;
    heap_free(heap, chunks, sizeof *chunks);
    return true;
}

static void relocate_chunk(struct heap *heap, void *item)
{
    struct chunk *chunk = item;
    chunk->bytes = heap_relocate(heap, chunk->bytes, chunk->capacity);
}

bool chunks_compact(struct heap *heap, struct chunks *chunks, uint64_t *next, size_t *steps)
{
    return deque_compact(&chunks->deque, heap, relocate_chunk, next, steps);
}

void chunks_prefetch(const struct chunks *chunks, unsigned round)
{
    const struct chunk *head = chunk_at(chunks, 0);
    const struct chunk *tail = deque_last(&chunks->deque);
    prefetch_line(round == 0 ? (const char *)head : head->bytes + head->start);
    prefetch_line(round == 0 ? (const char *)tail : tail->bytes + tail->start + tail->size);
}

static size_t weigh_chunk(const void *chunk, size_t samples)
{
    (void)samples;
    return ((const struct chunk *)chunk)->capacity;
}

size_t chunks_memory_bytes(const struct chunks *chunks, size_t samples)
{
    return heap_rounded_size(sizeof *chunks) + deque_weigh(&chunks->deque, weigh_chunk, samples);
}

static inline struct chunk_place start_of_last(const struct chunks *chunks)
{
    size_t last = chunks->deque.count - 1;
    return (struct chunk_place){.chunk = last,
                                .rank = chunks->length - chunk_at(chunks, last)->count};
}

struct chunk_place chunks_locate(struct chunks *chunks, size_t index)
{
    struct chunk_place at = chunks->finger;
    size_t finger_index = at.rank + at.within.index;
    if (2 * index <= finger_index)
        at = (struct chunk_place){0};
    else if (2 * index > finger_index + chunks->length)
        at = start_of_last(chunks);
    for (; index < at.rank; at.within = (struct element_place){0})
        at.rank -= chunk_at(chunks, --at.chunk)->count;
    for (; index - at.rank >= chunk_at(chunks, at.chunk)->count && index < chunks->length;
         at.within = (struct element_place){0})
        at.rank += chunk_at(chunks, at.chunk++)->count;
    if (index == chunks->length && at.chunk + 1 < chunks->deque.count)
        at = start_of_last(chunks);
    at.within.offset = element_seek(chunks_run(chunks, at.chunk), at.within, index - at.rank);
    at.within.index = index - at.rank;
    return chunks->finger = at;
}

/* Gives back the room of a chunk that is not expected to grow. */
static void fit(struct chunks *chunks, struct heap *heap, size_t index)
{
    struct chunk *chunk = chunk_at(chunks, index);
    if (heap_rounded_size(chunk->size) == chunk->capacity)
        return;
    struct chunk fitted = chunk_of(heap, chunks_run(chunks, index));
    heap_free(heap, chunk->bytes, chunk->capacity);
    *chunk = fitted;
}

/* Moves the chunk to a block with a gap of size at offset, and room where it is likely to grow. */
static __attribute__((noinline)) void regrow(struct chunks *chunks, struct heap *heap, size_t index,
                                             size_t offset, size_t size)
{
    struct chunk *chunk = chunk_at(chunks, index);
    bool is_head = index == 0;
    bool is_tail = index + 1 == chunks->deque.count;
    size_t needed = chunk->size + size;
    size_t wanted = needed + needed / 16;
    if (is_head || is_tail)
        wanted += (size_t)(chunks->deque.count - 1) * ROOM_BYTES_PER_CHUNK;
    size_t capacity = heap_rounded_size(MAX(needed, MIN(wanted, (size_t)CHUNK_BYTES)));
    size_t room = capacity - needed;
    size_t start = is_head == is_tail ? room / 2 : is_head ? room : 0;
    if (is_head && is_tail && (offset == 0 || offset == chunk->size))
        start = offset == 0 ? room - room / 4 : room / 4;
    char *bytes = heap_allocate(heap, capacity);
    if (chunk->size > 0) {
        const char *old = chunk->bytes + chunk->start;
        memcpy(bytes + start, old, offset);
        memcpy(bytes + start + offset + size, old + offset, chunk->size - offset);
    }
    heap_free(heap, chunk->bytes, chunk->capacity);
    chunk->bytes = bytes;
    chunk->start = (uint32_t)start;
    chunk->capacity = (uint32_t)capacity;
}

static inline char *open_gap(struct chunks *chunks, struct heap *heap, size_t index, size_t offset,
                             size_t size)
{
    struct chunk *chunk = chunk_at(chunks, index);
    size_t after = chunk->size - offset;
    bool front_fits = chunk->start >= size && (after > 0 || offset == 0);
    bool back_fits = chunk->capacity - chunk->start - chunk->size >= size && offset > 0;
    if (front_fits && (offset <= after || !back_fits)) {
        chunk->start -= (uint32_t)size;
        if (offset > 0)
            memmove(chunk->bytes + chunk->start, chunk->bytes + chunk->start + size, offset);
    } else if (!back_fits) {
        regrow(chunks, heap, index, offset, size);
    } else if (after > 0) {
        char *gap = chunk->bytes + chunk->start + offset;
        memmove(gap + size, gap, after);
    }
    chunk->size += (uint32_t)size;
    return chunk->bytes + chunk->start + offset;
}

static void split(struct chunks *chunks, struct heap *heap, struct chunk_place at, size_t kept)
{
    struct element_run run = chunks_run(chunks, at.chunk);
    size_t offset = element_seek(run, at.within, kept);
    *(struct chunk *)deque_insert(&chunks->deque, heap, at.chunk + 1) = chunk_of(
        heap, (struct element_run){run.start + offset, run.size - offset, run.count - kept});
    chunk_at(chunks, at.chunk)->size = (uint32_t)offset;
    chunk_at(chunks, at.chunk)->count = (uint32_t)kept;
    fit(chunks, heap, at.chunk);
    chunks->finger = (struct chunk_place){.chunk = at.chunk, .rank = at.rank};
}

static inline bool has_room(const struct chunks *chunks, size_t index, size_t size)
{
    return chunk_at(chunks, index)->size + size <= CHUNK_BYTES;
}

/* The same place in the list, in a chunk that can take size more bytes. */
static __attribute__((noinline)) struct chunk_place
find_room(struct chunks *chunks, struct heap *heap, struct chunk_place at, size_t size)
{
    size_t index = at.rank + at.within.index;
    while (at.within.index > 0 && index < chunks->length) {
        size_t half = chunk_at(chunks, at.chunk)->count / 2;
        split(chunks, heap, at, size <= CHUNK_BYTES / 4 ? half : at.within.index);
        at = chunks_locate(chunks, index);
        if (has_room(chunks, at.chunk, size))
            return at;
    }
    if (at.within.index == 0 && at.chunk > 0 && has_room(chunks, at.chunk - 1, size)) {
        const struct chunk *previous = chunk_at(chunks, at.chunk - 1);
        return (struct chunk_place){
            at.chunk - 1, at.rank - previous->count, {previous->count, previous->size}};
    }
    fit(chunks, heap, at.chunk);
    at = (struct chunk_place){.chunk = at.chunk + (at.within.index > 0), .rank = index};
    *(struct chunk *)deque_insert(&chunks->deque, heap, at.chunk) = (struct chunk){0};
    return at;
}

char *chunks_insert(struct chunks *chunks, struct heap *heap, size_t index, size_t size)
{
    struct chunk_place at = chunks_locate(chunks, index);
    if (!has_room(chunks, at.chunk, size))
        at = chunks->finger = find_room(chunks, heap, at, size);
    chunk_at(chunks, at.chunk)->count++;
    chunks->length++;
    return open_gap(chunks, heap, at.chunk, at.within.offset, size);
}

static inline void remove_within(struct chunks *chunks, size_t index, struct element_place from,
                                 size_t count)
{
    struct chunk *chunk = chunk_at(chunks, index);
    char *start = chunk->bytes + chunk->start;
    size_t end = element_seek(chunks_run(chunks, index), from, from.index + count);
    size_t size = end - from.offset;
    if (from.offset < chunk->size - end) {
        if (from.offset > 0)
            memmove(start + size, start, from.offset);
        chunk->start += (uint32_t)size;
    } else if (end < chunk->size) {
        memmove(start + from.offset, start + end, chunk->size - end);
    }
    chunk->size -= (uint32_t)size;
    chunk->count -= (uint32_t)count;
}

static void drop(struct chunks *chunks, struct store *store, size_t first, size_t count)
{
    if (count > IMMEDIATE_FREES_MAX) {
        struct deque cut = deque_cut(&chunks->deque, store->heap, first, count);
        indirect_reclaim(store, TYPE_LIST, chunks_around(store->heap, cut, 0));
        return;
    }
    for (size_t i = first; i < first + count; i++)
        heap_free(store->heap, chunk_at(chunks, i)->bytes, chunk_at(chunks, i)->capacity);
    deque_remove(&chunks->deque, store->heap, first, count);
}

static bool join_if_small(struct chunks *chunks, struct store *store, size_t first)
{
    size_t first_size = chunk_at(chunks, first)->size;
    struct element_run second = chunks_run(chunks, first + 1);
    if (first_size + second.size > CHUNK_BYTES / 2)
        return false;
    memcpy(open_gap(chunks, store->heap, first, first_size, second.size), second.start,
           second.size);
    chunk_at(chunks, first)->count += (uint32_t)second.count;
    drop(chunks, store, first + 1, 1);
    return true;
}

/* Keeps removals in the middle from leaving many small or half-empty chunks. */
static void tidy_at_finger(struct chunks *chunks, struct store *store)
{
    struct chunk_place *at = &chunks->finger;
    if (at->chunk + 1 < chunks->deque.count)
        join_if_small(chunks, store, at->chunk);
    if (at->chunk > 0) {
        struct element_run previous = chunks_run(chunks, at->chunk - 1);
        if (join_if_small(chunks, store, at->chunk - 1))
            *at = (struct chunk_place){
                at->chunk - 1,
                at->rank - previous.count,
                {at->within.index + previous.count, at->within.offset + previous.size}};
    }
    const struct chunk *chunk = chunk_at(chunks, at->chunk);
    if (chunk->size < chunk->capacity / 4 * 3)
        fit(chunks, store->heap, at->chunk);
}

/* In a short list, what its ends have left behind would be most of its memory. */
static inline void fit_drained(struct chunks *chunks, struct heap *heap)
{
    for (size_t i = 0; i < chunks->deque.count; i++) {
        const struct chunk *chunk = chunk_at(chunks, i);
        if (chunk->capacity - chunk->size > chunk->size / 2 + ROOM_BYTES_PER_CHUNK + 64)
            fit(chunks, heap, i);
    }
}

void chunks_remove(struct chunks *chunks, struct store *store, size_t index, size_t count)
{
    struct chunk_place at = chunks_locate(chunks, index);
    chunks->length -= count;
    size_t first_whole = at.chunk;
    size_t in_first = chunk_at(chunks, at.chunk)->count - at.within.index;
    if (at.within.index > 0 || count < in_first) {
        in_first = MIN(in_first, count);
        remove_within(chunks, first_whole++, at.within, in_first);
        count -= in_first;
    }
    size_t end_whole = first_whole;
    while (count > 0 && count >= chunk_at(chunks, end_whole)->count)
        count -= chunk_at(chunks, end_whole++)->count;
    if (count > 0)
        remove_within(chunks, end_whole, (struct element_place){0}, count);
    if (end_whole > first_whole)
        drop(chunks, store, first_whole, end_whole - first_whole);
    if (at.chunk == chunks->deque.count)
        chunks->finger = start_of_last(chunks);
    else if (index > 0 && index < chunks->length)
        tidy_at_finger(chunks, store);
    if (chunks->deque.count <= 2)
        fit_drained(chunks, store->heap);
}
