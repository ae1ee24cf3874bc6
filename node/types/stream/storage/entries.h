/* A stream's entries, in order of their ids: a deque of blocks. */
#pragma once

#include "node/store/keyspace/store.h"
#include "node/types/containers/deque.h"
#include "node/types/containers/element.h"

struct stream_id {
    uint64_t ms;
    uint64_t sequence;
};

#define STREAM_ID_MIN ((struct stream_id){0, 0})
#define STREAM_ID_MAX ((struct stream_id){UINT64_MAX, UINT64_MAX})

static inline bool stream_id_before(struct stream_id a, struct stream_id b)
{
    return a.ms < b.ms || (a.ms == b.ms && a.sequence < b.sequence);
}

static inline bool stream_id_equal(struct stream_id a, struct stream_id b)
{
    return a.ms == b.ms && a.sequence == b.sequence;
}

static inline bool stream_id_is_zero(struct stream_id id)
{
    return (id.ms | id.sequence) == 0;
}

/* Both return false where they wrap around. */
static inline bool stream_id_increment(struct stream_id *id)
{
    return ++id->sequence != 0 || ++id->ms != 0;
}

static inline bool stream_id_decrement(struct stream_id *id)
{
    return id->sequence-- != 0 || id->ms-- != 0;
}

/* The id that the clock gives to the entry after this one, which must not be the highest. */
static inline struct stream_id stream_id_following(struct stream_id last, int64_t now_ms)
{
    if ((uint64_t)now_ms > last.ms)
        return (struct stream_id){(uint64_t)now_ms, 0};
    stream_id_increment(&last);
    return last;
}

/* Valid until the stream changes. Read its fields with stream_take_text. */
struct stream_entry {
    struct stream_id id;
    size_t field_count;
    struct slice names; /* a run of elements */
    const char *values; /* another */
};

/* Takes the next text off entry.names.data or entry.values. */
static inline struct slice stream_take_text(const char **run, char room[NUMBER_TEXT_MAX])
{
    const char *element = *run;
    size_t size = element_size(element);
    *run += size;
    return element_text(element, size, room);
}

size_t stream_entry_values_size(const struct stream_entry *entry);

/* All zeroes is empty. */
struct stream_entries {
    struct deque blocks;
    size_t count;
    struct stream_id first_id; /* zero if there is none */
};

/* Stands between two entries. Valid until the stream changes. */
struct stream_iterator {
    const struct deque *blocks;
    size_t block;
    size_t slot;
};

/* Stands before the first entry whose id is at least this. */
struct stream_iterator stream_seek(const struct stream_entries *entries, struct stream_id id);
/* Stands after the last entry whose id is at most this. */
struct stream_iterator stream_seek_after(const struct stream_entries *entries, struct stream_id id);
/* Both pass an entry, or return false at the end. */
bool stream_next(struct stream_iterator *iterator, struct stream_entry *entry);
bool stream_previous(struct stream_iterator *iterator, struct stream_entry *entry);
bool stream_find(const struct stream_entries *entries, struct stream_id id,
                 struct stream_entry *entry);
/* The last entry's id, or zero. */
struct stream_id stream_top_id(const struct stream_entries *entries);

/* How many entries lie before the id; it stops counting at the limit. */
size_t stream_count_before(const struct stream_entries *entries, struct stream_id id, size_t limit);
/* How many of the first count entries fill whole blocks. */
size_t stream_count_in_whole_blocks(const struct stream_entries *entries, size_t count);

/* For stream.c. These emit nothing. */

/* The id must be above all others. */
void stream_entries_append(struct stream_entries *entries, struct heap *heap,
                           const struct stream_entry *entry, size_t values_size);
bool stream_entries_remove(struct stream_entries *entries, struct heap *heap, struct stream_id id);
/* Removes the first count entries, at least one, and returns the last of their ids. A great many
 * blocks are not freed but moved to *cut, which is empty otherwise. */
struct stream_id stream_entries_trim(struct stream_entries *entries, struct heap *heap,
                                     size_t count, struct stream_entries *cut);
struct stream_entries stream_entries_copy(const struct stream_entries *entries, struct heap *heap);
bool stream_entries_release(struct stream_entries *entries, struct heap *heap, size_t *steps);
bool stream_entries_compact(struct stream_entries *entries, struct heap *heap, uint64_t *next,
                            size_t *steps);
size_t stream_entries_memory_bytes(const struct stream_entries *entries, size_t samples);
