#include "node/types/descriptor/descriptor.h"
#include "node/types/hash/commands.h"
#include "node/types/hash/rdb.h"
#include "node/types/hash/translate.h"
#include "node/types/members/storage/member_form.h"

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

const struct command_group GROUP_HASH = {"hash", "hash", TYPE_HASH, .argument_overhead_bytes = 8};

static const struct command_family *const FAMILIES[] = {
    &hash_commands,
    &hash_deadline_commands,
    &hash_getex_commands,
    NULL,
};

const struct type_descriptor hash_type = {
    .ops =
        {
            .name = "hash",
            .encoding = hash_encoding,
            .count_live_members = members_count,
            .expire_members = expire_fields,
            .members_expired_event = EVENT_HEXPIRED,
            MEMBERS_OPS,
        },
    .rdb = &hash_rdb_form,
    .families = FAMILIES,
    .translate = hash_translate,
};
