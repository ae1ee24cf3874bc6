#include "node/types/stream/storage/edit.h"

#include <xxhash.h>

enum {
    FORGETTING_STEPS_MAX = 256,
    /* Records that fall due within so long go together, as in Redis. */
    ALARM_STEP_MS = 1000,
};

const struct stream_producers *stream_producers_of(const struct stream *stream)
{
    static const struct stream_producers NONE = {.state = {.duration_s = 100, .records_max = 100}};
    return stream->producers != NULL ? stream->producers : &NONE;
}

static struct stream_producers *create(struct heap *heap, struct stream_idempotence state,
                                       uint64_t seed)
{
    struct stream_producers *producers = heap_allocate(heap, sizeof *producers);
    *producers = (struct stream_producers){state, .seed = seed};
    return producers;
}

static struct stream_producers *claim(struct key_ref *ref)
{
    struct stream *stream = stream_claim(ref);
    if (stream->producers == NULL)
        stream->producers =
            create(ref->store->heap, stream_producers_of(stream)->state, ref->store->seed);
    return stream->producers;
}

/* Producers by name and by age */

static struct stream_producer *locate(const struct stream_producers *producers, struct slice name,
                                      struct ordered_place *place)
{
    *place = ordered_search(&producers->by_name, stream_is_named_before, &name);
    struct stream_producer **item = ordered_at(&producers->by_name, *place);
    return item != NULL && slice_equal((*item)->name, name) ? *item : NULL;
}

static inline bool is_listed_before(const void *item, const void *wanted)
{
    const struct stream_producer *a = *(struct stream_producer *const *)item;
    const struct stream_producer *b = wanted;
    return a->listed_ms != b->listed_ms ? a->listed_ms < b->listed_ms
                                        : slice_compare(a->name, b->name) < 0;
}

static inline struct stream_record *record_at(const struct stream_producer *producer, size_t index)
{
    return deque_at(&producer->records, index);
}

static void list(struct stream_producers *producers, struct heap *heap,
                 struct stream_producer *producer)
{
    producer->listed_ms = record_at(producer, 0)->id.ms;
    struct ordered_place place = ordered_search(&producers->by_age, is_listed_before, producer);
    *(void **)ordered_insert(&producers->by_age, heap, place, sizeof(void *)) = producer;
}

static void unlist(struct stream_producers *producers, struct heap *heap,
                   const struct stream_producer *producer)
{
    ordered_remove(&producers->by_age, heap,
                   ordered_search(&producers->by_age, is_listed_before, producer));
}

static struct stream_producer *oldest_listed(const struct stream_producers *producers)
{
    struct stream_producer **item = ordered_at(&producers->by_age, (struct ordered_place){0});
    return item != NULL ? *item : NULL;
}

static void set_alarm(struct key_ref *ref, const struct stream_producers *producers)
{
    const struct stream_producer *oldest = oldest_listed(producers);
    int64_t alarm_ms = NO_DEADLINE;
    if (oldest != NULL && oldest->listed_ms < DATE_NEVER_MS)
        alarm_ms = date_to_deadline(
            ref->store, (int64_t)roundup(oldest->listed_ms + producers->state.duration_s * 1000,
                                         ALARM_STEP_MS));
    int64_t old_ms = entry_members_deadline(ref->entry);
    if (alarm_ms == old_ms)
        return;
    char *bytes = ref->entry->timed_members ? entry_value_bytes(ref->entry)
                                            : key_splice_value(ref, 0, 0, sizeof alarm_ms);
    memcpy(bytes, &alarm_ms, sizeof alarm_ms);
    ref->entry->timed_members = true;
    if (alarm_ms < old_ms)
        key_note_alarm(ref);
}

/* One producer's records */

static inline uint64_t hash_of(const struct stream_producers *producers, struct slice name)
{
    return XXH3_64bits_withSeed(name.data, name.len, producers->seed) << 32;
}

static inline bool is_lower(const void *item, const void *wanted)
{
    return *(const uint64_t *)item < *(const uint64_t *)wanted;
}

/* The count of records if there is none. */
static size_t index_of(const struct stream_producer *producer, struct slice name, uint64_t hash)
{
    struct ordered_place place = ordered_search(&producer->by_hash, is_lower, &hash);
    for (const uint64_t *each;
         (each = ordered_next(&producer->by_hash, &place)) != NULL && *each >> 32 == hash >> 32;) {
        uint32_t index = (uint32_t)*each - producer->first_serial;
        if (slice_equal(record_at(producer, index)->name, name))
            return index;
    }
    return producer->records.count;
}

static void append(struct stream_producers *producers, struct heap *heap,
                   struct stream_producer *producer, struct stream_record record, uint64_t hash)
{
    uint64_t item = hash | (uint32_t)(producer->first_serial + producer->records.count);
    struct ordered_place place = ordered_search(&producer->by_hash, is_lower, &item);
    *(uint64_t *)ordered_insert(&producer->by_hash, heap, place, sizeof item) = item;
    record.name.data =
        memcpy(heap_allocate(heap, record.name.len), record.name.data, record.name.len);
    *(struct stream_record *)deque_insert(&producer->records, heap, producer->records.count) =
        record;
    producers->record_count++;
}

static void drop_oldest(struct stream_producers *producers, struct heap *heap,
                        struct stream_producer *producer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct slice name = record_at(producer, i)->name;
        uint64_t item = hash_of(producers, name) | producer->first_serial++;
        ordered_remove(&producer->by_hash, heap,
                       ordered_search(&producer->by_hash, is_lower, &item));
        heap_free(heap, (char *)name.data, name.len);
    }
    deque_remove(&producer->records, heap, 0, count);
    producers->record_count -= count;
}

static void add_record(struct stream_producers *producers, struct heap *heap, struct slice name,
                       struct stream_record record)
{
    struct ordered_place place;
    struct stream_producer *producer = locate(producers, name, &place);
    uint64_t hash = hash_of(producers, record.name);
    if (producer == NULL) {
        producer = stream_create_named(heap, sizeof *producer, name);
        producer->records = DEQUE_OF(struct stream_record);
        *(void **)ordered_insert(&producers->by_name, heap, place, sizeof(void *)) = producer;
        append(producers, heap, producer, record, hash);
        list(producers, heap, producer);
        return;
    }
    size_t same = index_of(producer, record.name, hash);
    if (same < producer->records.count)
        drop_oldest(producers, heap, producer, same + 1);
    else if (producer->records.count == producers->state.records_max)
        drop_oldest(producers, heap, producer, 1);
    append(producers, heap, producer, record, hash);
    if (record_at(producer, 0)->id.ms < producer->listed_ms) {
        unlist(producers, heap, producer);
        list(producers, heap, producer);
    }
}

/* The stream's */

void stream_set_idempotence(struct key_ref *ref, struct stream_idempotence state)
{
    struct stream_producers *producers = claim(ref);
    if (!stream_settings_equal(state, producers->state) && producers->record_count > 0) {
        stream_claim(ref)->producers = NULL;
        stream_reclaim(ref->store, (struct stream){.producers = producers});
        producers = claim(ref);
        set_alarm(ref, producers);
    }
    producers->state = state;
    struct stream_edit edit = stream_edit_idempotence(state);
    stream_edit_emit(ref, &edit);
}

const struct stream_record *stream_find_record(const struct stream *stream, struct slice producer,
                                               struct slice name)
{
    const struct stream_producers *producers = stream_producers_of(stream);
    struct ordered_place place;
    const struct stream_producer *found = locate(producers, producer, &place);
    if (found == NULL)
        return NULL;
    size_t index = index_of(found, name, hash_of(producers, name));
    return index < found->records.count ? record_at(found, index) : NULL;
}

void stream_put_record(struct key_ref *ref, const struct stream_edit *edit)
{
    struct stream_producers *producers = claim(ref);
    add_record(producers, ref->store->heap, edit->group,
               (struct stream_record){edit->id, edit->text});
    producers->state.added_count = edit->numbers[0];
    set_alarm(ref, producers);
    stream_edit_emit(ref, edit);
}

void stream_remember(struct key_ref *ref, struct slice producer, struct stream_record record)
{
    uint64_t added_count = stream_producers_of(stream_of(ref->entry))->state.added_count + 1;
    stream_put_record(ref, &(struct stream_edit){STREAM_REMEMBER, .id = record.id,
                                                 .numbers = {added_count}, .group = producer,
                                                 .text = record.name});
}

bool stream_forget(struct key_ref *ref, struct slice producer, size_t kept_count)
{
    struct heap *heap = ref->store->heap;
    struct ordered_place place;
    struct stream_producer *found =
        locate(stream_producers_of(stream_of(ref->entry)), producer, &place);
    if (found == NULL || found->records.count <= kept_count)
        return false;
    struct stream_producers *producers = claim(ref);
    unlist(producers, heap, found);
    drop_oldest(producers, heap, found, found->records.count - kept_count);
    if (kept_count > 0)
        list(producers, heap, found);
    else
        ordered_remove(&producers->by_name, heap, place);
    set_alarm(ref, producers);
    stream_edit_emit(
        ref, &(struct stream_edit){STREAM_FORGET, .numbers = {kept_count}, .group = producer});
    if (kept_count == 0)
        stream_release_producer(heap, &found, &(size_t){SIZE_MAX});
    return true;
}

void stream_forget_due(struct key_ref *ref)
{
    struct stream_producers *producers = claim(ref);
    int64_t due_ms = date_now(ref->store) - (int64_t)producers->state.duration_s * 1000;
    for (size_t steps = 0; due_ms >= 0 && steps < FORGETTING_STEPS_MAX; steps++) {
        struct stream_producer *oldest = oldest_listed(producers);
        if (oldest == NULL || oldest->listed_ms > (uint64_t)due_ms)
            break;
        size_t count = 0;
        for (; count < oldest->records.count && steps < FORGETTING_STEPS_MAX &&
               record_at(oldest, count)->id.ms <= (uint64_t)due_ms;
             steps++)
            count++;
        if (!stream_forget(ref, oldest->name, oldest->records.count - count)) {
            unlist(producers, ref->store->heap, oldest);
            list(producers, ref->store->heap, oldest);
        }
    }
    set_alarm(ref, producers);
}

struct stream_producers *stream_producers_copy(const struct stream_producers *producers,
                                               struct heap *heap)
{
    if (producers == NULL)
        return NULL;
    struct stream_producers *copy = create(heap, producers->state, producers->seed);
    struct ordered_place place = {0};
    for (const struct stream_producer *each;
         (each = stream_next_producer(producers, &place)) != NULL;) {
        for (size_t i = 0; i < each->records.count; i++)
            add_record(copy, heap, each->name, *record_at(each, i));
    }
    return copy;
}
