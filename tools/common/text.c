#include "tools/common/text.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

bool text_to_integer(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return errno == 0 && end > text && *end == '\0' && !isspace((unsigned char)*text);
}

const char *text_of(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

static bool is_utf8(struct slice bytes)
{
    json_t *checked = json_stringn(bytes.data, bytes.len);
    bool valid = checked != NULL;
    json_decref(checked);
    return valid;
}

/* The length of a C1 control character, or of a noncharacter that XML forbids. Otherwise 0. */
static size_t unprintable_len(struct slice utf8)
{
    const unsigned char *at = (const unsigned char *)utf8.data;
    if (at[0] == 0xc2 && at[1] < 0xa0)
        return 2;
    return at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe ? 3 : 0;
}

void text_append_printable(struct buffer *out, struct slice bytes)
{
    bool keeps_high_bytes = is_utf8(bytes);
    for (size_t i = 0, escaped_until = 0; i < bytes.len; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        if (keeps_high_bytes && i >= escaped_until)
            escaped_until = i + unprintable_len(slice_after(bytes, i));
        if (isprint(byte) || (byte >= 0x80 && keeps_high_bytes && i >= escaped_until))
            buffer_append_byte(out, (char)byte);
        else
            buffer_printf(out, "\\x%02x", byte);
    }
}

void text_append_reply(struct buffer *out, const redisReply *reply)
{
    switch (reply->type) {
    case REDIS_REPLY_NIL:
        buffer_append(out, SLICE("(nil)"));
        break;
    case REDIS_REPLY_INTEGER:
        buffer_printf(out, "%lld", reply->integer);
        break;
    case REDIS_REPLY_ARRAY:
        buffer_append_byte(out, '[');
        for (size_t i = 0; i < reply->elements; i++) {
            buffer_append(out, i > 0 ? SLICE(", ") : SLICE(""));
            text_append_reply(out, reply->element[i]);
        }
        buffer_append_byte(out, ']');
        break;
    default:
        buffer_append(out, reply->type == REDIS_REPLY_ERROR ? SLICE("(error) ") : SLICE(""));
        buffer_append(out, (struct slice){reply->str, reply->len});
    }
}

struct slice info_field(const char *info, const char *name)
{
    size_t name_len = strlen(name);
    for (const char *at = info; (at = strstr(at, name)) != NULL && *at != '\0'; at++)
        if ((at == info || at[-1] == '\n') && at[name_len] == ':')
            return (struct slice){at + name_len + 1, strcspn(at + name_len + 1, "\r\n")};
    return (struct slice){NULL, 0};
}

int64_t info_integer(const char *info, const char *name, int64_t absent)
{
    struct slice value = info_field(info, name);
    return value.data != NULL ? strtoll(value.data, NULL, 10) : absent;
}
