#include "proto/rdb/finish.h"

#include "proto/rdb/output.h"

enum {
    HEADER_BYTES = sizeof "REDIS0009" - 1,
    COMPRESSED_HEAD_MAX = 1 + 2 * (1 + sizeof(uint32_t)),
    LENGTH_CLASS_BYTES = 32,
    MISSES_MAX = 1024,
    RETRY_INTERVAL = 31,
};

/* The checksum's polynomial, with the bit of x to the power of 0 highest. */
#define POLYNOMIAL UINT64_C(0x95ac9329ac4bc9b5)
#define POLYNOMIAL_ONE (UINT64_C(1) << 63)

/* Gaps */

static uint64_t multiply(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    for (; a != 0; a <<= 1) {
        product ^= (a & POLYNOMIAL_ONE) != 0 ? b : 0;
        b = b >> 1 ^ ((b & 1) != 0 ? POLYNOMIAL : 0);
    }
    return product;
}

static uint64_t checksum_after_zeroes(uint64_t checksum, uint64_t count)
{
    for (uint64_t power = POLYNOMIAL_ONE >> 8; count > 0; count >>= 1) {
        if ((count & 1) != 0)
            checksum = multiply(checksum, power);
        power = multiply(power, power);
    }
    return checksum;
}

static uint64_t length_so_far(const struct rdb_finisher *finisher)
{
    return finisher->cleared_len + finisher->out.len;
}

static void leave_gap(struct rdb_finisher *finisher, size_t len)
{
    finisher->gap_offset = length_so_far(finisher);
    memset(buffer_extend(&finisher->out, len), 0, len);
}

/* The checksum is linear, so bytes that replace zeroes add their own to it. */
static void fill_gap(struct rdb_finisher *finisher, uint64_t offset, struct slice bytes)
{
    if (offset >= finisher->cleared_len) {
        slice_copy_to(finisher->out.data + (offset - finisher->cleared_len), bytes);
        return;
    }
    struct rdb_patch *patch = BUFFER_PUSH(&finisher->patches, struct rdb_patch);
    *patch = (struct rdb_patch){offset, .len = bytes.len};
    slice_copy_to(patch->bytes, bytes);
    finisher->checksum ^=
        checksum_after_zeroes(rdb_checksum(0, bytes), finisher->cleared_len - offset - bytes.len);
}

static void open_count(struct rdb_finisher *finisher)
{
    rdb_put_byte(&finisher->out, RDB_LENGTH_32);
    leave_gap(finisher, sizeof(uint32_t));
}

static void close_count(struct rdb_finisher *finisher, uint64_t count)
{
    uint32_t bytes = htobe32((uint32_t)count);
    fill_gap(finisher, finisher->gap_offset, (struct slice){(const char *)&bytes, sizeof bytes});
}

/* Strings */

static inline void put_as_it_is(struct buffer *out, struct slice text)
{
    rdb_put_length(out, text.len);
    buffer_append(out, text);
}

/* True if it has shrunk. */
static bool put_string(struct rdb_finisher *finisher, struct slice text)
{
    struct buffer *out = &finisher->out;
    size_t start = out->len;
    char *room = buffer_reserve(out, COMPRESSED_HEAD_MAX + compress_room_needed(text.len)) +
                 COMPRESSED_HEAD_MAX;
    size_t len = compress_piece(&finisher->compressor, text, 0, room);
    rdb_put_byte(out, RDB_COMPRESSED);
    rdb_put_length(out, len);
    if (out->len - start + len >= text.len) {
        out->len = start;
        put_as_it_is(out, text);
        return false;
    }
    rdb_put_length(out, text.len);
    memmove(buffer_extend(out, len), room, len);
    return true;
}

/* Trying is most of what a short string costs. Once very many of about one length have not shrunk,
 * as with tokens or ciphertext, only some are tried, until one does. */
static inline void put_string_by_experience(struct rdb_finisher *finisher, struct slice text)
{
    size_t class = text.len / LENGTH_CLASS_BYTES;
    if (class >= RDB_LENGTH_CLASSES) {
        put_string(finisher, text);
        return;
    }
    uint32_t *miss_count = &finisher->miss_counts[class];
    if (++*miss_count > MISSES_MAX && *miss_count % RETRY_INTERVAL != 0)
        put_as_it_is(&finisher->out, text);
    else if (put_string(finisher, text))
        *miss_count = 0;
}

static void start_long_string(struct rdb_finisher *finisher, uint64_t len)
{
    rdb_put_byte(&finisher->out, RDB_COMPRESSED);
    open_count(finisher);
    rdb_put_length(&finisher->out, len);
    finisher->long_left = len;
    finisher->long_start = length_so_far(finisher);
}

static void put_long_piece(struct rdb_finisher *finisher, struct slice text, size_t history_len)
{
    char *room = buffer_reserve(&finisher->out, compress_room_needed(text.len));
    finisher->out.len += compress_piece(&finisher->compressor, text, history_len, room);
    finisher->long_left -= text.len - history_len;
    if (finisher->long_left == 0)
        close_count(finisher, length_so_far(finisher) - finisher->long_start);
}

/* Drafts */

static void finish_span(struct rdb_finisher *finisher, const struct rdb_span *span,
                        struct slice bytes)
{
    switch (span->kind) {
    case SPAN_STRING:
        put_string_by_experience(finisher, bytes);
        break;
    case SPAN_COUNT:
        if (span->number == RDB_COUNT_UNKNOWN)
            open_count(finisher);
        else
            rdb_put_length(&finisher->out, span->number);
        break;
    case SPAN_LATE_COUNT:
        close_count(finisher, span->number);
        break;
    case SPAN_LONG_START:
        start_long_string(finisher, span->number);
        break;
    case SPAN_LONG_PIECE:
        put_long_piece(finisher, bytes, span->number);
        break;
    }
}

void rdb_finish_start(struct rdb_finisher *finisher)
{
    leave_gap(finisher, HEADER_BYTES);
}

void rdb_finish_draft(struct rdb_finisher *finisher, struct slice bytes, const struct buffer *spans)
{
    size_t done = 0;
    for (size_t i = 0; i < BUFFER_COUNT(spans, struct rdb_span); i++) {
        const struct rdb_span *span = BUFFER_ITEMS(spans, struct rdb_span) + i;
        buffer_append(&finisher->out, (struct slice){bytes.data + done, span->offset - done});
        finish_span(finisher, span, (struct slice){bytes.data + span->offset, span->len});
        done = span->offset + span->len;
    }
    buffer_append(&finisher->out, slice_after(bytes, done));
}

void rdb_finish_end(struct rdb_finisher *finisher, enum rdb_version version)
{
    struct buffer header = {0};
    rdb_write_header(&header, version);
    fill_gap(finisher, 0, buffer_slice(&header));
    buffer_free(&header);
    rdb_put_byte(&finisher->out, RDB_END);
    rdb_put_unsigned(&finisher->out, rdb_checksum(finisher->checksum, buffer_slice(&finisher->out)),
                     sizeof(uint64_t));
}

void rdb_finisher_clear(struct rdb_finisher *finisher)
{
    finisher->checksum = rdb_checksum(finisher->checksum, buffer_slice(&finisher->out));
    finisher->cleared_len += finisher->out.len;
    finisher->out.len = finisher->patches.len = 0;
}

void rdb_finisher_free(struct rdb_finisher *finisher)
{
    buffer_free(&finisher->out);
    buffer_free(&finisher->patches);
}
