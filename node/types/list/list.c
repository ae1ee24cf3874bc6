/* A small list is a 16-bit count and a run of elements in the entry's value bytes. */
#include "node/types/list/list.h"

#include "node/types/containers/indirect.h"
#include "node/types/list/chunks.h"

#include <sys/param.h>

enum {
    COUNT_BYTES = sizeof(uint16_t),
    PACKED_BYTES_MAX = 2048,
    /* A list that is popped serves as a queue, and would be moved as a whole at each turn. */
    POPPED_BYTES_MAX = PACKED_BYTES_MAX / 2,
    REPACKED_BYTES_MAX = POPPED_BYTES_MAX / 2,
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

struct slice list_next_encoded(struct list_iterator *iterator)
{
    return step(iterator, false);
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

void list_insert(struct key_ref *ref, size_t index, struct slice value, enum event event)
{
    key_before_edit(ref);
    struct element element = element_of(value);
    element_write(open_room(ref, index, element.size), &element);
    key_emit(ref, list_element_change(CHANGE_LIST_INSERT, index, value, event));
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
    key_before_edit(ref);
    struct element element = element_of(value);
    struct list_iterator iterator;
    list_seek(&iterator, ref->entry, index);
    if (element_size(iterator.at) == element.size) {
        element_write((char *)iterator.at, &element);
    } else {
        remove_elements(ref, index, 1);
        element_write(open_room(ref, index, element.size), &element);
    }
    key_emit(ref, list_element_change(CHANGE_LIST_REPLACE, index, value, event));
}

void list_remove(struct key_ref *ref, size_t index, size_t count, enum event event)
{
    key_before_edit(ref);
    remove_elements(ref, index, count);
    key_emit(ref, (struct change){.kind = CHANGE_LIST_REMOVE,
                                  .event = event,
                                  .number = (int64_t)index,
                                  .detail = count});
}
