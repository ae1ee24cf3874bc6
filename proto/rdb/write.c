#include "proto/rdb/write.h"

#include "proto/number.h"
#include "proto/rdb/compress.h"
#include "proto/rdb/output.h"

#include <sys/param.h>

enum {
    INTEGER_LEN_MAX = sizeof "-2147483648" - 1,
    COMPRESSED_LEN_MIN = 21,
};

#define IS_COMPRESSED (UINT64_C(1) << 63)

void rdb_write_header(struct buffer *out, enum rdb_version version)
{
    if (version == RDB_VERSION_VALKEY)
        buffer_printf(out, "VALKEY%03d", version);
    else
        buffer_printf(out, "REDIS%04d", version);
}

void rdb_write_note(struct rdb_writer *writer, struct slice name, struct slice value)
{
    rdb_put_byte(writer->out, RDB_NOTE);
    rdb_write_string(writer, name);
    rdb_write_string(writer, value);
}

void rdb_write_function(struct rdb_writer *writer, struct slice source)
{
    rdb_put_byte(writer->out, RDB_FUNCTION);
    rdb_write_string(writer, source);
}

void rdb_write_database(struct rdb_writer *writer, unsigned database)
{
    rdb_put_byte(writer->out, RDB_DATABASE);
    rdb_put_length(writer->out, database);
}

void rdb_write_sizes(struct rdb_writer *writer, size_t key_count, size_t deadline_count)
{
    rdb_put_byte(writer->out, RDB_DATABASE_SIZES);
    rdb_put_length(writer->out, key_count);
    rdb_put_length(writer->out, deadline_count);
}

void rdb_write_deadline(struct rdb_writer *writer, int64_t deadline_ms)
{
    if (deadline_ms % 1000 == 0 && (uint64_t)deadline_ms / 1000 <= INT32_MAX) {
        rdb_put_byte(writer->out, RDB_DEADLINE_SECONDS);
        rdb_put_unsigned(writer->out, (uint64_t)deadline_ms / 1000, sizeof(int32_t));
        return;
    }
    rdb_put_byte(writer->out, RDB_DEADLINE_MS);
    rdb_put_unsigned(writer->out, (uint64_t)deadline_ms, sizeof deadline_ms);
}

void rdb_write_seal(struct rdb_writer *writer, size_t start)
{
    rdb_put_unsigned(writer->out, writer->version, sizeof(uint16_t));
    uint64_t checksum = rdb_checksum(0, slice_after(buffer_slice(writer->out), start));
    rdb_put_unsigned(writer->out, checksum, sizeof checksum);
}

static inline void add_span(struct rdb_writer *writer, enum rdb_span_kind kind, struct slice text,
                            uint64_t number)
{
    *BUFFER_PUSH(writer->spans, struct rdb_span) =
        (struct rdb_span){kind, writer->out->len, text.len, number};
    buffer_append(writer->out, text);
}

static bool put_as_integer(struct buffer *out, struct slice text)
{
    int64_t integer;
    if (!number_parse_integer(text, &integer) || integer != (int32_t)integer)
        return false;
    unsigned rank = (integer != (int8_t)integer) + (integer != (int16_t)integer);
    rdb_put_byte(out, RDB_INTEGER_8 + rank);
    rdb_put_unsigned(out, (uint64_t)integer, 1U << rank);
    return true;
}

void rdb_write_string(struct rdb_writer *writer, struct slice text)
{
    if (writer->spans != NULL) {
        if (text.len >= COMPRESSED_LEN_MIN) {
            add_span(writer, SPAN_STRING, text, 0);
            return;
        }
        if (text.len - 1 < INTEGER_LEN_MAX && text.data[0] <= '9' &&
            put_as_integer(writer->out, text))
            return;
    }
    rdb_put_length(writer->out, text.len);
    buffer_append(writer->out, text);
}

bool rdb_write_string_piece(struct rdb_writer *writer, struct slice text, uint64_t *progress,
                            size_t len)
{
    if (*progress == 0) {
        if (text.len <= len || writer->spans == NULL) {
            rdb_write_string(writer, text);
            return true;
        }
        if (compress_seems_worthwhile(text)) {
            add_span(writer, SPAN_LONG_START, SLICE(""), text.len);
            *progress = IS_COMPRESSED;
        } else {
            rdb_put_length(writer->out, text.len);
        }
    }
    size_t done = *progress & ~IS_COMPRESSED;
    size_t repeated = MIN(done, COMPRESS_WINDOW_BYTES);
    len = MIN(len, text.len - done);
    if ((*progress & IS_COMPRESSED) != 0)
        add_span(writer, SPAN_LONG_PIECE,
                 (struct slice){text.data + done - repeated, repeated + len}, repeated);
    else
        buffer_append(writer->out, (struct slice){text.data + done, len});
    *progress += len;
    return done + len == text.len;
}

void rdb_open_count(struct rdb_writer *writer)
{
    if (writer->spans != NULL) {
        add_span(writer, SPAN_COUNT, SLICE(""), RDB_COUNT_UNKNOWN);
        return;
    }
    rdb_put_byte(writer->out, RDB_LENGTH_32);
    writer->count_offset = writer->out->len;
    buffer_extend(writer->out, sizeof(uint32_t));
}

void rdb_close_count(struct rdb_writer *writer, uint32_t count)
{
    if (writer->spans == NULL) {
        count = htobe32(count);
        memcpy(writer->out->data + writer->count_offset, &count, sizeof count);
        return;
    }
    /* It is shorter if the draft that opened it is still here. */
    struct rdb_span *spans = BUFFER_ITEMS(writer->spans, struct rdb_span);
    for (size_t i = BUFFER_COUNT(writer->spans, struct rdb_span); i-- > 0;) {
        if (spans[i].kind == SPAN_COUNT) {
            spans[i].number = count;
            return;
        }
    }
    add_span(writer, SPAN_LATE_COUNT, SLICE(""), count);
}
