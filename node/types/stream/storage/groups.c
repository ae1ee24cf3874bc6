/* Finding and changing consumer groups, their consumers and their pending entries. */
#include "node/types/stream/storage/edit.h"

void *stream_create_named(struct heap *heap, size_t struct_size, struct slice name)
{
    struct slice *named =
        memset(heap_allocate(heap, stream_named_size(struct_size, name)), 0, struct_size);
    char *bytes = (char *)named + struct_size;
    slice_copy_to(bytes, name);
    *named = (struct slice){bytes, name.len};
    return named;
}

static inline bool is_numbered_before(const void *item, const void *id)
{
    return stream_id_before(*(const struct stream_id *)item, *(const struct stream_id *)id);
}

static struct stream_group *locate_group(const struct stream *stream, struct slice name,
                                         size_t *rank)
{
    *rank = deque_search(&stream->groups, stream_is_named_before, &name);
    struct stream_group *group =
        *rank < stream->groups.count ? stream_group_at(stream, *rank) : NULL;
    return group != NULL && slice_equal(group->name, name) ? group : NULL;
}

struct stream_group *stream_find_group(const struct stream *stream, struct slice name)
{
    size_t rank;
    return locate_group(stream, name, &rank);
}

static struct stream_group *add_group(struct deque *groups, struct heap *heap, size_t rank,
                                      struct slice name)
{
    struct stream_group *group = stream_create_named(heap, sizeof *group, name);
    *(struct stream_group **)deque_insert(groups, heap, rank) = group;
    return group;
}

struct stream_group *stream_put_group(struct key_ref *ref, struct slice name,
                                      struct stream_position position)
{
    struct stream *stream = stream_claim(ref);
    size_t rank;
    struct stream_group *group = locate_group(stream, name, &rank);
    bool is_new = group == NULL;
    if (is_new)
        group = add_group(&stream->groups, ref->store->heap, rank, name);
    group->position = position;
    struct stream_edit edit = stream_edit_group(group, rank, is_new);
    stream_edit_emit(ref, &edit);
    return group;
}

bool stream_drop_group(struct key_ref *ref, struct slice name)
{
    struct stream *stream = stream_claim(ref);
    size_t rank;
    if (locate_group(stream, name, &rank) == NULL)
        return false;
    struct deque cut = deque_cut(&stream->groups, ref->store->heap, rank, 1);
    stream_edit_emit(ref,
                     &(struct stream_edit){STREAM_DROP_GROUP, .numbers = {0, rank}, .group = name});
    stream_reclaim(ref->store, (struct stream){.groups = cut});
    return true;
}

static struct stream_consumer *locate_consumer(const struct stream_group *group, struct slice name,
                                               struct ordered_place *place)
{
    *place = ordered_search(&group->consumers, stream_is_named_before, &name);
    struct stream_consumer **item = ordered_at(&group->consumers, *place);
    return item != NULL && slice_equal((*item)->name, name) ? *item : NULL;
}

struct stream_consumer *stream_find_consumer(const struct stream_group *group, struct slice name)
{
    struct ordered_place place;
    return locate_consumer(group, name, &place);
}

static struct stream_consumer *set_consumer(struct stream_group *group, struct heap *heap,
                                            const struct stream_consumer *model)
{
    struct ordered_place place;
    struct stream_consumer *consumer = locate_consumer(group, model->name, &place);
    if (consumer == NULL) {
        consumer = stream_create_named(heap, sizeof *consumer, model->name);
        *(void **)ordered_insert(&group->consumers, heap, place, sizeof(void *)) = consumer;
    }
    consumer->seen_ms = model->seen_ms;
    consumer->active_ms = model->active_ms;
    return consumer;
}

struct stream_consumer *stream_put_consumer(struct key_ref *ref, struct stream_group *group,
                                            struct slice name, int64_t seen_ms, int64_t active_ms)
{
    key_before_edit(ref);
    struct stream_consumer model = {.name = name, .seen_ms = seen_ms, .active_ms = active_ms};
    struct stream_edit edit = stream_edit_consumer(group, &model);
    struct stream_consumer *consumer = set_consumer(group, ref->store->heap, &model);
    stream_edit_emit(ref, &edit);
    return consumer;
}

static struct ordered_place seek_id(const struct ordered *pending, struct stream_id id)
{
    return ordered_search(pending, is_numbered_before, &id);
}

static inline struct stream_pending *
locate_pending(const struct stream_group *group, struct stream_id id, struct ordered_place *place)
{
    *place = seek_id(&group->pending, id);
    struct stream_pending *pending = ordered_at(&group->pending, *place);
    return pending != NULL && stream_id_equal(pending->id, id) ? pending : NULL;
}

const struct stream_pending *stream_find_pending(const struct stream_group *group,
                                                 struct stream_id id)
{
    struct ordered_place place;
    return locate_pending(group, id, &place);
}

struct ordered_place stream_seek_pending(const struct stream_group *group,
                                         const struct stream_consumer *consumer,
                                         struct stream_id id)
{
    return seek_id(consumer != NULL ? &consumer->pending : &group->pending, id);
}

const struct stream_pending *stream_next_pending(const struct stream_group *group,
                                                 const struct stream_consumer *consumer,
                                                 struct ordered_place *place)
{
    if (consumer == NULL)
        return ordered_next(&group->pending, place);
    const struct stream_id *id = ordered_next(&consumer->pending, place);
    return id != NULL ? stream_find_pending(group, *id) : NULL;
}

static void remove_id(struct ordered *pending, struct heap *heap, struct stream_id id)
{
    ordered_remove(pending, heap, seek_id(pending, id));
}

static inline bool is_older(const void *item, const void *wanted)
{
    const struct stream_age *a = item;
    const struct stream_age *b = wanted;
    if (a->delivered_ms != b->delivered_ms)
        return a->delivered_ms < b->delivered_ms;
    return a->turn != b->turn ? a->turn < b->turn : stream_id_before(a->id, b->id);
}

static inline bool has_age(const struct stream_group *group, const struct stream_pending *pending)
{
    return group->has_all_ages || pending->consumer == NULL;
}

static void add_age(struct stream_group *group, struct heap *heap,
                    const struct stream_pending *pending)
{
    struct stream_age age = {pending->delivered_ms, pending->turn, pending->id};
    *(struct stream_age *)ordered_insert(
        &group->by_age, heap, ordered_search(&group->by_age, is_older, &age), sizeof age) = age;
}

static void remove_age(struct stream_group *group, struct heap *heap,
                       const struct stream_pending *pending)
{
    struct stream_age age = {pending->delivered_ms, pending->turn, pending->id};
    ordered_remove(&group->by_age, heap, ordered_search(&group->by_age, is_older, &age));
}

struct ordered_place stream_seek_released(const struct stream_group *group, uint64_t turn)
{
    return ordered_search(&group->by_age, is_older,
                          &(struct stream_age){STREAM_RELEASED_MS, .turn = turn});
}

void stream_index_ages(const struct key_ref *ref, struct stream_group *group)
{
    if (group->has_all_ages)
        return;
    /* A snapshot may hold a place in by_age. */
    key_before_edit(ref);
    struct ordered_place place = {0};
    for (const struct stream_pending *each;
         (each = ordered_next(&group->pending, &place)) != NULL;) {
        if (!has_age(group, each))
            add_age(group, ref->store->heap, each);
    }
    group->has_all_ages = true;
}

static inline void take_from_owner(struct stream_group *group, struct heap *heap,
                                   const struct stream_pending *pending)
{
    if (pending->consumer != NULL)
        remove_id(&pending->consumer->pending, heap, pending->id);
    else
        group->released_count--;
}

static inline void give_to_owner(struct stream_group *group, struct heap *heap,
                                 const struct stream_pending *pending)
{
    if (pending->consumer == NULL) {
        group->released_count++;
        return;
    }
    struct ordered *ids = &pending->consumer->pending;
    *(struct stream_id *)ordered_insert(ids, heap, seek_id(ids, pending->id), sizeof pending->id) =
        pending->id;
}

/* Fills in the turn. */
static void set_pending(struct stream_group *group, struct heap *heap,
                        struct stream_pending *wanted)
{
    if (wanted->turn == 0)
        wanted->turn = group->last_turn + 1;
    group->last_turn = MAX(group->last_turn, wanted->turn);
    struct ordered_place place;
    struct stream_pending *pending = locate_pending(group, wanted->id, &place);
    bool keeps_owner = pending != NULL && pending->consumer == wanted->consumer;
    if (pending != NULL && has_age(group, pending))
        remove_age(group, heap, pending);
    if (pending == NULL)
        pending = ordered_insert(&group->pending, heap, place, sizeof *pending);
    else if (!keeps_owner)
        take_from_owner(group, heap, pending);
    *pending = *wanted;
    if (!keeps_owner)
        give_to_owner(group, heap, wanted);
    if (has_age(group, wanted))
        add_age(group, heap, wanted);
}

void stream_put_pending(struct key_ref *ref, struct stream_group *group,
                        struct stream_pending pending)
{
    key_before_edit(ref);
    set_pending(group, ref->store->heap, &pending);
    struct stream_edit edit = stream_edit_pending(group, &pending);
    stream_edit_emit(ref, &edit);
}

bool stream_acknowledge(struct key_ref *ref, struct stream_group *group, struct stream_id id)
{
    key_before_edit(ref);
    struct ordered_place place;
    const struct stream_pending *pending = locate_pending(group, id, &place);
    if (pending == NULL)
        return false;
    take_from_owner(group, ref->store->heap, pending);
    if (has_age(group, pending))
        remove_age(group, ref->store->heap, pending);
    ordered_remove(&group->pending, ref->store->heap, place);
    stream_edit_emit(ref,
                     &(struct stream_edit){STREAM_ACKNOWLEDGE, .id = id, .group = group->name});
    return true;
}

void stream_deliver(struct key_ref *ref, struct stream_group *group,
                    const struct stream_delivery *delivery)
{
    key_before_edit(ref);
    struct stream_consumer *consumer = delivery->consumer;
    struct stream_position position = group->position = delivery->position;
    consumer->seen_ms = delivery->time_ms;
    if (delivery->awaits_acknowledgement) {
        consumer->active_ms = delivery->time_ms;
        set_pending(group, ref->store->heap,
                    &(struct stream_pending){position.last_id, consumer, delivery->time_ms,
                                             .delivery_count = 1});
    }
    stream_edit_emit(ref, &(struct stream_edit){STREAM_DELIVER, .id = position.last_id,
                                                .numbers = {(uint64_t)position.entries_read,
                                                            (uint64_t)delivery->time_ms,
                                                            delivery->awaits_acknowledgement},
                                                .group = group->name, .text = consumer->name});
}

void stream_drop_consumer(struct key_ref *ref, struct stream_group *group,
                          struct stream_consumer *consumer)
{
    key_before_edit(ref);
    struct heap *heap = ref->store->heap;
    struct ordered_place place = {0};
    for (const struct stream_id *id; (id = ordered_next(&consumer->pending, &place)) != NULL;) {
        if (group->has_all_ages)
            remove_age(group, heap, stream_find_pending(group, *id));
        remove_id(&group->pending, heap, *id);
    }
    locate_consumer(group, consumer->name, &place);
    ordered_remove(&group->consumers, heap, place);
    stream_edit_emit(ref, &(struct stream_edit){STREAM_DROP_CONSUMER, .group = group->name,
                                                .text = consumer->name});
    stream_release_consumer(heap, &consumer, &(size_t){SIZE_MAX});
}

static void copy_group(struct stream_group *copy, struct heap *heap,
                       const struct stream_group *group)
{
    copy->position = group->position;
    struct ordered_place place = {0};
    for (const struct stream_consumer *each; (each = stream_next_consumer(group, &place)) != NULL;)
        set_consumer(copy, heap, each);
    place = (struct ordered_place){0};
    for (const struct stream_pending *each;
         (each = ordered_next(&group->pending, &place)) != NULL;) {
        struct stream_pending pending = *each;
        if (each->consumer != NULL)
            pending.consumer = stream_find_consumer(copy, each->consumer->name);
        set_pending(copy, heap, &pending);
    }
}

struct deque stream_groups_copy(const struct stream *stream, struct heap *heap)
{
    struct deque groups = DEQUE_OF(struct stream_group *);
    for (size_t rank = 0; rank < stream->groups.count; rank++) {
        const struct stream_group *group = stream_group_at(stream, rank);
        copy_group(add_group(&groups, heap, rank, group->name), heap, group);
    }
    return groups;
}
