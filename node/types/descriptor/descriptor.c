#include "node/types/descriptor/descriptor.h"

/* An event may be about a key that is gone, which has no rules of its own. */
static const struct type_descriptor *descriptor_for(struct store *store,
                                                    const struct change *change)
{
    const struct entry *entry = key_find_stored(store, change->database, change->key).entry;
    return type_descriptor_of(entry != NULL ? entry->type : TYPE_PLAIN);
}

bool change_breaks_watch(struct store *store, const struct change *change)
{
    const struct type_descriptor *type = descriptor_for(store, change);
    return type->breaks_watch != NULL ? type->breaks_watch(change) : change->kind == CHANGE_EDIT;
}

bool change_wakes_blocked(struct store *store, const struct change *change)
{
    if (change->kind != CHANGE_EDIT)
        return change->kind != CHANGE_EVENT;
    const struct type_descriptor *type = descriptor_for(store, change);
    return type->wakes_blocked == NULL || type->wakes_blocked(change);
}
