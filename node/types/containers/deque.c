#include "node/types/containers/deque.h"

#include <sys/param.h>

enum {
    /* A ring this small is kept until it is empty. */
    SHRINK_CAPACITY_MIN = 64
};

static size_t slot_of(const struct deque *deque, size_t index)
{
    return (deque->first + index) & (deque->capacity - 1);
}

static size_t ring_bytes(const struct deque *deque)
{
    return (size_t)deque->capacity * deque->item_size;
}

/* The first items first, so within one deque it can move items down. */
static void copy_forward(struct deque *target, size_t to, const struct deque *source, size_t from,
                         size_t count)
{
    while (count > 0) {
        size_t run = MIN(target->capacity - slot_of(target, to), count);
        run = MIN(source->capacity - slot_of(source, from), run);
        memmove(deque_at(target, to), deque_at(source, from), run * source->item_size);
        to += run;
        from += run;
        count -= run;
    }
}

static void move_up(struct deque *deque, size_t to, size_t from, size_t count)
{
    while (count > 0) {
        size_t run = MIN(slot_of(deque, to + count - 1) + 1, count);
        run = MIN(slot_of(deque, from + count - 1) + 1, run);
        count -= run;
        memmove(deque_at(deque, to + count), deque_at(deque, from + count), run * deque->item_size);
    }
}

static struct deque copy_with_room(const struct deque *deque, struct heap *heap, size_t index,
                                   size_t count, size_t room)
{
    struct deque copy = {.count = (uint32_t)count, .item_size = deque->item_size};
    if (room == 0)
        return copy;
    for (copy.capacity = 1; copy.capacity < room;)
        copy.capacity *= 2;
    copy.items = heap_allocate(heap, ring_bytes(&copy));
    copy_forward(&copy, 0, deque, index, count);
    return copy;
}

static void resize(struct deque *deque, struct heap *heap, size_t room)
{
    struct deque resized = copy_with_room(deque, heap, 0, deque->count, room);
    heap_free(heap, deque->items, ring_bytes(deque));
    *deque = resized;
}

void *deque_insert(struct deque *deque, struct heap *heap, size_t index)
{
    if (deque->count == deque->capacity)
        resize(deque, heap, deque->count + 1);
    if (index < deque->count - index) {
        deque->first--;
        copy_forward(deque, 0, deque, 1, index);
    } else {
        move_up(deque, index + 1, index, deque->count - index);
    }
    deque->count++;
    return deque_at(deque, index);
}

void deque_remove(struct deque *deque, struct heap *heap, size_t index, size_t count)
{
    size_t after = deque->count - index - count;
    if (index < after) {
        move_up(deque, count, 0, index);
        deque->first += (uint32_t)count;
    } else {
        copy_forward(deque, index, deque, index + count, after);
    }
    deque->count -= (uint32_t)count;
    if (deque->count == 0 ||
        (deque->capacity >= SHRINK_CAPACITY_MIN && deque->count <= deque->capacity / 8))
        resize(deque, heap, (size_t)deque->count * 2);
}

struct deque deque_copy(const struct deque *deque, struct heap *heap, size_t index, size_t count)
{
    return copy_with_room(deque, heap, index, count, count);
}

struct deque deque_cut(struct deque *deque, struct heap *heap, size_t index, size_t count)
{
    struct deque cut = deque_copy(deque, heap, index, count);
    deque_remove(deque, heap, index, count);
    return cut;
}

size_t deque_memory_bytes(const struct deque *deque)
{
    return deque->capacity > 0 ? heap_rounded_size(ring_bytes(deque)) : 0;
}

bool deque_release(struct deque *deque, struct heap *heap, deque_release_fn *release, size_t *steps)
{
    for (; release != NULL && deque->count > 0; deque->count--) {
        if (*steps == 0 || !release(heap, deque_last(deque), steps))
            return false;
        *steps -= *steps > 0;
    }
    deque->count = 0;
    resize(deque, heap, 0);
    return true;
}

void deque_relocate(struct heap *heap, void *deque)
{
    struct deque *ring = deque;
    ring->items = heap_relocate(heap, ring->items, ring_bytes(ring));
}

bool deque_compact(struct deque *deque, struct heap *heap,
                   void (*relocate)(struct heap *heap, void *item), uint64_t *next, size_t *steps)
{
    deque_relocate(heap, deque);
    for (; *next<deque->count && * steps> 0; ++*next, --*steps)
        relocate(heap, deque_at(deque, *next));
    return *next >= deque->count;
}

size_t deque_weigh(const struct deque *deque, size_t (*weigh)(const void *item, size_t samples),
                   size_t samples)
{
    size_t taken = samples == 0 || samples > deque->count ? deque->count : samples;
    size_t bytes = 0;
    for (size_t i = 0; i < taken; i++)
        bytes += weigh(deque_at(deque, (2 * i + 1) * deque->count / (2 * taken)), samples);
    return deque_memory_bytes(deque) +
           (taken < deque->count ? bytes / taken * deque->count : bytes);
}
