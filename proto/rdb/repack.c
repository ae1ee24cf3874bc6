#include "proto/rdb/repack.h"

#include "proto/rdb/output.h"
#include "proto/rdb/packed.h"

#include <math.h>
#include <sys/param.h>

enum {
    ZIPLIST_HEADER_BYTES = 10,
    ZIPLIST_IMMEDIATE_MAX = 12,
};

struct ziplist {
    struct buffer *out;
    size_t last_offset;
    size_t count;
};

/* A draft has no compressed strings. */
static inline struct packed_item take_item(struct rdb_input *items)
{
    unsigned first = (uint8_t)items->rest.data[0];
    if (first >= RDB_INTEGER_8) {
        rdb_take_byte(items);
        return (struct packed_item){.number =
                                        rdb_take_signed(items, 1U << (first - RDB_INTEGER_8))};
    }
    struct slice text = rdb_take_string(items, NULL);
    int64_t integer;
    if (text.len > 0 && text.data[0] <= '9' && number_parse_integer(text, &integer))
        return (struct packed_item){.number = integer};
    return (struct packed_item){text.data, (int64_t)text.len};
}

static size_t width_of(int64_t integer)
{
    return integer == (int16_t)integer ? 2 : integer == (int32_t)integer ? 4 : 8;
}

static void put_integer(struct buffer *out, int64_t integer)
{
    static const uint8_t prefixes[] = {[1] = ZIPLIST_INTEGER_8,
                                       [2] = ZIPLIST_INTEGER_16,
                                       [3] = ZIPLIST_INTEGER_24,
                                       [4] = ZIPLIST_INTEGER_32,
                                       [8] = ZIPLIST_INTEGER_64};
    if (integer >= 0 && integer <= ZIPLIST_IMMEDIATE_MAX) {
        rdb_put_byte(out, ZIPLIST_ZERO + (unsigned)integer);
        return;
    }
    size_t width = integer == (int8_t)integer ? 1 : width_of(integer);
    width -= width == 4 && integer >= -(1 << 23) && integer < 1 << 23;
    rdb_put_byte(out, prefixes[width]);
    rdb_put_unsigned(out, (uint64_t)integer, width);
}

static inline void add_item(struct ziplist *ziplist, struct packed_item item)
{
    struct buffer *out = ziplist->out;
    size_t previous_len = out->len - ziplist->last_offset;
    ziplist->last_offset = out->len;
    ziplist->count++;
    rdb_put_byte(out, MIN(previous_len, LONG_LENGTH_MARK));
    if (previous_len >= LONG_LENGTH_MARK)
        rdb_put_unsigned(out, previous_len, sizeof(uint32_t));
    if (item.text == NULL) {
        put_integer(out, item.number);
        return;
    }
    /* A ziplist states the length of a text as RDB does. */
    rdb_put_length(out, (uint64_t)item.number);
    buffer_append(out, (struct slice){item.text, (size_t)item.number});
}

static void add_score(struct ziplist *ziplist, uint64_t bits)
{
    double score;
    memcpy(&score, &bits, sizeof score);
    if (fabs(score) < 0x1p53 && score == (double)(int64_t)score) {
        add_item(ziplist, (struct packed_item){.number = (int64_t)score});
        return;
    }
    char room[NUMBER_TEXT_MAX];
    struct slice text = number_format_double(room, score);
    add_item(ziplist, (struct packed_item){text.data, (int64_t)text.len});
}

static void fill_ziplist(struct rdb_input *items, bool has_scores, struct buffer *out)
{
    buffer_extend(out, ZIPLIST_HEADER_BYTES);
    struct ziplist ziplist = {out, .last_offset = out->len};
    while (items->rest.len > 0) {
        add_item(&ziplist, take_item(items));
        if (has_scores)
            add_score(&ziplist, rdb_take_unsigned(items, sizeof(double)));
    }
    rdb_put_byte(out, END_MARK);
    size_t len = out->len;
    out->len = 0;
    rdb_put_unsigned(out, len, sizeof(uint32_t));
    rdb_put_unsigned(out, ziplist.last_offset, sizeof(uint32_t));
    rdb_put_unsigned(out, MIN(ziplist.count, COUNT_UNKNOWN), sizeof(uint16_t));
    out->len = len;
}

static void fill_intset(struct rdb_input *items, struct buffer *out)
{
    size_t width = 0;
    size_t count = 0;
    for (struct rdb_input ahead = *items; ahead.rest.len > 0; count++) {
        size_t needed = width_of(take_item(&ahead).number);
        width = MAX(width, needed);
    }
    rdb_put_unsigned(out, width, sizeof(uint32_t));
    rdb_put_unsigned(out, count, sizeof(uint32_t));
    while (items->rest.len > 0)
        rdb_put_unsigned(out, (uint64_t)take_item(items).number, width);
}

enum rdb_code rdb_repack(enum rdb_code code, struct rdb_input *items, struct buffer *packed)
{
    packed->len = 0;
    if (code == RDB_SET) {
        fill_intset(items, packed);
        return RDB_SET_INTSET;
    }
    fill_ziplist(items, code == RDB_ZSET, packed);
    return code == RDB_LIST ? RDB_LIST_ZIPLIST
                            : (code == RDB_ZSET ? RDB_ZSET_ZIPLIST : RDB_HASH_ZIPLIST);
}
