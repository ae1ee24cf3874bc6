#include "node/persist/snapshot/succession.h"

#include "node/persist/aof/reader.h"
#include "node/persist/disk/format.h"

#include <stdlib.h>
#include <sys/param.h>

/* A snapshot of the first release gives the time of its start, and took no longer than this. */
#define WRITING_MIN_US (100 * US_PER_MS)
#define WRITING_MAX_US (600 * US_PER_SECOND)
#define WRITTEN_BYTES_PER_US 10

static bool was_copied(const char *old_path, int64_t made_at_us)
{
    struct stat status = {0};
    stat(old_path, &status);
    int64_t writing_us =
        MIN(WRITING_MIN_US + status.st_size / WRITTEN_BYTES_PER_US, WRITING_MAX_US);
    return file_written_at_ns(old_path) / 1000 > made_at_us + writing_us;
}

/* Copying a whole folder gives its files new times, in any order: then their contents tell. */
static bool is_old_one_later(struct disk *disk, const char *path, const struct snapshot_head *head,
                             const char *old_path)
{
    struct stored_state old;
    if (reader_peek(disk, old_path, &old)) {
        int64_t made_at_us = old.clock.time_us + old.clock.wall_offset_us;
        if (was_copied(old_path, made_at_us))
            return head->made_at_us < made_at_us;
    }
    return file_written_at_ns(path) <= file_written_at_ns(old_path);
}

bool succession_prefers_old(struct disk *disk, const char *path, const struct snapshot_head *head,
                            const struct log *log)
{
    char *old_path = old_snapshot_path(path);
    bool prefers_old = strcmp(old_path, path) != 0 && disk->ops->may_exist(disk, old_path);
    if (prefers_old && head->form != SNAPSHOT_ABSENT) {
        prefers_old = is_old_one_later(disk, path, head, old_path);
        log_warning(log, "%s is not loaded, since %s is newer. To load it, move that one away",
                    prefers_old ? path : old_path, prefers_old ? old_path : path);
    }
    free(old_path);
    return prefers_old;
}

/* Copying makes an old file look new, and a wrong clock its contents, so both must agree. */
bool succession_is_by_redis(struct disk *disk, const char *first, const char *last,
                            const char *own_path, const struct stored_state *own)
{
    /* Redis gives whole seconds. */
    return file_written_at_ns(last) > file_written_at_ns(own_path) &&
           snapshot_peek(disk, first).made_at_us + US_PER_SECOND >
               own->clock.time_us + own->clock.wall_offset_us;
}

/* The caller frees it. */
static char *unused_path(struct disk *disk, const char *path, const char *suffix)
{
    enum {
        NUMBER_MAX = 1000
    };
    struct buffer unused = {0};
    buffer_printf(&unused, "%s%s", path, suffix);
    for (unsigned number = 2; number < NUMBER_MAX && disk->ops->may_exist(disk, unused.data);
         number++) {
        unused.len = 0;
        buffer_printf(&unused, "%s%s-%u", path, suffix, number);
    }
    return unused.data;
}

/* By a second name, so that the first never stands for nothing. Some file systems have none. */
static int publish_and_keep(struct data_file *file, const char *suffix)
{
    struct disk *disk = file->disk;
    int error = data_file_sync(file);
    if (error != 0)
        return error;
    char *kept = unused_path(disk, file->path, suffix);
    bool is_linked = disk->ops->link(disk, file->path, kept) == 0;
    if (!is_linked && disk->ops->rename(disk, file->path, kept) != 0) {
        error = errno;
    } else if ((error = data_file_publish(file)) != 0 && !file->is_published) {
        if (is_linked)
            disk->ops->remove(disk, kept);
        else
            disk->ops->rename(disk, kept, file->path);
    }
    free(kept);
    return error;
}

static int retire_old_snapshot(struct disk *disk, const char *path)
{
    char *old_path = old_snapshot_path(path);
    int error = 0;
    if (strcmp(old_path, path) != 0 && disk->ops->may_exist(disk, old_path)) {
        char *kept = unused_path(disk, old_path, SUPERSEDED_SUFFIX);
        if (disk->ops->rename(disk, old_path, kept) != 0 || disk->ops->sync_folder(disk, path) != 0)
            error = errno;
        free(kept);
    }
    free(old_path);
    return error;
}

int succession_publish(struct data_file *file)
{
    enum snapshot_form form = snapshot_peek(file->disk, file->path).form;
    int error = form == SNAPSHOT_FOREIGN  ? publish_and_keep(file, FOREIGN_SUFFIX)
                : form == SNAPSHOT_STREAM ? publish_and_keep(file, SUPERSEDED_SUFFIX)
                                          : data_file_publish(file);
    return error != 0 ? error : retire_old_snapshot(file->disk, file->path);
}
