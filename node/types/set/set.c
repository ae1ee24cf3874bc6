#include "node/types/set/set.h"

#include "node/types/members/member_form.h"

bool set_has(const struct entry *entry, struct slice name)
{
    struct member member;
    return entry != NULL && members_find(entry, name, &member);
}

static const char *set_encoding(const struct entry *entry)
{
    if (entry->variant)
        return "intset";
    return entry->indirect || records_have_long_text(entry) ? "hashtable" : "listpack";
}

const struct value_ops set_ops = {.name = "set", .encoding = set_encoding, MEMBERS_OPS};
