/* Gets the drafts of an RDB file to the disk. */
#pragma once

#include "node/persist/disk/data_file.h"
#include "node/persist/rdb/drafts.h"
#include "proto/rdb/finish.h"

/* As data_file_publish(). */
typedef int publish_fn(struct data_file *file);

struct rdb_output {
    struct data_file file;
    publish_fn *publish;      /* NULL for a file that loses its name at once */
    struct draft_list drafts; /* to be written; whoever has given them frees them afterwards */
    bool is_last;
    enum rdb_version version;
    struct rdb_finisher *finisher; /* from the first write to the last */
};

void rdb_output_init(struct rdb_output *output, struct disk *disk, const char *path,
                     const char *temporary_path, publish_fn *publish);
/* As drafts_take(), and sets is_last if no more will come. */
size_t rdb_output_take(struct rdb_output *output, struct drafts *drafts, bool is_over,
                       size_t enough_bytes);
/* These two wait for the disk. The first returns 0 or an errno, and closes the file on failure. */
int rdb_output_write(struct rdb_output *output);
void rdb_output_close(struct rdb_output *output);
void rdb_output_free(struct rdb_output *output);
