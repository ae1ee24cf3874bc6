/* Items of one size, which the caller keeps in order: a deque of short deques. A change anywhere
 * moves few items, and one at either end moves none. */
#pragma once

#include "node/types/containers/deque.h"

/* All zeroes is empty. May be moved by assignment. */
struct ordered {
    struct deque runs; /* of deques, none of them empty */
    size_t count;
};

/* All zeroes is the start. Places and items are valid until the next change. */
struct ordered_place {
    size_t run;
    size_t index;
};

static inline struct deque *ordered_run(const struct ordered *ordered, size_t run)
{
    return deque_at(&ordered->runs, run);
}

/* NULL at the end. */
static inline void *ordered_at(const struct ordered *ordered, struct ordered_place place)
{
    return place.run < ordered->runs.count ? deque_at(ordered_run(ordered, place.run), place.index)
                                           : NULL;
}

/* Returns the item at the place and moves past it. NULL at the end. */
static inline void *ordered_next(const struct ordered *ordered, struct ordered_place *place)
{
    void *item = ordered_at(ordered, *place);
    if (item != NULL && ++place->index == ordered_run(ordered, place->run)->count)
        *place = (struct ordered_place){place->run + 1, 0};
    return item;
}

/* It must not be empty. */
static inline void *ordered_last(const struct ordered *ordered)
{
    return deque_last(deque_last(&ordered->runs));
}

struct ordered_probe {
    deque_before_fn *is_before;
    const void *wanted;
};

static inline bool ordered_run_is_before(const void *run, const void *context)
{
    const struct ordered_probe *probe = context;
    return probe->is_before(deque_last(run), probe->wanted);
}

/* The place of the first item that is not before the wanted one. */
static inline __attribute__((always_inline)) struct ordered_place
ordered_search(const struct ordered *ordered, deque_before_fn *is_before, const void *wanted)
{
    if (ordered->count == 0 || is_before(ordered_last(ordered), wanted))
        return (struct ordered_place){ordered->runs.count, 0};
    size_t run = deque_search(&ordered->runs, ordered_run_is_before,
                              &(struct ordered_probe){is_before, wanted});
    return (struct ordered_place){run, deque_search(ordered_run(ordered, run), is_before, wanted)};
}

/* The place with so many items before it, or the end. */
struct ordered_place ordered_skip(const struct ordered *ordered, size_t count);

/* Returns the new item, for the caller to fill in. */
void *ordered_insert(struct ordered *ordered, struct heap *heap, struct ordered_place place,
                     size_t item_size);
void ordered_remove(struct ordered *ordered, struct heap *heap, struct ordered_place place);

/* Takes it apart in slices, like deque_release. */
bool ordered_release(struct ordered *ordered, struct heap *heap, deque_release_fn *release,
                     size_t *steps);
/* Without what the items point to, judged by so many runs (0: all). */
size_t ordered_memory_bytes(const struct ordered *ordered, size_t samples);
