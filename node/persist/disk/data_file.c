#include "node/persist/disk/data_file.h"

#include "node/persist/disk/format.h"
#include "proto/memory.h"

/* Writing out as the file grows keeps each sync short. */
enum {
    WRITEBACK_BYTES = 1 << 20
};

void data_file_init(struct data_file *file, struct disk *disk, const char *path, uint64_t size)
{
    *file = (struct data_file){
        .disk = disk,
        .path = memory_copy_text(slice_of(path)),
        .temporary_path = path_with_suffix(path, TEMPORARY_SUFFIX),
        .is_published = size > 0,
        .descriptor = -1,
        .size = size,
        .writeback_end = size,
    };
}

void data_file_set_temporary_path(struct data_file *file, const char *path)
{
    free(file->temporary_path);
    file->temporary_path = memory_copy_text(slice_of(path));
}

static int cut_to_size(const struct data_file *file)
{
    return file->disk->ops->truncate(file->disk, file->descriptor, file->size) == 0 ? 0 : errno;
}

/* Synced, or a loss of power could leave new bytes with the rest of the torn ones behind them. */
static int drop_torn_tail(const struct data_file *file)
{
    if (file->disk->ops->size(file->disk, file->descriptor) == (int64_t)file->size)
        return 0;
    int error = cut_to_size(file);
    return error != 0 ? error : data_file_sync(file);
}

static int open_file(struct data_file *file)
{
    struct disk *disk = file->disk;
    file->descriptor = file->is_published
                           ? disk->ops->open(disk, file->path, OPEN_TO_WRITE)
                           : disk->ops->open(disk, file->temporary_path, OPEN_OR_CREATE);
    int error = file->descriptor < 0 ? errno : drop_torn_tail(file);
    if (error != 0)
        data_file_close(file);
    return error;
}

static void start_writeback(struct data_file *file)
{
    uint64_t end = file->size - file->size % WRITEBACK_BYTES;
    if (end <= file->writeback_end)
        return;
    file->disk->ops->start_writeback(file->disk, file->descriptor, file->writeback_end,
                                     end - file->writeback_end);
    file->writeback_end = end;
}

int data_file_overwrite(const struct data_file *file, struct slice bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written = file->disk->ops->write(file->disk, file->descriptor, bytes.data + done,
                                                 bytes.len - done, offset + done);
        if (written < 0)
            return errno;
        done += (size_t)written;
    }
    return 0;
}

int data_file_append(struct data_file *file, struct slice bytes)
{
    int error = file->descriptor < 0 ? open_file(file) : 0;
    if (error != 0)
        return error;
    error = data_file_overwrite(file, bytes, file->size);
    if (error != 0) {
        cut_to_size(file);
        return error;
    }
    file->size += bytes.len;
    start_writeback(file);
    return 0;
}

void data_file_drop_name(struct data_file *file)
{
    file->is_nameless = file->disk->ops->remove(file->disk, file->temporary_path) == 0;
}

int data_file_sync(const struct data_file *file)
{
    return file->disk->ops->sync(file->disk, file->descriptor) == 0 ? 0 : errno;
}

int data_file_publish(struct data_file *file)
{
    int error = data_file_sync(file);
    if (error != 0)
        return error;
    if (file->disk->ops->rename(file->disk, file->temporary_path, file->path) != 0)
        return errno;
    file->is_published = true;
    return file->disk->ops->sync_folder(file->disk, file->path) == 0 ? 0 : errno;
}

void data_file_close(struct data_file *file)
{
    if (file->descriptor < 0)
        return;
    if (!file->is_published && !file->is_nameless)
        file->disk->ops->remove(file->disk, file->temporary_path);
    file->disk->ops->close(file->disk, file->descriptor);
    file->descriptor = -1;
}

void data_file_free(struct data_file *file)
{
    free(file->path);
    free(file->temporary_path);
}

void data_file_describe_error(const struct data_file *file, int error, struct buffer *text)
{
    buffer_printf(text, "Cannot write %s: %s", file->path,
                  error == DISK_OUTRUN ? "The disk does not keep up" : strerror(error));
}
