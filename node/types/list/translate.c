/* A change names a place in a list. Redis inserts and removes by place only at the ends. */
#include "node/types/list/translate.h"

#include "node/types/list/list.h"

static const char REMOVE_MARKED[] = "LREM";

/* The notes of that command: how many it removes, and between which indexes they stood. */
enum {
    MARKED_COUNT,
    FIRST_GAP,
    LAST_GAP
};

static void replace(struct translation *translation, struct slice key, size_t index,
                    struct slice value)
{
    translation_begin_on(translation, "LSET", key);
    translation_add_integer(translation, (int64_t)index);
    translation_add(translation, value);
}

/* LINSERT looks for the first element that equals its pivot. */
static bool insert_beside(struct translation *translation, const struct key_ref *ref, size_t index,
                          size_t pivot_index, struct slice value)
{
    struct list_iterator at_pivot;
    struct list_iterator from_head;
    list_seek(&at_pivot, ref->entry, pivot_index);
    list_seek(&from_head, ref->entry, 0);
    struct slice pivot = list_next(&at_pivot);
    struct element wanted = element_of(pivot);
    size_t earlier_count = pivot_index < index ? pivot_index : index;
    if (list_search(&from_head, false, earlier_count, &wanted, true) < earlier_count)
        return false;
    translation_begin_on(translation, "LINSERT", ref->key);
    translation_add(translation, pivot_index < index ? SLICE("AFTER") : SLICE("BEFORE"));
    translation_add(translation, pivot);
    translation_add(translation, value);
    return true;
}

static bool insert(struct translation *translation, const struct key_ref *ref,
                   const struct change *change)
{
    size_t index = (size_t)change->number;
    bool is_last = index + 1 == list_length(ref->entry);
    if (index > 0 && !is_last)
        return insert_beside(translation, ref, index, index + 1, change->value) ||
               insert_beside(translation, ref, index, index - 1, change->value);
    bool is_at_tail = is_last && change->event != EVENT_LPUSH;
    translation_extend_on(translation, is_at_tail || index > 0 ? "RPUSH" : "LPUSH", ref->key);
    translation_add(translation, change->value);
    return true;
}

/* Marks the elements, and removes what is marked. The runs that one LREM has removed share that
 * last step, which searches the list. */
static void remove_inside(struct translation *translation, const struct key_ref *ref, size_t index,
                          size_t count)
{
    uint64_t *notes = translation->last.notes;
    size_t marked_count = 0;
    size_t first_gap = index;
    size_t last_gap = index;
    size_t start = index;
    if (translation_is_at(translation, REMOVE_MARKED, ref->key) &&
        (index >= notes[LAST_GAP] || index + count <= notes[FIRST_GAP])) {
        translation_retract(translation);
        marked_count = notes[MARKED_COUNT];
        if (index >= notes[LAST_GAP]) {
            first_gap = notes[FIRST_GAP];
            start += marked_count;
        } else {
            last_gap = notes[LAST_GAP] - count;
        }
    }
    for (size_t i = 0; i < count; i++)
        replace(translation, ref->key, start + i, translation->placeholder);
    marked_count += count;
    bool is_near_tail = first_gap > list_length(ref->entry) / 2;
    translation_begin_on(translation, REMOVE_MARKED, ref->key);
    translation_add_integer(translation, (int64_t)marked_count * (is_near_tail ? -1 : 1));
    translation_add(translation, translation->placeholder);
    notes[MARKED_COUNT] = marked_count;
    notes[FIRST_GAP] = first_gap;
    notes[LAST_GAP] = last_gap;
}

static void remove_run(struct translation *translation, const struct key_ref *ref, size_t index,
                       size_t count)
{
    if (index > 0 && index < list_length(ref->entry)) {
        remove_inside(translation, ref, index, count);
    } else if (count == 1) {
        translation_begin_on(translation, index == 0 ? "LPOP" : "RPOP", ref->key);
    } else {
        translation_begin_on(translation, "LTRIM", ref->key);
        translation_add_integer(translation, index == 0 ? (int64_t)count : 0);
        translation_add_integer(translation, (int64_t)index - 1);
    }
}

bool list_translate(struct translation *translation, const struct key_ref *ref,
                    const struct change *change)
{
    switch (change->kind) {
    case CHANGE_LIST_INSERT:
        return insert(translation, ref, change);
    case CHANGE_LIST_REPLACE:
        replace(translation, ref->key, (size_t)change->number, change->value);
        return true;
    case CHANGE_LIST_REMOVE:
        remove_run(translation, ref, (size_t)change->number, change->detail);
        return true;
    default:
        /* A list that is ahead of its changes would misplace them. */
        return list_length(ref->entry) == 0;
    }
}
