#include "node/persist/rdb/rdb_output.h"

#include "proto/memory.h"

void rdb_output_init(struct rdb_output *output, struct disk *disk, const char *path,
                     const char *temporary_path, publish_fn *publish)
{
    *output = (struct rdb_output){.publish = publish};
    STAILQ_INIT(&output->drafts);
    data_file_init(&output->file, disk, path, 0);
    data_file_set_temporary_path(&output->file, temporary_path);
}

size_t rdb_output_take(struct rdb_output *output, struct drafts *drafts, bool is_over,
                       size_t enough_bytes)
{
    size_t bytes = drafts_take(drafts, &output->drafts, is_over, enough_bytes);
    output->is_last = is_over && drafts_ready_bytes(drafts) == 0;
    output->version = drafts_version(drafts);
    return bytes;
}

static int write_finished(struct rdb_output *output)
{
    struct rdb_finisher *finisher = output->finisher;
    struct data_file *file = &output->file;
    bool is_new = file->descriptor < 0;
    int error = data_file_append(file, buffer_slice(&finisher->out));
    if (is_new && output->publish == NULL)
        data_file_drop_name(file);
    for (size_t i = 0; i < BUFFER_COUNT(&finisher->patches, struct rdb_patch) && error == 0; i++) {
        const struct rdb_patch *patch = BUFFER_ITEMS(&finisher->patches, struct rdb_patch) + i;
        error = data_file_overwrite(file, (struct slice){patch->bytes, patch->len}, patch->offset);
    }
    rdb_finisher_clear(finisher);
    return error;
}

static void drop_finisher(struct rdb_output *output)
{
    if (output->finisher != NULL)
        rdb_finisher_free(output->finisher);
    free(output->finisher);
    output->finisher = NULL;
}

static int write_end(struct rdb_output *output)
{
    rdb_finish_end(output->finisher, output->version);
    int error = write_finished(output);
    drop_finisher(output);
    return error == 0 && output->publish != NULL ? output->publish(&output->file) : error;
}

int rdb_output_write(struct rdb_output *output)
{
    if (output->finisher == NULL) {
        output->finisher = memory_zeroed(1, sizeof *output->finisher);
        rdb_finish_start(output->finisher);
    }
    int error = 0;
    for (const struct draft *draft = STAILQ_FIRST(&output->drafts); draft != NULL && error == 0;
         draft = STAILQ_NEXT(draft, next)) {
        rdb_finish_draft(output->finisher, buffer_slice(&draft->bytes), &draft->spans);
        if (!output->is_last || STAILQ_NEXT(draft, next) != NULL)
            error = write_finished(output);
    }
    if (error == 0 && output->is_last)
        error = write_end(output);
    if (error != 0)
        rdb_output_close(output);
    return error;
}

void rdb_output_close(struct rdb_output *output)
{
    drop_finisher(output);
    data_file_close(&output->file);
}

void rdb_output_free(struct rdb_output *output)
{
    draft_list_free(&output->drafts);
    data_file_free(&output->file);
}
