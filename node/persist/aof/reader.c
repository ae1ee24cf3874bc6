#include "node/persist/aof/reader.h"

#include "node/persist/disk/format.h"

#include <errno.h>
#include <inttypes.h>

enum {
    READ_BYTES = 256 << 10,
    SECTOR_BYTES = 512,
    TAIL_BYTES = 4096, /* more than a Welcome and a copy's end take */
};

void reader_describe(const struct reader *reader, const char *cause, struct buffer *error)
{
    buffer_printf(error, "Cannot load %s at offset %" PRIu64 ": %s", reader->path, reader->position,
                  cause);
}

static bool fail_by_errno(const struct reader *reader, struct buffer *error)
{
    reader_describe(reader, strerror(errno), error);
    return false;
}

static ssize_t read_at(const struct reader *reader, void *bytes, size_t len, uint64_t offset)
{
    return reader->disk->ops->read(reader->disk, reader->descriptor, bytes, len, offset);
}

/* A log that a node is writing is read as far as it went when it was opened. */
static bool read_more(struct reader *reader, struct buffer *error)
{
    struct buffer *input = &reader->input;
    uint64_t start = reader->position + input->len;
    size_t wanted = reader->size - start < READ_BYTES ? reader->size - start : READ_BYTES;
    ssize_t count = read_at(reader, buffer_reserve(input, wanted), wanted, start);
    if (count < 0)
        return fail_by_errno(reader, error);
    if (count == 0)
        reader->size = start;
    input->len += (size_t)count;
    return true;
}

static void consume(struct reader *reader, size_t count)
{
    buffer_drop_front(&reader->input, count);
    reader->position += count;
}

bool reader_open(struct reader *reader, struct disk *disk, const char *path, struct store *staging,
                 struct buffer *error)
{
    *reader = (struct reader){
        .disk = disk,
        .path = path,
        .descriptor = disk->ops->open(disk, path, OPEN_TO_READ),
        .replay.store = staging,
    };
    int64_t size = reader->descriptor >= 0 ? disk->ops->size(disk, reader->descriptor) : -1;
    if (size < 0)
        return fail_by_errno(reader, error);
    reader->size = (uint64_t)size;
    if (!read_more(reader, error))
        return false;
    struct buffer cause = {0};
    bool is_readable = format_check_header(buffer_slice(&reader->input), &cause);
    if (is_readable)
        consume(reader, FORMAT_HEADER_BYTES);
    else
        reader_describe(reader, cause.data, error);
    buffer_free(&cause);
    return is_readable;
}

static bool is_zero_from(const struct reader *reader, uint64_t start)
{
    static const char zeroes[8 * SECTOR_BYTES];
    char block[sizeof zeroes];
    ssize_t count;
    while ((count = read_at(reader, block, sizeof block, start)) > 0) {
        if (memcmp(block, zeroes, (size_t)count) != 0)
            return false;
        start += (uint64_t)count;
    }
    return count == 0;
}

/* After a loss of power, a file may have its new length but zeroes for its last sectors. */
static bool ends_in_unwritten_sectors(const struct reader *reader)
{
    const struct unit_reader *units = &reader->replay.reader;
    uint64_t frame_start = reader->position + units->verified_bytes;
    uint64_t frame_end = reader->position + units->wanted_bytes;
    uint64_t last_sector = (frame_end - 1) / SECTOR_BYTES * SECTOR_BYTES;
    return units->decoder.problem != NULL &&
           is_zero_from(reader, last_sector > frame_start ? last_sector : frame_start);
}

enum load_status reader_step(struct reader *reader, struct buffer *error)
{
    struct replay *replay = &reader->replay;
    if (!read_more(reader, error))
        return LOAD_FAILED;
    bool was_whole = replay->whole;
    struct slice rest = buffer_slice(&reader->input);
    enum frame_status status = replay_stream(replay, &rest);
    consume(reader, reader->input.len - rest.len);
    if (!was_whole)
        reader->copy_size = reader->position;
    if (status == FRAME_BAD && !(replay->whole && ends_in_unwritten_sectors(reader))) {
        reader->position += replay->reader.verified_bytes;
        reader_describe(reader, "it has ", error);
        buffer_printf(error, "%s", replay->problem);
        return LOAD_FAILED;
    }
    if (status != FRAME_BAD && reader->position + reader->input.len < reader->size)
        return LOAD_MORE;
    if (replay->whole)
        return LOAD_DONE;
    reader_describe(reader, "it ends before all of its data", error);
    return LOAD_FAILED;
}

void reader_close(struct reader *reader)
{
    if (reader->path != NULL && reader->descriptor >= 0)
        reader->disk->ops->close(reader->disk, reader->descriptor);
    buffer_free(&reader->input);
    replay_free(&reader->replay);
    *reader = (struct reader){0};
}

/* Returns its length, or 0 if the bytes do not start with such a frame. */
static size_t decode(struct reader *reader, struct slice bytes, enum frame_type type,
                     struct frame *frame)
{
    size_t size;
    bool is_read = frame_decode(&reader->replay.reader.decoder, bytes, frame, &size) == FRAME_OK;
    return is_read && frame->type == type ? size : 0;
}

static bool find_last_welcome(struct reader *reader, struct frame *welcome)
{
    char tail[TAIL_BYTES];
    size_t len = reader->size < sizeof tail ? reader->size : sizeof tail;
    if (read_at(reader, tail, len, reader->size - len) != (ssize_t)len)
        return false;
    for (size_t start = len; start-- > 0;) {
        struct slice rest = {tail + start, len - start};
        size_t size = decode(reader, rest, FRAME_WELCOME, welcome);
        struct frame end;
        if (size > 0)
            return size + decode(reader, slice_after(rest, size), FRAME_COPY_END, &end) == rest.len;
    }
    return false;
}

bool reader_peek(struct disk *disk, const char *path, struct stored_state *state)
{
    struct reader reader;
    struct buffer error = {0};
    struct frame frame;
    /* The first release told only where a snapshot started. */
    bool is_read = reader_open(&reader, disk, path, NULL, &error) &&
                   (find_last_welcome(&reader, &frame) ||
                    decode(&reader, buffer_slice(&reader.input), FRAME_WELCOME, &frame) > 0);
    if (is_read)
        *state = replay_state_of(&frame.welcome);
    reader_close(&reader);
    buffer_free(&error);
    return is_read;
}
