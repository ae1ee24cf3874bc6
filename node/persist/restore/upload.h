/* RDB files that a client sends in pieces, loaded beside the data that they are to replace. */
#pragma once

#include "node/persist/redis/snapshot.h"
#include "proto/slots.h"

struct upload {
    uint64_t client_id;
    struct slot_set slots; /* keys of other slots are checked, and left out */
    struct store *staging;
    size_t file_count; /* that have ended */

    bool is_in_file;
    bool has_read_end; /* and the checksum */
    uint64_t offset;
    struct buffer input;
    struct redis_snapshot snapshot;
};

struct upload *upload_create(struct store *store, uint64_t client_id, const struct slot_set *slots);
/* Sets the pointer to NULL, which it may be already. */
void upload_destroy(struct upload **upload);

/* After a failure, which appends its cause, the upload may only be destroyed. */
bool upload_add_piece(struct upload *upload, struct slice piece, struct buffer *error);
bool upload_end_file(struct upload *upload, struct buffer *error);
/* Replaces the store's keys and functions, and destroys the upload. Its slots stay its own. */
void upload_adopt(struct upload **upload, struct store *store);
