#include "node/persist/restore/upload.h"

#include "node/store/keyspace/slot_state.h"
#include "proto/memory.h"

#include <inttypes.h>

struct upload *upload_create(struct store *store, uint64_t client_id, const struct slot_set *slots)
{
    struct upload *upload = memory_zeroed(1, sizeof *upload);
    upload->client_id = client_id;
    upload->slots = *slots;
    upload->staging = store_create_staging(store);
    upload->staging->loading = false;
    upload->staging->date_offset_ms = store->date_offset_ms;
    return upload;
}

void upload_destroy(struct upload **upload)
{
    if (*upload == NULL)
        return;
    redis_snapshot_close(&(*upload)->snapshot);
    if ((*upload)->staging != NULL)
        store_destroy((*upload)->staging);
    buffer_free(&(*upload)->input);
    free(*upload);
    *upload = NULL;
}

static bool fail(const struct upload *upload, const char *cause, struct buffer *error)
{
    buffer_printf(error, "The file cannot be loaded at offset %" PRIu64 ": %s", upload->offset,
                  cause);
    return false;
}

static void begin_file(struct upload *upload)
{
    redis_snapshot_open(&upload->snapshot, upload->staging);
    upload->snapshot.only_slots = &upload->slots;
    upload->is_in_file = true;
    upload->has_read_end = false;
    upload->offset = 0;
}

bool upload_add_piece(struct upload *upload, struct slice piece, struct buffer *error)
{
    struct buffer *input = &upload->input;
    if (!upload->is_in_file)
        begin_file(upload);
    buffer_append(input, piece);
    struct slice rest = buffer_slice(input);
    enum rdb_status status =
        upload->has_read_end ? RDB_OK : redis_snapshot_read(&upload->snapshot, &rest);
    upload->offset += input->len - rest.len;
    if (status == RDB_BAD) {
        fail(upload, "", error);
        redis_snapshot_explain(&upload->snapshot, error);
        return false;
    }
    if (rest.len < input->len)
        buffer_drop_front(input, input->len - rest.len);
    upload->has_read_end = status == RDB_OK;
    return !upload->has_read_end || input->len == 0 ||
           fail(upload, "it has bytes after the end of its data", error);
}

bool upload_end_file(struct upload *upload, struct buffer *error)
{
    if (!upload->is_in_file || !upload->has_read_end)
        return fail(upload, "it ends before all of its data", error);
    redis_snapshot_close(&upload->snapshot);
    /* A shard's snapshot says which slots its writer had. */
    slots_free(upload->staging);
    upload->staging->slots = NULL;
    upload->staging->has_frozen_slots = false;
    upload->is_in_file = false;
    upload->file_count++;
    return true;
}

void upload_adopt(struct upload **upload, struct store *store)
{
    const struct slot_state *state = store_slot_state(store);
    if (store->slots != NULL)
        store_set_slot_state((*upload)->staging,
                             &(struct slot_state){.cluster_id = state->cluster_id,
                                                  .shard_id = state->shard_id,
                                                  .owned = state->owned});
    store_adopt(store, (*upload)->staging);
    (*upload)->staging = NULL;
    upload_destroy(upload);
}
