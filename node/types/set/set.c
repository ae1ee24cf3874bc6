#include "node/types/set/set.h"

bool set_has(const struct entry *entry, struct slice name)
{
    struct member member;
    return entry != NULL && members_find(entry, name, &member);
}
