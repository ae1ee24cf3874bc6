/* What the files of the stream type share: above all, the form of a CHANGE_EDIT. */
#pragma once

#include "node/types/stream/storage/producers.h"

#include <stdalign.h>
#include <sys/param.h>

/* These numbers are on wires and disks: add at the end only. Each line names what the kind uses:
 * the id, then the numbers, then the text. */
enum stream_edit_kind {
    STREAM_ADD,      /* entry; all its names and then all its values, as elements */
    STREAM_FILL,     /* the same, from a walk; STREAM_ADD is passed over until STREAM_FILLED */
    STREAM_COUNTERS, /* last id; entries added, both halves of the highest deleted id */
    STREAM_FILLED,   /* the same, from a walk that has sent all entries */
    STREAM_TRIM,     /* the last entry that is gone */
    STREAM_DELETE,   /* entry */

    /* These name a group. */
    STREAM_GROUP,         /* last id; entries read, its rank, whether it is new */
    STREAM_DROP_GROUP,    /* no id; nothing, its rank */
    STREAM_CONSUMER,      /* no id; time seen, time active; consumer */
    STREAM_DROP_CONSUMER, /* no id; consumer */
    STREAM_PENDING,       /* entry; time delivered, deliveries; consumer */
    STREAM_ACKNOWLEDGE,   /* entry */
    STREAM_DELIVER,       /* entry; entries read, time, whether it is pending; consumer */
    STREAM_RELEASE,       /* entry; nothing, deliveries */

    STREAM_IDEMPOTENCE, /* as its halves, records added and duplicates; duration, size */

    /* These name a producer, in place of a group. */
    STREAM_REMEMBER, /* entry; records added; idempotent id */
    STREAM_FORGET,   /* no id; how many of its records stay */
    STREAM_EDIT_KINDS,
};

struct stream_edit {
    enum stream_edit_kind kind;
    enum event event;
    struct stream_id id;
    uint64_t numbers[3];
    struct slice group;
    struct slice text;
};

void stream_edit_emit(const struct key_ref *ref, const struct stream_edit *edit);
void stream_edit_send(struct walk_sink *sink, const struct stream_edit *edit);
/* False if the change is not well formed. */
bool stream_edit_read(const struct change *change, struct stream_edit *edit);
void stream_edit_shift_times(struct change *change, int64_t shift_ms, struct buffer *room);

static inline struct stream_edit stream_edit_counters(struct stream_counters counters)
{
    struct stream_id deleted = counters.max_deleted_id;
    return (struct stream_edit){STREAM_COUNTERS, .id = counters.last_id,
                                .numbers = {counters.entries_added, deleted.ms, deleted.sequence}};
}

static inline struct stream_edit stream_edit_group(const struct stream_group *group, size_t rank,
                                                   bool is_new)
{
    return (struct stream_edit){STREAM_GROUP, .id = group->position.last_id,
                                .numbers = {(uint64_t)group->position.entries_read, rank, is_new},
                                .group = group->name};
}

static inline struct stream_edit stream_edit_consumer(const struct stream_group *group,
                                                      const struct stream_consumer *consumer)
{
    return (struct stream_edit){
        STREAM_CONSUMER, .numbers = {(uint64_t)consumer->seen_ms, (uint64_t)consumer->active_ms},
        .group = group->name, .text = consumer->name};
}

static inline struct stream_edit stream_edit_pending(const struct stream_group *group,
                                                     const struct stream_pending *pending)
{
    bool is_held = pending->consumer != NULL;
    return (struct stream_edit){
        is_held ? STREAM_PENDING : STREAM_RELEASE, .id = pending->id,
        .numbers = {is_held ? (uint64_t)pending->delivered_ms : 0, pending->delivery_count},
        .group = group->name, .text = stream_owner_name(pending)};
}

static inline struct stream_edit stream_edit_idempotence(struct stream_idempotence state)
{
    return (struct stream_edit){STREAM_IDEMPOTENCE,
                                .id = {state.added_count, state.duplicate_count},
                                .numbers = {state.duration_s, state.records_max}};
}

/* stream.c */

/* The key's stream, to be changed. */
struct stream *stream_claim(struct key_ref *ref);
/* Makes a STREAM_ADD or STREAM_FILL whose names take so many bytes of the text. */
void stream_append(struct key_ref *ref, const struct stream_edit *edit, size_t field_count,
                   size_t names_size);
/* Frees, in slices, parts that were taken out of a stream. */
void stream_reclaim(struct store *store, struct stream parts);

/* groups.c */

/* A group or consumer is one block: its struct, which starts with the name, and then the name. */
static inline size_t stream_named_size(size_t struct_size, struct slice name)
{
    return roundup(struct_size + name.len, alignof(max_align_t));
}

void *stream_create_named(struct heap *heap, size_t struct_size, struct slice name);

/* A deque_before_fn for pointers to such blocks. */
static inline bool stream_is_named_before(const void *item, const void *name)
{
    return slice_compare(**(const struct slice *const *)item, *(const struct slice *)name) < 0;
}

struct deque stream_groups_copy(const struct stream *stream, struct heap *heap);

/* groups_memory.c */

/* A deque_release_fn. */
bool stream_release_consumer(struct heap *heap, void *item, size_t *steps);
bool stream_groups_release(struct stream *stream, struct heap *heap, size_t *steps);
bool stream_groups_compact(struct stream *stream, struct heap *heap, uint64_t next[3],
                           size_t *steps);
size_t stream_groups_memory_bytes(const struct stream *stream, size_t samples);

/* producers.c */

/* stream_remember, with the count that results. */
void stream_put_record(struct key_ref *ref, const struct stream_edit *edit);
struct stream_producers *stream_producers_copy(const struct stream_producers *producers,
                                               struct heap *heap);

/* producers_memory.c. The first is a deque_release_fn. */

bool stream_release_producer(struct heap *heap, void *item, size_t *steps);
bool stream_producers_release(struct stream *stream, struct heap *heap, size_t *steps);
bool stream_producers_compact(struct stream *stream, struct heap *heap, uint64_t *next,
                              size_t *steps);
size_t stream_producers_memory_bytes(const struct stream *stream, size_t samples);

/* sync.c */

bool stream_apply(struct key_ref *ref, const struct change *change);
bool stream_walk(const struct entry *entry, struct value_cursor *cursor, struct walk_sink *sink);
void stream_follow(struct value_cursor *cursor, const struct change *change);
