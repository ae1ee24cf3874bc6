#include "node/types/hash/hash.h"

bool hash_claim(struct key_ref *ref, struct slice name, struct member *field)
{
    if (!members_find(ref->entry, name, field) || field->deadline_ms >= key_hiding_time(ref->store))
        return field->is_stored;
    members_remove(ref, field);
    key_announce(ref, EVENT_HEXPIRED);
    ref->store->stats.expired_members++;
    return members_find(ref->entry, name, field);
}
