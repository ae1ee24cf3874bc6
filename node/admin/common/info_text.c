#include "node/admin/common/info_text.h"

#include "proto/number.h"

#include <ctype.h>

/* There are hundreds of these, and printf would be most of what they cost. */
static void append_field(struct buffer *text, const char *name, struct slice value)
{
    buffer_append(text, slice_of(name));
    buffer_append_byte(text, ':');
    buffer_append(text, value);
    buffer_append(text, SLICE("\r\n"));
}

void info_integer(struct buffer *text, const char *name, int64_t value)
{
    char room[NUMBER_TEXT_MAX];
    append_field(text, name, number_format_integer(room, value));
}

void info_count(struct buffer *text, const char *name, uint64_t value)
{
    char room[NUMBER_TEXT_MAX];
    append_field(text, name, number_format_unsigned(room, value));
}

void info_ratio(struct buffer *text, const char *name, double value)
{
    buffer_printf(text, "%s:%.2f\r\n", name, value);
}

void info_text(struct buffer *text, const char *name, const char *value)
{
    buffer_append(text, slice_of(name));
    buffer_append_byte(text, ':');
    for (; *value != '\0'; value++)
        buffer_append_byte(text, iscntrl((unsigned char)*value) ? '_' : *value);
    buffer_append(text, SLICE("\r\n"));
}

void info_bytes(struct buffer *text, const char *name, size_t bytes)
{
    info_count(text, name, bytes);
    const char *unit = "BKMGTPE";
    double amount = (double)bytes;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    buffer_printf(text, "%s_human:%.*f%c\r\n", name, *unit == 'B' ? 0 : 2, amount, *unit);
}

void admin_add_info(struct admin *admin, const char *section, info_fn *write, void *context)
{
    *BUFFER_PUSH(&admin->info_sources, struct info_source) =
        (struct info_source){section, write, context};
}

void admin_add_memory(struct admin *admin, const char *field, memory_fn *measure, void *context)
{
    *BUFFER_PUSH(&admin->memory_sources, struct memory_source) =
        (struct memory_source){field, measure, context};
}
