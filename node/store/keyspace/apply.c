#include "node/store/keyspace/apply.h"

#include "node/store/keyspace/key.h"
#include "node/store/keyspace/slot_state.h"
#include "node/store/keyspace/usage.h"

static bool apply_transfer(struct key_ref *source, const struct change *change)
{
    struct store *store = source->store;
    if (change->detail >= store->database_count ||
        (change->detail == change->database && slice_equal(change->key, change->member)))
        return false;
    struct key_ref target = key_find_stored(store, (unsigned)change->detail, change->member);
    if (source->entry == NULL) {
        /* The walk will send the target. */
        if (store->loading && target.entry != NULL)
            key_delete(&target, EVENT_NONE);
        return store->loading;
    }
    if (change->kind == CHANGE_RENAME)
        key_rename(source, &target, change->event);
    else
        key_copy(source, &target);
    return true;
}

static bool apply_to_key(struct store *store, const struct change *change)
{
    struct key_ref ref = key_find_stored(store, change->database, change->key);
    switch (change->kind) {
    case CHANGE_SET:
        key_set_string(&ref, change->value, change->number, change->event);
        return true;
    case CHANGE_CREATE:
        if (change->detail == TYPE_PLAIN || change->detail >= TYPE_COUNT)
            return false;
        key_create(&ref, (enum value_type)change->detail, change->number);
        return true;
    case CHANGE_RENAME:
    case CHANGE_COPY:
        return apply_transfer(&ref, change);
    default:
        break;
    }
    if (ref.entry == NULL)
        return store->loading;
    if (change->kind == CHANGE_DELETE) {
        store->usage->applied_evictions += change->event == EVENT_EVICTED;
        key_delete(&ref, change->event);
    } else if (change->kind == CHANGE_DEADLINE) {
        key_set_deadline(&ref, change->number, change->event);
    } else {
        return value_ops_of(ref.entry->type)->apply(&ref, change);
    }
    return true;
}

bool store_apply(struct store *store, const struct change *change)
{
    if (change->database >= store->database_count)
        return false;
    switch (change->kind) {
    case CHANGE_EVENT:
    case CHANGE_PUBLISH:
        store_emit(store, change);
        return true;
    case CHANGE_FLUSH:
        store_flush(store, change->database, change->detail != 0);
        return true;
    case CHANGE_SWAP:
        if (change->detail >= store->database_count)
            return false;
        store_swap(store, change->database, (unsigned)change->detail);
        return true;
    case CHANGE_FUNCTIONS:
        store_set_function(store, change->key, change->value);
        return true;
    case CHANGE_SLOTS:
        return store_apply_slot_state(store, change->value);
    default:
        return store->has_frozen_slots ? slots_apply_counted(store, change, apply_to_key)
                                       : apply_to_key(store, change);
    }
}
