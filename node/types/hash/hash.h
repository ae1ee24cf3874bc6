/* Hashes: fields with values, and deadlines if they are given any. See also members.h. */
#pragma once

#include "node/types/members/storage/members.h"

/* Redis's limit, in the year 4199. Valkey has none. */
#define FIELD_DEADLINE_MAX_MS ((INT64_C(1) << 46) - 1)

/* A field holds no deadline after the year 10889, so a later one from Valkey becomes that. */
static inline int64_t hash_storable_deadline(int64_t deadline_ms)
{
    return deadline_ms < (int64_t)UINT48_MAX ? deadline_ms : (int64_t)UINT48_MAX;
}

/* For a change: like members_find, but first removes the field if it has expired. */
bool hash_claim(struct key_ref *ref, struct slice name, struct member *field);
