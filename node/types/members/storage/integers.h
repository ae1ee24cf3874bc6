/* A small set of integers, read or made as numbers and not as texts. */
#pragma once

#include "node/types/members/storage/members.h"

enum {
    SET_INTEGERS_MAX = 512
};

/* The members of a small set of integers, ascending. */
struct integer_set {
    size_t count;
    int64_t items[SET_INTEGERS_MAX];
};

/* False if the set is not stored as integers. entry may be NULL. */
bool set_read_integers(const struct entry *entry, struct integer_set *set);
/* Like members_fill. */
void set_fill_integers(struct key_ref *ref, const struct integer_set *set, enum event event);
