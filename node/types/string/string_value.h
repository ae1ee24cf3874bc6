/* Strings. The value is the entry's value bytes; key_set_string replaces it whole. */
#pragma once

#include "node/store/keyspace/key.h"

/* No limit that a user sets can be above this, and no change from a stream may pass it. */
#define STRING_LEN_MAX ((size_t)1 << 30)

static inline struct slice string_or_empty(const struct entry *entry)
{
    return entry != NULL ? entry_value(entry) : SLICE("");
}

/* Writes bytes at offset into an existing string, which is padded with zeroes up to there. */
void string_patch(struct key_ref *ref, size_t offset, struct slice bytes, enum event event);
