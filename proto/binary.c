#include "proto/binary.h"

#include <endian.h>

static struct slice take_bytes(struct binary_reader *reader, uint64_t len)
{
    reader->has_failed |= len > reader->rest.len;
    if (reader->has_failed)
        return SLICE("");
    struct slice taken = {reader->rest.data, len};
    reader->rest = slice_after(reader->rest, len);
    return taken;
}

void binary_put(struct buffer *bytes, uint64_t number)
{
    number = htole64(number);
    buffer_append(bytes, (struct slice){(const char *)&number, sizeof number});
}

uint64_t binary_take(struct binary_reader *reader)
{
    uint64_t number = 0;
    slice_copy_to((char *)&number, take_bytes(reader, sizeof number));
    return le64toh(number);
}

void binary_put_text(struct buffer *bytes, struct slice text)
{
    binary_put(bytes, text.len);
    buffer_append(bytes, text);
}

struct slice binary_take_text(struct binary_reader *reader)
{
    return take_bytes(reader, binary_take(reader));
}

void binary_put_slots(struct buffer *bytes, const struct slot_set *slots)
{
    struct buffer text = {0};
    struct slot_range range;
    for (unsigned from = 0; slot_set_next_range(slots, from, &range); from = range.last + 1) {
        *BUFFER_PUSH(&text, uint16_t) = htole16((uint16_t)range.first);
        *BUFFER_PUSH(&text, uint16_t) = htole16((uint16_t)range.last);
    }
    binary_put_text(bytes, buffer_slice(&text));
    buffer_free(&text);
}

void binary_take_slots(struct binary_reader *reader, struct slot_set *slots)
{
    uint16_t ends[2];
    struct slice text = binary_take_text(reader);
    *slots = (struct slot_set){0};
    reader->has_failed |= text.len % sizeof ends != 0;
    for (unsigned least = 0; text.len > 0 && !reader->has_failed;
         text = slice_after(text, sizeof ends)) {
        memcpy(ends, text.data, sizeof ends);
        struct slot_range range = {le16toh(ends[0]), le16toh(ends[1])};
        reader->has_failed =
            range.first < least || range.last < range.first || range.last >= SLOT_COUNT;
        if (!reader->has_failed)
            slot_set_add_range(slots, range);
        least = range.last + 1;
    }
}
