#include "node/types/containers/ordered.h"

enum {
    RUN_ITEMS_MAX = 128
};

struct ordered_place ordered_skip(const struct ordered *ordered, size_t count)
{
    size_t run = 0;
    for (; run < ordered->runs.count && count >= ordered_run(ordered, run)->count; run++)
        count -= ordered_run(ordered, run)->count;
    return (struct ordered_place){run, run < ordered->runs.count ? count : 0};
}

static void add_run(struct ordered *ordered, struct heap *heap, size_t position, struct deque run)
{
    ordered->runs.item_size = sizeof run;
    *(struct deque *)deque_insert(&ordered->runs, heap, position) = run;
}

void *ordered_insert(struct ordered *ordered, struct heap *heap, struct ordered_place place,
                     size_t item_size)
{
    if (place.index == 0 && place.run > 0 &&
        ordered_run(ordered, place.run - 1)->count < RUN_ITEMS_MAX) {
        place.index = ordered_run(ordered, --place.run)->count;
    } else if (place.run == ordered->runs.count) {
        add_run(ordered, heap, place.run, (struct deque){.item_size = (uint32_t)item_size});
    } else if (ordered_run(ordered, place.run)->count == RUN_ITEMS_MAX) {
        size_t half = RUN_ITEMS_MAX / 2;
        add_run(ordered, heap, place.run + 1,
                deque_cut(ordered_run(ordered, place.run), heap, half, half));
        if (place.index > half)
            place = (struct ordered_place){place.run + 1, place.index - half};
    }
    ordered->count++;
    return deque_insert(ordered_run(ordered, place.run), heap, place.index);
}

static bool join_if_small(struct ordered *ordered, struct heap *heap, size_t position)
{
    struct deque *first = ordered_run(ordered, position);
    struct deque *second = ordered_run(ordered, position + 1);
    if (first->count + second->count > RUN_ITEMS_MAX / 2)
        return false;
    for (size_t i = 0; i < second->count; i++)
        memcpy(deque_insert(first, heap, first->count), deque_at(second, i), first->item_size);
    deque_remove(second, heap, 0, second->count);
    deque_remove(&ordered->runs, heap, position + 1, 1);
    return true;
}

void ordered_remove(struct ordered *ordered, struct heap *heap, struct ordered_place place)
{
    struct deque *run = ordered_run(ordered, place.run);
    deque_remove(run, heap, place.index, 1);
    ordered->count--;
    if (run->count == 0) {
        deque_remove(&ordered->runs, heap, place.run, 1);
        return;
    }
    if (place.run + 1 < ordered->runs.count && join_if_small(ordered, heap, place.run))
        return;
    if (place.run > 0)
        join_if_small(ordered, heap, place.run - 1);
}

bool ordered_release(struct ordered *ordered, struct heap *heap, deque_release_fn *release,
                     size_t *steps)
{
    for (; ordered->runs.count > 0; ordered->runs.count--) {
        if (*steps == 0 || !deque_release(deque_last(&ordered->runs), heap, release, steps))
            return false;
        *steps -= *steps > 0;
    }
    return deque_release(&ordered->runs, heap, NULL, steps);
}

static size_t weigh_run(const void *run, size_t samples)
{
    (void)samples;
    return deque_memory_bytes(run);
}

size_t ordered_memory_bytes(const struct ordered *ordered, size_t samples)
{
    return deque_weigh(&ordered->runs, weigh_run, samples);
}
