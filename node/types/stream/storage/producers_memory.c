/* Freeing, moving and weighing producers' records, in slices. */
#include "node/types/stream/storage/edit.h"

static bool release_record(struct heap *heap, void *item, size_t *steps)
{
    struct slice name = ((struct stream_record *)item)->name;
    heap_free(heap, (char *)name.data, name.len);
    *steps -= *steps > 0;
    return true;
}

bool stream_release_producer(struct heap *heap, void *item, size_t *steps)
{
    struct stream_producer *producer = *(struct stream_producer **)item;
    if (!deque_release(&producer->records, heap, release_record, steps) ||
        !ordered_release(&producer->by_hash, heap, NULL, steps))
        return false;
    heap_free(heap, producer, stream_named_size(sizeof *producer, producer->name));
    return true;
}

bool stream_producers_release(struct stream *stream, struct heap *heap, size_t *steps)
{
    struct stream_producers *producers = stream->producers;
    if (producers == NULL)
        return true;
    if (!ordered_release(&producers->by_age, heap, NULL, steps) ||
        !ordered_release(&producers->by_name, heap, stream_release_producer, steps))
        return false;
    heap_free(heap, producers, sizeof *producers);
    stream->producers = NULL;
    return true;
}

static void relocate_record(struct heap *heap, void *item)
{
    struct slice *name = &((struct stream_record *)item)->name;
    name->data = heap_relocate(heap, (char *)name->data, name->len);
}

/* A producer itself stays, since two lists point to it. It lives no longer than its records. */
bool stream_producers_compact(struct stream *stream, struct heap *heap, uint64_t *next,
                              size_t *steps)
{
    if (stream->producers == NULL)
        return true;
    stream->producers = heap_relocate(heap, stream->producers, sizeof *stream->producers);
    struct ordered_place place = ordered_skip(&stream->producers->by_name, *next);
    for (struct stream_producer *each;
         (each = stream_next_producer(stream->producers, &place)) != NULL; ++*next) {
        if (*steps == 0)
            return false;
        deque_compact(&each->records, heap, relocate_record, &(uint64_t){0}, &(size_t){SIZE_MAX});
        deque_compact(&each->by_hash.runs, heap, deque_relocate, &(uint64_t){0},
                      &(size_t){SIZE_MAX});
        *steps -= MIN(*steps, each->records.count);
    }
    return true;
}

static size_t weigh_record(const void *record, size_t samples)
{
    (void)samples;
    return heap_rounded_size(((const struct stream_record *)record)->name.len);
}

static size_t weigh_producer(const void *item, size_t samples)
{
    const struct stream_producer *producer = *(struct stream_producer *const *)item;
    return heap_rounded_size(stream_named_size(sizeof *producer, producer->name)) +
           deque_weigh(&producer->records, weigh_record, samples) +
           ordered_memory_bytes(&producer->by_hash, samples);
}

static size_t weigh_producers(const void *run, size_t samples)
{
    return deque_weigh(run, weigh_producer, samples);
}

size_t stream_producers_memory_bytes(const struct stream *stream, size_t samples)
{
    const struct stream_producers *producers = stream->producers;
    if (producers == NULL)
        return 0;
    return heap_rounded_size(sizeof *producers) +
           ordered_memory_bytes(&producers->by_age, samples) +
           deque_weigh(&producers->by_name.runs, weigh_producers, samples);
}
