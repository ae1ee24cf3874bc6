/* Fields in the JSON of etcd's gateway: bytes are base64, 64-bit numbers are strings, and a field
 * that is zero or empty is left out. */
#pragma once

#include "proto/buffer.h"

#include <jansson.h>

json_t *field_from_bytes(struct slice bytes);
json_t *field_from_number(int64_t number);
/* The key PREFIX/NAME. */
json_t *field_from_key(const char *prefix, struct slice name);
/* A request with the `key` and `range_end` of all keys under PREFIX/FOLDER/. */
json_t *fields_of_folder(const char *prefix, struct slice folder);

/* Both take a missing or malformed field, or object, as zero or empty. */
uint64_t field_number(const json_t *object, const char *name);
void field_append_bytes(const json_t *object, const char *name, struct buffer *bytes);

static inline int64_t field_revision(const json_t *object, const char *name)
{
    return (int64_t)(field_number(object, name) & INT64_MAX >> 1);
}
