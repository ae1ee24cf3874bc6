#include "proto/json.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ID_DIGITS = 16
};

json_t *id_to_json(uint64_t id)
{
    return json_sprintf("%0*" PRIx64, ID_DIGITS, id);
}

bool id_parse(struct slice text, uint64_t *id)
{
    char digits[ID_DIGITS + 1];
    if (text.len != ID_DIGITS)
        return false;
    *slice_copy_to(digits, text) = '\0';
    *id = strtoull(digits, NULL, 16);
    return strspn(digits, "0123456789abcdef") == ID_DIGITS;
}

static int append(const char *text, size_t len, void *out)
{
    buffer_append(out, (struct slice){text, len});
    return 0;
}

void json_append_to(struct buffer *out, json_t *value)
{
    json_dump_callback(value, append, out, JSON_COMPACT);
    json_decref(value);
}
