#include "node/types/descriptor/descriptor.h"
#include "node/types/list/chunks.h"
#include "node/types/list/commands.h"
#include "node/types/list/list.h"
#include "node/types/list/rdb.h"
#include "node/types/list/translate.h"

#include <sys/param.h>

enum {
    REDIS_LISTPACK_BYTES = 8192,
};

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
        walk_send(sink, list_element_change(CHANGE_LIST_INSERT, (*sent)++, list_next(&iterator),
                                            EVENT_NONE));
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

static void list_prefetch(const struct entry *entry, unsigned round)
{
    chunks_prefetch(entry_pointer(entry), round);
}

static void each_element(const struct entry *entry, struct rank_range range, text_fn *visit,
                         void *context)
{
    struct list_iterator iterator;
    list_seek(&iterator, entry, range.first + (range.is_reversed ? range.count : 0));
    for (size_t i = 0; i < range.count; i++)
        visit(context, (range.is_reversed ? list_previous : list_next)(&iterator));
}

/* As in Redis, also a trim that removed nothing. */
static bool breaks_watch(const struct change *change)
{
    return change->event == EVENT_LTRIM;
}

const struct command_group GROUP_LIST = {"list", "list", .type = TYPE_LIST};

static const struct command_family *const FAMILIES[] = {
    &list_commands,
    &list_pop_commands,
    NULL,
};

const struct type_descriptor list_type = {
    .ops =
        {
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
        },
    .rdb = &list_rdb_form,
    .families = FAMILIES,
    .translate = list_translate,
    .sortable = {list_length, each_element, .has_order = true},
    .breaks_watch = breaks_watch,
};
