/* Reads one of lapse's own files into a staging store, and never changes the file. */
#pragma once

#include "node/persist/disk/disk.h"
#include "node/persist/disk/load.h"
#include "node/sync/replay.h"

struct reader {
    struct disk *disk;
    const char *path;
    int descriptor;
    uint64_t size;
    uint64_t position;  /* of the first byte that is not applied */
    uint64_t copy_size; /* about where the full copy ended */
    struct buffer input;
    struct replay replay;
};

/* The path is borrowed. Errors give the file, the offset and the cause. The reader must be closed
 * in either case. */
bool reader_open(struct reader *reader, struct disk *disk, const char *path, struct store *staging,
                 struct buffer *error);
enum load_status reader_step(struct reader *reader, struct buffer *error);
/* Leaves the store to the caller. */
void reader_close(struct reader *reader);

/* After LOAD_DONE: the bytes of a last write that was cut short. */
static inline uint64_t reader_torn_bytes(const struct reader *reader)
{
    return reader->size - reader->position;
}

/* Appends the file, the present offset and the cause. */
void reader_describe(const struct reader *reader, const char *cause, struct buffer *error);
/* Where a snapshot stands, without reading its data. False if that cannot be read. */
bool reader_peek(struct disk *disk, const char *path, struct stored_state *state);
