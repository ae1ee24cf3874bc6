/* Lists. Indexes count from the head, and must be in range. */
#pragma once

#include "node/store/keyspace/key.h"
#include "node/types/containers/element.h"

size_t list_length(const struct entry *entry);

/* Stands between two elements. Valid until the list changes. */
struct list_iterator {
    const char *at;
    const char *start;
    const char *end;
    const struct chunks *chunks;
    size_t chunk;
    char room[NUMBER_TEXT_MAX];
};

/* Stands before the index, which may be the length. */
void list_seek(struct list_iterator *iterator, const struct entry *entry, size_t index);
/* Passes the next element, which must exist. Its text is valid until the iterator moves again. */
struct slice list_next(struct list_iterator *iterator);
struct slice list_next_encoded(struct list_iterator *iterator);
struct slice list_previous(struct list_iterator *iterator);
/* Passes at most limit elements, which must exist, and stops after the first whose being equal to
 * wanted is as equal says. Returns how many came before it, or limit if there is none. */
size_t list_search(struct list_iterator *iterator, bool backward, size_t limit,
                   const struct element *wanted, bool equal);

/* A value must not lie inside the list itself. End a command's removals with key_changed. */
void list_insert(struct key_ref *ref, size_t index, struct slice value, enum event event);
void list_replace(struct key_ref *ref, size_t index, struct slice value, enum event event);
void list_remove(struct key_ref *ref, size_t index, size_t count, enum event event);

/* For loading a store that nobody observes: emits nothing. The run has at least one element, and
 * only one if it is longer than ELEMENT_RUN_BYTES_MAX. */
void list_append_run(struct key_ref *ref, struct element_run run);

/* The change that puts a value at an index. */
static inline struct change list_element_change(enum change_kind kind, size_t index,
                                                struct slice value, enum event event)
{
    return (struct change){.kind = kind, .event = event, .value = value, .number = (int64_t)index};
}
