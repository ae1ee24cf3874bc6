/* Freeing, moving and weighing consumer groups, in slices. */
#include "node/types/stream/storage/edit.h"

#include <sys/param.h>

enum {
    /* A consumer with more pending entries is not moved, since each of them points to it. */
    MOVED_PENDING_MAX = 1024
};

bool stream_release_consumer(struct heap *heap, void *item, size_t *steps)
{
    struct stream_consumer *consumer = *(struct stream_consumer **)item;
    if (!ordered_release(&consumer->pending, heap, NULL, steps))
        return false;
    heap_free(heap, consumer, stream_named_size(sizeof *consumer, consumer->name));
    return true;
}

static bool release_group(struct heap *heap, void *item, size_t *steps)
{
    struct stream_group *group = *(struct stream_group **)item;
    if (!ordered_release(&group->pending, heap, NULL, steps) ||
        !ordered_release(&group->by_age, heap, NULL, steps) ||
        !ordered_release(&group->consumers, heap, stream_release_consumer, steps))
        return false;
    heap_free(heap, group, stream_named_size(sizeof *group, group->name));
    return true;
}

bool stream_groups_release(struct stream *stream, struct heap *heap, size_t *steps)
{
    return deque_release(&stream->groups, heap, release_group, steps);
}

static void *relocate_named(struct heap *heap, struct slice *named, size_t struct_size)
{
    named = heap_relocate(heap, named, stream_named_size(struct_size, *named));
    named->data = (const char *)named + struct_size;
    return named;
}

static void relocate_consumer(struct stream_group *group, struct heap *heap,
                              struct stream_consumer **item, size_t *steps)
{
    struct stream_consumer *consumer = *item;
    *steps -= *steps > 0;
    if (consumer->pending.count > MOVED_PENDING_MAX ||
        !heap_should_relocate(consumer, stream_named_size(sizeof *consumer, consumer->name)))
        return;
    consumer = *item = relocate_named(heap, &consumer->name, sizeof *consumer);
    struct ordered_place own = {0};
    for (const struct stream_id *id; (id = ordered_next(&consumer->pending, &own)) != NULL;)
        ((struct stream_pending *)stream_find_pending(group, *id))->consumer = consumer;
    *steps -= MIN(*steps, consumer->pending.count);
}

/* *part counts the group's own lists, and then its consumers. */
static bool compact_group(struct stream_group *group, struct heap *heap, uint64_t *part,
                          uint64_t *run, size_t *steps)
{
    deque_relocate(heap, &group->consumers.runs);
    struct ordered *lists[] = {&group->pending, &group->by_age};
    for (; *part < COUNT_OF(lists); ++*part, *run = 0) {
        if (!deque_compact(&lists[*part]->runs, heap, deque_relocate, run, steps))
            return false;
    }
    struct ordered_place place = ordered_skip(&group->consumers, *part - COUNT_OF(lists));
    for (; ordered_at(&group->consumers, place) != NULL; ++*part, *run = 0) {
        deque_relocate(heap, ordered_run(&group->consumers, place.run));
        struct stream_consumer **item = ordered_next(&group->consumers, &place);
        if (*steps == 0 || !deque_compact(&(*item)->pending.runs, heap, deque_relocate, run, steps))
            return false;
        relocate_consumer(group, heap, item, steps);
    }
    return true;
}

bool stream_groups_compact(struct stream *stream, struct heap *heap, uint64_t next[3],
                           size_t *steps)
{
    deque_relocate(heap, &stream->groups);
    for (; next[0] < stream->groups.count; next[0]++, next[1] = next[2] = 0) {
        struct stream_group **item = deque_at(&stream->groups, next[0]);
        *item = relocate_named(heap, &(*item)->name, sizeof **item);
        if (*steps == 0 || !compact_group(*item, heap, &next[1], &next[2], steps))
            return false;
        *steps -= *steps > 0;
    }
    return true;
}

static size_t weigh_consumer(const void *item, size_t samples)
{
    const struct stream_consumer *consumer = *(struct stream_consumer *const *)item;
    return heap_rounded_size(stream_named_size(sizeof *consumer, consumer->name)) +
           ordered_memory_bytes(&consumer->pending, samples);
}

static size_t weigh_consumers(const void *run, size_t samples)
{
    return deque_weigh(run, weigh_consumer, samples);
}

static size_t weigh_group(const void *item, size_t samples)
{
    const struct stream_group *group = *(struct stream_group *const *)item;
    return heap_rounded_size(stream_named_size(sizeof *group, group->name)) +
           ordered_memory_bytes(&group->pending, samples) +
           ordered_memory_bytes(&group->by_age, samples) +
           deque_weigh(&group->consumers.runs, weigh_consumers, samples);
}

size_t stream_groups_memory_bytes(const struct stream *stream, size_t samples)
{
    return deque_weigh(&stream->groups, weigh_group, samples);
}
