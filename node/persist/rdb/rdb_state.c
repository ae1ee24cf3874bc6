/* The field holds the Welcome frame with which an append-only file would start, in base64. */
#include "node/persist/rdb/rdb_state.h"

#include "node/persist/disk/format.h"
#include "node/sync/replay.h"
#include "proto/number.h"
#include "proto/rdb/read.h"

#include <openssl/evp.h>

#define FIELD_NAME "lapse"

enum {
    HEAD_BYTES = 8192
};

void rdb_state_write(struct rdb_writer *writer, const struct stored_state *state)
{
    struct frame frame = {.type = FRAME_WELCOME};
    frame.welcome = (struct welcome){
        .history = state->history,
        .full = true,
        .offset = state->offset,
        .sources = state->sources,
        .file_clock = state->clock,
    };
    struct buffer bytes = {0};
    struct buffer text = {0};
    frame_encode(&frame, &bytes);
    text.len = (size_t)EVP_EncodeBlock((unsigned char *)buffer_reserve(&text, 2 * bytes.len),
                                       (const unsigned char *)bytes.data, (int)bytes.len);
    rdb_write_note(writer, SLICE(FIELD_NAME), buffer_slice(&text));
    buffer_free(&bytes);
    buffer_free(&text);
}

static bool read_state(struct slice text, struct stored_state *state)
{
    unsigned char bytes[HEAD_BYTES];
    int len = text.len <= sizeof bytes
                  ? EVP_DecodeBlock(bytes, (const unsigned char *)text.data, (int)text.len)
                  : -1;
    struct frame_decoder decoder = {0};
    struct frame frame;
    size_t size;
    bool is_read = len > 0 &&
                   frame_decode(&decoder, (struct slice){(const char *)bytes, (size_t)len}, &frame,
                                &size) == FRAME_OK &&
                   frame.type == FRAME_WELCOME && frame.welcome.history.count > 0;
    if (is_read)
        *state = replay_state_of(&frame.welcome);
    frame_decoder_free(&decoder);
    return is_read;
}

static const char *take_note(void *context, struct slice name, struct slice value)
{
    struct snapshot_head *head = context;
    uint64_t seconds;
    if (slice_is(name, FIELD_NAME) && read_state(value, &head->state)) {
        head->form = SNAPSHOT_OWN;
        head->made_at_us = head->state.clock.time_us + head->state.clock.wall_offset_us;
    } else if (slice_is(name, "ctime") && number_parse_unsigned(value, &seconds) &&
               seconds <= UINT32_MAX) {
        head->made_at_us = (int64_t)seconds * US_PER_SECOND;
    }
    return NULL;
}

static const char *stop_at_key(void *context, const struct rdb_key *key)
{
    (void)context, (void)key;
    return "data";
}

static const char *stop_at_function(void *context, struct slice source)
{
    (void)source;
    return stop_at_key(context, NULL);
}

static struct snapshot_head read_head(struct disk *disk, int file)
{
    static const struct rdb_visitor visitor = {stop_at_key, NULL, stop_at_function, take_note,
                                               NULL};
    struct snapshot_head head = {.form = SNAPSHOT_FOREIGN};
    struct rdb_reader *reader = rdb_reader_create(&visitor, &head);
    char room[HEAD_BYTES];
    struct slice bytes = {room, 0};
    struct slice rest = bytes;
    ssize_t len;
    do {
        len = disk->ops->read(disk, file, room + bytes.len, sizeof room - bytes.len, bytes.len);
        bytes.len += len > 0 ? (size_t)len : 0;
        rest = slice_after(bytes, (size_t)(rest.data - room));
    } while (len > 0 && rdb_read_file(reader, &rest) == RDB_INCOMPLETE);
    rdb_reader_destroy(reader);
    if (!rdb_is_file(bytes))
        head.form = format_is_named_in(bytes) ? SNAPSHOT_STREAM : SNAPSHOT_UNREADABLE;
    return head;
}

struct snapshot_head snapshot_peek(struct disk *disk, const char *path)
{
    int file = disk->ops->open(disk, path, OPEN_TO_READ);
    if (file < 0)
        return (struct snapshot_head){.form = disk->ops->may_exist(disk, path) ? SNAPSHOT_UNREADABLE
                                                                               : SNAPSHOT_ABSENT};
    struct snapshot_head head = read_head(disk, file);
    disk->ops->close(disk, file);
    return head;
}
