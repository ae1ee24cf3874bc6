#include "node/types/hash/hash.h"

#include "node/types/members/member_form.h"

bool hash_claim(struct key_ref *ref, struct slice name, struct member *field)
{
    if (!members_find(ref->entry, name, field) || field->deadline_ms >= key_hiding_time(ref->store))
        return field->is_stored;
    members_remove(ref, field);
    key_announce(ref, EVENT_HEXPIRED);
    ref->store->stats.expired_members++;
    return members_find(ref->entry, name, field);
}

static bool all_fields_expired(const struct entry *entry, int64_t now_ms)
{
    return members_count(entry, now_ms) == 0;
}

/* A small hash is rid of all its due fields in one call. */
static size_t expire_fields(struct key_ref *ref)
{
    const struct member_form *form = form_of(ref->entry);
    struct member field;
    field.index = 0;
    size_t removed = 0;
    while (removed < SMALL_MEMBERS_MAX && form->next_due(ref->entry, ref->store->now_ms, &field)) {
        members_remove(ref, &field);
        removed++;
    }
    if (removed > 0)
        key_changed(ref, EVENT_HEXPIRED);
    return removed;
}

static const char *hash_encoding(const struct entry *entry)
{
    if (entry->indirect || records_have_long_text(entry))
        return "hashtable";
    return entry->timed_members ? "listpackex" : "listpack";
}

const struct value_ops hash_ops = {
    .name = "hash",
    .encoding = hash_encoding,
    .all_members_expired = all_fields_expired,
    .expire_members = expire_fields,
    MEMBERS_OPS,
};
