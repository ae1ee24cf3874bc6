/* A file that grows at its end. A new one has a temporary name until it is published.
 * All but data_file_init() wait for the disk, and return 0 or an errno. */
#pragma once

#include "node/persist/disk/disk.h"
#include "proto/buffer.h"

#include <errno.h>

/* Writers wait no longer than this for one write to end. Beyond it, a file for which more than so
 * many bytes wait is given up with that error, rather than fill the memory. */
#define DISK_STALL_US INT64_C(2000000)
#define DISK_BACKLOG_MAX ((size_t)256 << 20)
#define DISK_OUTRUN ETIMEDOUT

struct data_file {
    struct disk *disk;
    char *path;
    char *temporary_path;
    bool is_published;
    bool is_nameless;
    int descriptor; /* -1 until the first write */
    uint64_t size;
    uint64_t writeback_end; /* the kernel has been asked to write out this much */
};

/* With a size of 0 the file is new. Otherwise it exists, and what lies beyond is cut off. */
void data_file_init(struct data_file *file, struct disk *disk, const char *path, uint64_t size);
/* For a new file whose name differs each time: what a crash leaves of it can then be found. */
void data_file_set_temporary_path(struct data_file *file, const char *path);
/* All or nothing, so that it can be tried again. */
int data_file_append(struct data_file *file, struct slice bytes);
int data_file_overwrite(const struct data_file *file, struct slice bytes, uint64_t offset);
/* For a file that is never published, after its first write: a crash then leaves nothing of it. */
void data_file_drop_name(struct data_file *file);
/* After a failure nothing is known of what was appended since the last success. It may run beside
 * data_file_append(), once that has succeeded. */
int data_file_sync(const struct data_file *file);
/* Syncs the file and puts it in place of the old one. is_published may be set despite a failure. */
int data_file_publish(struct data_file *file);
/* Removes a file that was not published. */
void data_file_close(struct data_file *file);
void data_file_free(struct data_file *file);
void data_file_describe_error(const struct data_file *file, int error, struct buffer *text);
