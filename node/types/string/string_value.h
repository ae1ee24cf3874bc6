/* Strings. The value is the entry's value bytes; key_set_string replaces it whole. */
#pragma once

#include "node/store/keyspace/key.h"

static inline struct slice string_or_empty(const struct entry *entry)
{
    return entry != NULL ? entry_value(entry) : SLICE("");
}

/* Writes bytes at offset into an existing string, which is padded with zeroes up to there. */
void string_patch(struct key_ref *ref, size_t offset, struct slice bytes, enum event event);
