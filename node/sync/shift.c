#include "node/sync/shift.h"

#include "node/store/keyspace/date.h"
#include "node/types/descriptor/descriptor.h"

#include <sys/param.h>

static const struct type_descriptor *type_of(struct store *store, const struct change *change)
{
    const struct entry *entry = key_find_stored(store, change->database, change->key).entry;
    return entry != NULL ? type_descriptor_of(entry->type) : NULL;
}

static bool holds_deadline(struct store *store, const struct change *change)
{
    if (change->kind != CHANGE_PUT)
        return change->kind == CHANGE_SET || change->kind == CHANGE_CREATE ||
               change->kind == CHANGE_DEADLINE;
    const struct type_descriptor *type = type_of(store, change);
    return type != NULL && type->ops.expire_members != NULL;
}

void change_shift_deadline(struct store *store, struct change *change, int64_t shift_ms)
{
    int64_t shifted_ms;
    if (change->number < DATE_NEVER_MS && holds_deadline(store, change) &&
        !__builtin_add_overflow(change->number, shift_ms, &shifted_ms))
        change->number = MAX(shifted_ms, 0);
}

void change_shift_times(struct store *store, struct change *change, int64_t shift_ms,
                        struct buffer *room)
{
    const struct type_descriptor *type =
        change->kind == CHANGE_EDIT ? type_of(store, change) : NULL;
    if (type != NULL && type->shift_times != NULL)
        type->shift_times(change, shift_ms, room);
    else
        change_shift_deadline(store, change, shift_ms);
}
