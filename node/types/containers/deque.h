/* A ring of items of one size: cheap to change near either end, and indexed in constant time. */
#pragma once

#include "node/store/heap/heap.h"

/* May be moved by assignment. It holds no memory while it is empty. */
struct deque {
    char *items;
    uint32_t first;
    uint32_t count;
    uint32_t capacity; /* zero or a power of two */
    uint32_t item_size;
};

#define DEQUE_OF(type) ((struct deque){.item_size = sizeof(type)})

/* Valid until the deque changes. */
static inline void *deque_at(const struct deque *deque, size_t index)
{
    return deque->items + ((deque->first + index) & (deque->capacity - 1)) * deque->item_size;
}

static inline void *deque_last(const struct deque *deque)
{
    return deque_at(deque, deque->count - 1);
}

typedef bool deque_before_fn(const void *item, const void *wanted);

/* In a sorted deque, the index of the first item that is not before the wanted one. */
static inline size_t deque_search(const struct deque *deque, deque_before_fn *is_before,
                                  const void *wanted)
{
    if (deque->count == 0 || !is_before(deque_at(deque, 0), wanted))
        return 0;
    if (is_before(deque_last(deque), wanted))
        return deque->count;
    size_t low = 1;
    for (size_t high = deque->count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (is_before(deque_at(deque, middle), wanted))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the new item, for the caller to fill in. */
void *deque_insert(struct deque *deque, struct heap *heap, size_t index);
void deque_remove(struct deque *deque, struct heap *heap, size_t index, size_t count);
/* A deque of its own with the bytes of these items. */
struct deque deque_copy(const struct deque *deque, struct heap *heap, size_t index, size_t count);
/* Removes these items and returns them. */
struct deque deque_cut(struct deque *deque, struct heap *heap, size_t index, size_t count);
size_t deque_memory_bytes(const struct deque *deque);

/* Frees what an item points to, takes that off *steps, and returns true once all of it is gone. */
typedef bool deque_release_fn(struct heap *heap, void *item, size_t *steps);
/* Takes the deque apart in slices. True once it is empty. release may be NULL. */
bool deque_release(struct deque *deque, struct heap *heap, deque_release_fn *release,
                   size_t *steps);

/* Passes the ring of a deque through heap_relocate. */
void deque_relocate(struct heap *heap, void *deque);
/* That, and what the items from *next on point to, one for each of *steps. True at the end. */
bool deque_compact(struct deque *deque, struct heap *heap,
                   void (*relocate)(struct heap *heap, void *item), uint64_t *next, size_t *steps);

/* The ring, and what weigh says its items point to, judged by so many of them (0: all). */
size_t deque_weigh(const struct deque *deque, size_t (*weigh)(const void *item, size_t samples),
                   size_t samples);
