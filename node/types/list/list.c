/* A small list is a 16-bit count and a run of elements in the entry's value bytes. */
#include "node/types/list/list.h"

#include "node/types/containers/indirect.h"
#include "node/types/list/chunks.h"
#include "node/types/string/string_value.h"

#include <sys/param.h>

enum {
    COUNT_BYTES = sizeof(uint16_t),
    PACKED_BYTES_MAX = 2048,
    /* A list that is popped serves as a queue, and would be moved as a whole at each turn. */
    POPPED_BYTES_MAX = PACKED_BYTES_MAX / 2,
    REPACKED_BYTES_MAX = POPPED_BYTES_MAX / 2,
    REDIS_LISTPACK_BYTES = 8192,
};

static inline struct element_run packed_run(const struct entry *entry)
{
    struct slice value = entry_value(entry);
    if (value.len == 0)
        return (struct element_run){value.data, 0, 0};
    uint16_t count;
    memcpy(&count, value.data, sizeof count);
    return (struct element_run){value.data + COUNT_BYTES, value.len - COUNT_BYTES, count};
}

static inline void set_packed_count(struct entry *entry, size_t count)
{
    memcpy(entry_value_bytes(entry), &(uint16_t){(uint16_t)count}, COUNT_BYTES);
}

size_t list_length(const struct entry *entry)
{
    return entry->indirect ? ((const struct chunks *)entry_pointer(entry))->length
                           : packed_run(entry).count;
}

static inline void enter(struct list_iterator *iterator, struct element_run run, size_t offset)
{
    iterator->start = run.start;
    iterator->end = run.start + run.size;
    iterator->at = run.start + offset;
}

void list_seek(struct list_iterator *iterator, const struct entry *entry, size_t index)
{
    if (entry->indirect) {
        struct chunks *chunks = entry_pointer(entry);
        struct chunk_place place = chunks_locate(chunks, index);
        iterator->chunks = chunks;
        iterator->chunk = place.chunk;
        enter(iterator, chunks_run(chunks, place.chunk), place.within.offset);
    } else {
        struct element_run run = packed_run(entry);
        iterator->chunks = NULL;
        iterator->chunk = 0;
        enter(iterator, run, element_seek(run, (struct element_place){0}, index));
    }
}

/* Returns the encoded element that it passed. */
static inline struct slice step(struct list_iterator *iterator, bool backward)
{
    if (iterator->at == (backward ? iterator->start : iterator->end) && iterator->chunks != NULL) {
        iterator->chunk = backward ? iterator->chunk - 1 : iterator->chunk + 1;
        struct element_run run = chunks_run(iterator->chunks, iterator->chunk);
        enter(iterator, run, backward ? run.size : 0);
    }
    const char *from = iterator->at;
    size_t size = backward ? element_size_before(from) : element_size(from);
    iterator->at = backward ? from - size : from + size;
    return (struct slice){backward ? iterator->at : from, size};
}

struct slice list_next(struct list_iterator *iterator)
{
    struct slice encoded = step(iterator, false);
    return element_text(encoded.data, encoded.len, iterator->room);
}

struct slice list_previous(struct list_iterator *iterator)
{
    struct slice encoded = step(iterator, true);
    return element_text(encoded.data, encoded.len, iterator->room);
}

size_t list_search(struct list_iterator *iterator, bool backward, size_t limit,
                   const struct element *wanted, bool equal)
{
    struct list_iterator moving = *iterator;
    size_t passed = 0;
    for (; passed < limit; passed++) {
        struct slice encoded = step(&moving, backward);
        if (element_equals(encoded.data, encoded.len, wanted) == equal)
            break;
    }
    *iterator = moving;
    return passed;
}

/* A list's only element is packed whatever its size, so that no chunk is ever empty. */
static inline char *open_room(struct key_ref *ref, size_t index, size_t size)
{
    if (!ref->entry->indirect) {
        struct element_run run = packed_run(ref->entry);
        if (run.count == 0 || run.size + size <= PACKED_BYTES_MAX) {
            size_t offset = COUNT_BYTES + element_seek(run, (struct element_place){0}, index);
            char *room = run.count == 0 ? key_resize_value(ref, offset + size) + offset
                                        : key_splice_value(ref, offset, 0, size);
            set_packed_count(ref->entry, run.count + 1);
            return room;
        }
        indirect_install(ref, chunks_create(ref->store->heap, run));
    }
    return chunks_insert(entry_pointer(ref->entry), ref->store->heap, index, size);
}

static void pack(struct key_ref *ref, struct element_run run)
{
    ref->entry->indirect = false;
    char *bytes = key_resize_value(ref, run.count > 0 ? COUNT_BYTES + run.size : 0);
    if (run.count > 0) {
        set_packed_count(ref->entry, run.count);
        memcpy(bytes + COUNT_BYTES, run.start, run.size);
    }
}

static void repack(struct key_ref *ref, struct element_run run)
{
    struct chunks *chunks = entry_pointer(ref->entry);
    pack(ref, run);
    indirect_reclaim(ref->store, TYPE_LIST, chunks);
}

static inline void remove_packed(struct key_ref *ref, size_t index, size_t count)
{
    struct element_run run = packed_run(ref->entry);
    if (count == run.count) {
        key_resize_value(ref, 0);
        return;
    }
    size_t start = element_seek(run, (struct element_place){0}, index);
    size_t end = element_seek(run, (struct element_place){index, start}, index + count);
    key_splice_value(ref, COUNT_BYTES + start, end - start, 0);
    set_packed_count(ref->entry, run.count - count);
}

static void remove_elements(struct key_ref *ref, size_t index, size_t count)
{
    if (!ref->entry->indirect) {
        struct element_run run = packed_run(ref->entry);
        bool is_pop = count == 1 && run.count > 1 && (index == 0 || index == run.count - 1);
        if (!is_pop || run.size <= POPPED_BYTES_MAX) {
            remove_packed(ref, index, count);
            return;
        }
        indirect_install(ref, chunks_create(ref->store->heap, run));
    }
    struct chunks *chunks = entry_pointer(ref->entry);
    if (count == chunks->length) {
        repack(ref, (struct element_run){0});
        return;
    }
    chunks_remove(chunks, ref->store, index, count);
    if (chunks->deque.count == 1 && chunks_run(chunks, 0).size <= REPACKED_BYTES_MAX)
        repack(ref, chunks_run(chunks, 0));
}

static inline struct change element_change(enum change_kind kind, size_t index, struct slice value,
                                           enum event event)
{
    return (struct change){.kind = kind, .event = event, .value = value, .number = (int64_t)index};
}

void list_insert(struct key_ref *ref, size_t index, struct slice value, enum event event)
{
    struct element element = element_of(value);
    element_write(open_room(ref, index, element.size), &element);
    key_emit(ref, element_change(CHANGE_LIST_INSERT, index, value, event));
}

void list_append_run(struct key_ref *ref, struct element_run run)
{
    struct heap *heap = ref->store->heap;
    if (list_length(ref->entry) > 0) {
        if (!ref->entry->indirect)
            indirect_install(ref, chunks_create(heap, packed_run(ref->entry)));
        chunks_append(entry_pointer(ref->entry), heap, run);
    } else if (run.size <= PACKED_BYTES_MAX || run.count == 1) {
        pack(ref, run);
    } else {
        indirect_install(ref, chunks_create(heap, run));
    }
}

void list_replace(struct key_ref *ref, size_t index, struct slice value, enum event event)
{
    struct element element = element_of(value);
    struct list_iterator iterator;
    list_seek(&iterator, ref->entry, index);
    if (element_size(iterator.at) == element.size) {
        element_write((char *)iterator.at, &element);
    } else {
        remove_elements(ref, index, 1);
        element_write(open_room(ref, index, element.size), &element);
    }
    key_emit(ref, element_change(CHANGE_LIST_REPLACE, index, value, event));
}

void list_remove(struct key_ref *ref, size_t index, size_t count, enum event event)
{
    remove_elements(ref, index, count);
    key_emit(ref, (struct change){.kind = CHANGE_LIST_REMOVE,
                                  .event = event,
                                  .number = (int64_t)index,
                                  .detail = count});
}

/* A loading store has a prefix of the list, and skips what lies beyond it. */
static bool list_apply(struct key_ref *ref, const struct change *change)
{
    size_t length = list_length(ref->entry);
    size_t index = (size_t)change->number;
    bool loading = ref->store->loading;
    if (change->number < 0 || change->value.len > STRING_LEN_MAX)
        return false;
    switch (change->kind) {
    case CHANGE_LIST_INSERT:
        if (index > length)
            return loading;
        list_insert(ref, index, change->value, change->event);
        return true;
    case CHANGE_LIST_REPLACE:
        if (index >= length)
            return loading;
        list_replace(ref, index, change->value, change->event);
        return true;
    case CHANGE_LIST_REMOVE:
        if (index >= length)
            return loading;
        if (change->detail == 0 || (change->detail > length - index && !loading))
            return false;
        list_remove(ref, index, MIN(change->detail, length - index), change->event);
        return true;
    default:
        return false;
    }
}

/* The cursor is the length of the receiver's prefix. */
static bool list_walk(const struct entry *entry, struct value_cursor *cursor,
                      struct walk_sink *sink)
{
    uint64_t *sent = &cursor->position[0];
    size_t length = list_length(entry);
    struct list_iterator iterator;
    list_seek(&iterator, entry, *sent);
    while (*sent < length) {
        walk_send(sink,
                  element_change(CHANGE_LIST_INSERT, (*sent)++, list_next(&iterator), EVENT_NONE));
        if (sink->bytes_left <= 0)
            break;
    }
    return *sent == length;
}

static void list_follow(struct value_cursor *cursor, const struct change *change)
{
    uint64_t *sent = &cursor->position[0];
    uint64_t index = (uint64_t)change->number;
    if (change->kind == CHANGE_LIST_INSERT && index <= *sent)
        ++*sent;
    else if (change->kind == CHANGE_LIST_REMOVE && index < *sent)
        *sent -= MIN(change->detail, *sent - index);
}

/* The name that Redis would give to a list of this size. */
static const char *list_encoding(const struct entry *entry)
{
    if (!entry->indirect)
        return entry_value(entry).len <= REDIS_LISTPACK_BYTES ? "listpack" : "quicklist";
    return ((const struct chunks *)entry_pointer(entry))->deque.count == 1 ? "listpack"
                                                                           : "quicklist";
}

static bool list_is_empty(const struct entry *entry)
{
    return entry_value(entry).len == 0;
}

static size_t list_indirect_bytes(const struct entry *entry, size_t samples)
{
    return chunks_memory_bytes(entry_pointer(entry), samples);
}

static void list_duplicate(struct heap *heap, struct entry *entry)
{
    entry_set_pointer(entry, chunks_duplicate(heap, entry_pointer(entry)));
}

static bool list_release(struct heap *heap, struct entry *entry, size_t *steps)
{
    return chunks_release(heap, entry_pointer(entry), steps);
}

static bool list_compact(struct heap *heap, struct entry *entry, struct value_cursor *cursor,
                         size_t *steps)
{
    entry_set_pointer(entry, heap_relocate(heap, entry_pointer(entry), sizeof(struct chunks)));
    return chunks_compact(heap, entry_pointer(entry), &cursor->position[0], steps);
}

static void list_prefetch(const struct entry *entry, struct slice member, unsigned round)
{
    (void)member;
    chunks_prefetch(entry_pointer(entry), round);
}

const struct value_ops list_ops = {
    .name = "list",
    .encoding = list_encoding,
    .is_empty = list_is_empty,
    .apply = list_apply,
    .walk = list_walk,
    .follow = list_follow,
    .indirect_bytes = list_indirect_bytes,
    .duplicate = list_duplicate,
    .release = list_release,
    .compact = list_compact,
    .prefetch = list_prefetch,
};
