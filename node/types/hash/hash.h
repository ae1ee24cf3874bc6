/* Hashes: fields with values, and deadlines if they are given any. See also members.h. */
#pragma once

#include "node/types/members/storage/members.h"

/* Redis's limit, in the year 4199. Valkey has none, and a later deadline from there is kept. */
#define FIELD_DEADLINE_MAX_MS ((INT64_C(1) << 46) - 1)

/* For a change: like members_find, but first removes the field if it has expired. */
bool hash_claim(struct key_ref *ref, struct slice name, struct member *field);
