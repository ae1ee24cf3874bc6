#include "tools/lab/base/output.h"

#include "tools/common/text.h"

json_t *printable_string(const char *text)
{
    struct buffer printable = {0};
    text_append_printable(&printable, slice_of(text));
    json_t *string = json_string(text_of(&printable));
    buffer_free(&printable);
    return string;
}

void append_shortened(struct buffer *out, struct slice text, size_t len_max)
{
    size_t len = text.len < len_max ? text.len : len_max;
    while (len < text.len && len + 3 > len_max && (text.data[len] & 0xc0) == 0x80)
        len--;
    text_append_printable(out, (struct slice){text.data, len});
    buffer_append(out, len < text.len ? SLICE("\u2026") : SLICE(""));
}

static void print(json_t *value, size_t flags)
{
    json_dumpf(value, stdout, flags);
    putchar('\n');
    json_decref(value);
}

void output_json(json_t *value)
{
    print(value, JSON_INDENT(2));
}

void output_json_line(json_t *value)
{
    print(value, JSON_COMPACT);
}
