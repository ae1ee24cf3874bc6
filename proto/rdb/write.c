#include "proto/rdb/write.h"

#include "proto/rdb/output.h"

#include <liblzf/lzf.h>

enum {
    COMPRESSED_LEN_MIN = 128,
    COMPRESSED_HEAD_MAX = 11,
};

void rdb_write_header(struct rdb_writer *writer)
{
    if (writer->version == RDB_VERSION_VALKEY)
        buffer_printf(writer->out, "VALKEY%03d", writer->version);
    else
        buffer_printf(writer->out, "REDIS%04d", writer->version);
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

void rdb_write_database(struct rdb_writer *writer, unsigned database, size_t key_count,
                        size_t deadline_count)
{
    rdb_put_byte(writer->out, RDB_DATABASE);
    rdb_put_length(writer->out, database);
    rdb_put_byte(writer->out, RDB_DATABASE_SIZES);
    rdb_put_length(writer->out, key_count);
    rdb_put_length(writer->out, deadline_count);
}

void rdb_write_deadline(struct rdb_writer *writer, int64_t deadline_ms)
{
    rdb_put_byte(writer->out, RDB_DEADLINE_MS);
    rdb_put_unsigned(writer->out, (uint64_t)deadline_ms, sizeof deadline_ms);
}

void rdb_write_end(struct rdb_writer *writer, uint64_t checksum)
{
    rdb_put_byte(writer->out, RDB_END);
    checksum = rdb_checksum(checksum, buffer_slice(writer->out));
    rdb_put_unsigned(writer->out, checksum, sizeof checksum);
}

void rdb_write_seal(struct rdb_writer *writer, size_t start)
{
    rdb_put_unsigned(writer->out, writer->version, sizeof(uint16_t));
    uint64_t checksum = rdb_checksum(0, slice_after(buffer_slice(writer->out), start));
    rdb_put_unsigned(writer->out, checksum, sizeof checksum);
}

/* False if it would not get shorter. */
static __attribute__((noinline)) bool put_compressed(struct buffer *out, struct slice text)
{
    char *room = buffer_reserve(out, text.len) + COMPRESSED_HEAD_MAX;
    size_t len = lzf_compress(text.data, text.len, room, text.len - COMPRESSED_HEAD_MAX);
    if (len == 0)
        return false;
    rdb_put_byte(out, RDB_COMPRESSED);
    rdb_put_length(out, len);
    rdb_put_length(out, text.len);
    memmove(buffer_extend(out, len), room, len);
    return true;
}

void rdb_write_string(struct rdb_writer *writer, struct slice text)
{
    if (text.len >= COMPRESSED_LEN_MIN && writer->compresses && put_compressed(writer->out, text))
        return;
    rdb_put_length(writer->out, text.len);
    buffer_append(writer->out, text);
}
