#include "proto/rdb/packed.h"

#include "proto/rdb/output.h"

#include <sys/param.h>

enum {
    LISTPACK_HEADER_BYTES = 6,
};

static void give_up(struct rdb_input *input)
{
    rdb_refuse(input, "damage");
}

static void open_intset(struct unpacker *unpacker)
{
    struct rdb_input *input = &unpacker->input;
    size_t width = unpacker->integer_width = rdb_take_unsigned(input, sizeof(uint32_t));
    unpacker->stated_count = rdb_take_unsigned(input, sizeof(uint32_t));
    if (width != sizeof(int16_t) && width != sizeof(int32_t) && width != sizeof(int64_t))
        give_up(input);
}

struct unpacker unpacker_open(enum packing packing, struct slice bytes)
{
    struct unpacker unpacker = {.input.rest = bytes, .packing = packing, .stated_count = SIZE_MAX};
    struct rdb_input *input = &unpacker.input;
    if (packing == PACKING_INTSET) {
        open_intset(&unpacker);
        return unpacker;
    }
    if (packing == PACKING_ZIPMAP) {
        size_t pairs = rdb_take_byte(input);
        unpacker.stated_count = pairs < LONG_LENGTH_MARK ? 2 * pairs : SIZE_MAX;
    } else {
        if (rdb_take_unsigned(input, sizeof(uint32_t)) != bytes.len)
            give_up(input);
        if (packing == PACKING_ZIPLIST)
            rdb_take(input, sizeof(uint32_t)); /* where the last item is */
        size_t count = rdb_take_unsigned(input, sizeof(uint16_t));
        unpacker.stated_count = count < COUNT_UNKNOWN ? count : SIZE_MAX;
    }
    if (input->rest.len > 0 && (uint8_t)bytes.data[bytes.len - 1] == END_MARK)
        input->rest.len--;
    else
        give_up(input);
    return unpacker;
}

static inline struct packed_item text_item(struct rdb_input *input, size_t len)
{
    struct slice text = rdb_take(input, len);
    return (struct packed_item){text.data, (int64_t)text.len};
}

static inline struct packed_item integer_item(struct rdb_input *input, size_t width)
{
    return (struct packed_item){.number = rdb_take_signed(input, width)};
}

static inline struct packed_item take_listpack_body(struct rdb_input *input)
{
    unsigned first = rdb_take_byte(input);
    if (first < LISTPACK_TEXT_6)
        return (struct packed_item){.number = first};
    if (first < LISTPACK_INTEGER_13)
        return text_item(input, first - LISTPACK_TEXT_6);
    if (first < LISTPACK_TEXT_12)
        return (struct packed_item){.number = listpack_integer_13(first, rdb_take_byte(input))};
    if (first < LISTPACK_TEXT_32)
        return text_item(input, (first - LISTPACK_TEXT_12) << 8 | rdb_take_byte(input));
    switch (first) {
    case LISTPACK_TEXT_32:
        return text_item(input, rdb_take_unsigned(input, sizeof(uint32_t)));
    case LISTPACK_INTEGER_16:
        return integer_item(input, 2);
    case LISTPACK_INTEGER_24:
        return integer_item(input, 3);
    case LISTPACK_INTEGER_32:
        return integer_item(input, 4);
    case LISTPACK_INTEGER_64:
        return integer_item(input, 8);
    default:
        give_up(input);
        return (struct packed_item){0};
    }
}

static inline struct packed_item take_listpack_item(struct rdb_input *input)
{
    size_t len_before = input->rest.len;
    struct packed_item item = take_listpack_body(input);
    size_t size = len_before - input->rest.len;
    size_t stated_size = 0;
    /* Redis 7 and older put a zero before the largest size of each width but the first. */
    if (size > 1 << 7 && listpack_trailer_width(size + 1) > listpack_trailer_width(size) &&
        input->rest.len > 0 && input->rest.data[0] == 0)
        rdb_take_byte(input);
    for (size_t left = listpack_trailer_width(size); left > 0; left--)
        stated_size = stated_size << 7 | (rdb_take_byte(input) & 0x7f);
    if (stated_size != size)
        give_up(input);
    return item;
}

static size_t take_zip_length(struct rdb_input *input)
{
    size_t first = rdb_take_byte(input);
    if (first == END_MARK)
        give_up(input);
    return first < LONG_LENGTH_MARK ? first : rdb_take_unsigned(input, sizeof(uint32_t));
}

static struct packed_item take_ziplist_item(struct rdb_input *input)
{
    take_zip_length(input); /* of the item before */
    unsigned first = rdb_take_byte(input);
    if (first < ZIPLIST_TEXT_14)
        return text_item(input, first);
    if (first < ZIPLIST_TEXT_32)
        return text_item(input, (first - ZIPLIST_TEXT_14) << 8 | rdb_take_byte(input));
    if (first < ZIPLIST_INTEGER_16)
        return text_item(input, rdb_take_big_endian(input, sizeof(uint32_t)));
    switch (first) {
    case ZIPLIST_INTEGER_8:
        return integer_item(input, 1);
    case ZIPLIST_INTEGER_16:
        return integer_item(input, 2);
    case ZIPLIST_INTEGER_24:
        return integer_item(input, 3);
    case ZIPLIST_INTEGER_32:
        return integer_item(input, 4);
    case ZIPLIST_INTEGER_64:
        return integer_item(input, 8);
    default:
        if (first < ZIPLIST_ZERO || first == END_MARK)
            give_up(input);
        return (struct packed_item){.number = (int64_t)first - ZIPLIST_ZERO};
    }
}

static struct packed_item take_zipmap_item(struct rdb_input *input, bool is_value)
{
    size_t len = take_zip_length(input);
    size_t padding = is_value ? rdb_take_byte(input) : 0;
    struct packed_item item = text_item(input, len);
    rdb_take(input, padding);
    return item;
}

struct packed_item unpacker_take_any(struct unpacker *unpacker)
{
    struct rdb_input *input = &unpacker->input;
    size_t index = unpacker->taken_count++;
    if (unpacker->packing == PACKING_LISTPACK)
        return take_listpack_item(input);
    if (unpacker->packing == PACKING_INTSET)
        return unpacker->integer_width == sizeof(int16_t)   ? integer_item(input, sizeof(int16_t))
               : unpacker->integer_width == sizeof(int32_t) ? integer_item(input, sizeof(int32_t))
                                                            : integer_item(input, sizeof(int64_t));
    return unpacker->packing == PACKING_ZIPLIST ? take_ziplist_item(input)
                                                : take_zipmap_item(input, index % 2 == 1);
}

const char *unpacker_problem(const struct unpacker *unpacker)
{
    static const char *const problems[] = {
        [PACKING_LISTPACK] = "a damaged listpack",
        [PACKING_ZIPLIST] = "a damaged ziplist",
        [PACKING_INTSET] = "a damaged intset",
        [PACKING_ZIPMAP] = "a damaged zipmap",
    };
    bool adds_up =
        unpacker->stated_count == SIZE_MAX || unpacker->stated_count == unpacker->taken_count;
    return rdb_is_ok(&unpacker->input) && adds_up ? NULL : problems[unpacker->packing];
}

/* Writing */

void listpack_begin(struct buffer *listpack)
{
    listpack->len = 0;
    buffer_extend(listpack, LISTPACK_HEADER_BYTES);
}

void listpack_end(struct buffer *listpack, size_t item_count)
{
    buffer_append_byte(listpack, (char)END_MARK);
    uint64_t count = item_count < COUNT_UNKNOWN ? item_count : COUNT_UNKNOWN;
    uint64_t header = htole64(count << 32 | listpack->len);
    memcpy(listpack->data, &header, LISTPACK_HEADER_BYTES);
}

void intset_write(struct buffer *intset, const int64_t *integers, size_t count)
{
    int64_t widest = MAX(integers[count - 1], ~integers[0]);
    size_t width = widest <= INT16_MAX   ? sizeof(int16_t)
                   : widest <= INT32_MAX ? sizeof(int32_t)
                                         : sizeof(int64_t);
    intset->len = 0;
    rdb_put_unsigned(intset, width, sizeof(uint32_t));
    rdb_put_unsigned(intset, count, sizeof(uint32_t));
    char *at = buffer_reserve(intset, count * width + sizeof *integers);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = htole64((uint64_t)integers[i]);
        memcpy(at + i * width, &bits, sizeof bits);
    }
    intset->len += count * width;
}
