#include "proto/forwarded.h"

#include "proto/number.h"

#include <endian.h>

/* Little-endian on the wire. */
struct record_header {
    uint16_t kind;
    uint16_t flags;
    uint32_t slot;
    uint32_t serial;
    uint32_t database;
    uint32_t body_len;
};

void record_append(struct buffer *records, const struct record *record)
{
    struct record_header header = {
        .kind = htole16((uint16_t)record->kind),
        .flags = htole16((uint16_t)record->flags),
        .slot = htole32(record->session.slot),
        .serial = htole32(record->session.serial),
        .database = htole32(record->database),
        .body_len = htole32((uint32_t)record->body.len),
    };
    buffer_append(records, (struct slice){(const char *)&header, sizeof header});
    if (record->body.len > 0)
        buffer_append(records, record->body);
}

bool record_take(struct slice *bytes, struct record *record)
{
    struct record_header header;
    if (bytes->len < sizeof header)
        return false;
    memcpy(&header, bytes->data, sizeof header);
    struct slice body = {bytes->data + sizeof header, le32toh(header.body_len)};
    if (le16toh(header.kind) >= RECORD_KIND_COUNT || body.len > bytes->len - sizeof header)
        return false;
    *record = (struct record){le16toh(header.kind),
                              {le32toh(header.slot), le32toh(header.serial)},
                              le16toh(header.flags),
                              le32toh(header.database),
                              body};
    *bytes = slice_after(*bytes, sizeof header + body.len);
    return true;
}

size_t record_reply_len(struct slice bytes)
{
    size_t at = 0;
    for (size_t left = 1; left > 0; left--) {
        const char *line = bytes.data + at;
        const char *end = memchr(line, '\n', bytes.len - at);
        if (end == NULL || end - line < 2)
            return 0;
        at = (size_t)(end + 1 - bytes.data);
        bool is_string = line[0] == '$' || line[0] == '=' || line[0] == '!';
        if (!is_string && line[0] != '*' && line[0] != '%' && line[0] != '~')
            continue;
        int64_t count;
        if (!number_parse_integer((struct slice){line + 1, (size_t)(end - line - 2)}, &count) ||
            count > (int64_t)(bytes.len - at) - (is_string && count >= 0 ? 2 : 0))
            return 0;
        if (count >= 0 && is_string)
            at += (size_t)count + 2;
        else if (count >= 0)
            left += (size_t)count * (line[0] == '%' ? 2 : 1);
    }
    return at;
}
