#include "node/tests/sim/disk.h"

#include <errno.h>
#include <stdio.h>

enum {
    PATH_BYTES = 96,
    SECTOR_BYTES = 512,
    NO_FILE = -1,
};

struct file {
    struct buffer bytes;
    size_t synced_len;
};

struct name {
    char path[PATH_BYTES];
    int file;
};

/* A rename changes two names at once. */
struct name_change {
    struct name names[2];
};

struct job {
    struct worker *worker;
    int64_t due_us;
};

static struct sim_disk *sim_disk_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct sim_disk, disk);
}

static size_t below(const struct sim_disk *disk, size_t limit)
{
    return random_below(disk->random, limit);
}

static struct file *file_of(struct disk *disk, int file)
{
    return &BUFFER_ITEMS(&sim_disk_of(disk)->files, struct file)[file];
}

static int fail(int error)
{
    errno = error;
    return -1;
}

static bool is_dead(struct disk *disk)
{
    int64_t *calls_left = &sim_disk_of(disk)->calls_left;
    if (*calls_left == 0)
        return true;
    *calls_left -= *calls_left > 0;
    return false;
}

/* Names */

static struct name *find_name(const struct buffer *names, const char *path)
{
    for (size_t i = 0; i < BUFFER_COUNT(names, struct name); i++) {
        if (strcmp(BUFFER_ITEMS(names, struct name)[i].path, path) == 0)
            return &BUFFER_ITEMS(names, struct name)[i];
    }
    return NULL;
}

static int look_up(const struct sim_disk *disk, const char *path)
{
    const struct name *name = find_name(&disk->names, path);
    return name != NULL ? name->file : NO_FILE;
}

static void apply_change(struct buffer *names, const struct name_change *change)
{
    for (int i = 0; i < 2; i++) {
        struct name *name = find_name(names, change->names[i].path);
        *(name != NULL ? name : BUFFER_PUSH(names, struct name)) = change->names[i];
    }
}

static void set_name(struct sim_disk *disk, const char *path, int file, const char *old_path)
{
    struct name_change change = {{{.file = NO_FILE}, {.file = file}}};
    snprintf(change.names[0].path, PATH_BYTES, "%s", old_path);
    snprintf(change.names[1].path, PATH_BYTES, "%s", path);
    apply_change(&disk->names, &change);
    *BUFFER_PUSH(&disk->name_changes, struct name_change) = change;
}

static void sync_names(struct sim_disk *disk, size_t change_count)
{
    for (size_t i = 0; i < change_count; i++)
        apply_change(&disk->synced_names,
                     &BUFFER_ITEMS(&disk->name_changes, struct name_change)[i]);
    disk->name_changes.len = disk->names.len = 0;
    buffer_append(&disk->names, buffer_slice(&disk->synced_names));
}

static size_t count_name_changes(const struct sim_disk *disk)
{
    return BUFFER_COUNT(&disk->name_changes, struct name_change);
}

static int create(struct sim_disk *disk, const char *path)
{
    int file = (int)BUFFER_COUNT(&disk->files, struct file);
    *BUFFER_PUSH(&disk->files, struct file) = (struct file){0};
    set_name(disk, path, file, "");
    return file;
}

/* What a node calls */

static int open_file(struct disk *disk, const char *path, enum open_mode mode)
{
    if (is_dead(disk))
        return fail(EIO);
    int file = look_up(sim_disk_of(disk), path);
    if (file != NO_FILE)
        return file;
    return mode >= OPEN_OR_CREATE ? create(sim_disk_of(disk), path) : fail(ENOENT);
}

static int64_t size_of(struct disk *disk, int file)
{
    return (int64_t)file_of(disk, file)->bytes.len;
}

static ssize_t read_at(struct disk *disk, int file, void *bytes, size_t len, uint64_t offset)
{
    struct slice rest = buffer_slice(&file_of(disk, file)->bytes);
    rest = slice_after(rest, offset < rest.len ? offset : rest.len);
    rest.len = rest.len < len ? rest.len : len;
    slice_copy_to(bytes, rest);
    return (ssize_t)rest.len;
}

static ssize_t write_at(struct disk *disk, int file, const void *bytes, size_t len, uint64_t offset)
{
    struct buffer *content = &file_of(disk, file)->bytes;
    /* What is synced is never written over, so a loss of power need not undo that. */
    bool fills_gap = offset >= file_of(disk, file)->synced_len && offset + len <= content->len;
    if (is_dead(disk) || (offset != content->len && !fills_gap))
        return fail(EIO);
    if (sim_disk_of(disk)->is_full)
        return fail(ENOSPC);
    if (sim_disk_of(disk)->calls_left == 0)
        len = below(sim_disk_of(disk), len + 1);
    if (offset < content->len)
        memcpy(content->data + offset, bytes, len);
    else
        buffer_append(content, (struct slice){bytes, len});
    return (ssize_t)len;
}

static int truncate_file(struct disk *disk, int number, uint64_t size)
{
    struct file *file = file_of(disk, number);
    if (is_dead(disk) || size > file->bytes.len)
        return fail(EIO);
    file->bytes.len = size;
    file->synced_len = file->synced_len < size ? file->synced_len : size;
    return 0;
}

static void start_writeback(struct disk *disk, int file, uint64_t offset, uint64_t len)
{
    (void)disk, (void)file, (void)offset, (void)len;
}

static int sync_file(struct disk *disk, int file)
{
    if (is_dead(disk))
        return fail(EIO);
    file_of(disk, file)->synced_len = file_of(disk, file)->bytes.len;
    return 0;
}

static void close_file(struct disk *disk, int file)
{
    (void)disk, (void)file;
}

static bool may_exist(struct disk *disk, const char *path)
{
    return look_up(sim_disk_of(disk), path) != NO_FILE;
}

static int rename_file(struct disk *disk, const char *path, const char *new_path)
{
    if (is_dead(disk))
        return fail(EIO);
    if (!may_exist(disk, path))
        return fail(ENOENT);
    set_name(sim_disk_of(disk), new_path, look_up(sim_disk_of(disk), path), path);
    return 0;
}

static int link_file(struct disk *disk, const char *path, const char *new_path)
{
    if (is_dead(disk))
        return fail(EIO);
    set_name(sim_disk_of(disk), new_path, look_up(sim_disk_of(disk), path), "");
    return 0;
}

static int remove_file(struct disk *disk, const char *path)
{
    if (is_dead(disk))
        return fail(EIO);
    if (!may_exist(disk, path))
        return fail(ENOENT);
    set_name(sim_disk_of(disk), path, NO_FILE, "");
    return 0;
}

static int sync_folder(struct disk *disk, const char *path)
{
    (void)path;
    if (is_dead(disk))
        return fail(EIO);
    sync_names(sim_disk_of(disk), count_name_changes(sim_disk_of(disk)));
    return 0;
}

static void start_job(struct disk *base, struct worker *worker)
{
    struct sim_disk *disk = sim_disk_of(base);
    int64_t due_us = *disk->now_us + (int64_t)below(disk, (size_t)disk->delay_us + 1);
    *BUFFER_PUSH(&disk->jobs, struct job) = (struct job){worker, due_us};
}

static void stop_worker(struct disk *disk, struct worker *worker)
{
    (void)disk, (void)worker;
}

static void run_jobs(struct sim_disk *disk, int64_t until_us)
{
    struct job *jobs = BUFFER_ITEMS(&disk->jobs, struct job);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&disk->jobs, struct job); i++) {
        struct worker *worker = jobs[i].worker;
        if (jobs[i].due_us <= until_us)
            worker_finish(worker, worker->job(worker->context));
        else
            jobs[kept++] = jobs[i];
    }
    disk->jobs.len = kept * sizeof(struct job);
}

static void wait_for_jobs(struct disk *disk)
{
    run_jobs(sim_disk_of(disk), INT64_MAX);
}

static void wake(struct disk *disk)
{
    sim_disk_of(disk)->has_news = true;
}

static const struct disk_ops ops = {
    .open = open_file,
    .size = size_of,
    .read = read_at,
    .write = write_at,
    .truncate = truncate_file,
    .start_writeback = start_writeback,
    .sync = sync_file,
    .close = close_file,
    .may_exist = may_exist,
    .rename = rename_file,
    .link = link_file,
    .remove = remove_file,
    .sync_folder = sync_folder,
    .start_job = start_job,
    .stop_worker = stop_worker,
    .wait = wait_for_jobs,
};

/* What the simulation calls */

void sim_disk_init(struct sim_disk *disk, struct random *random, const int64_t *now_us)
{
    *disk = (struct sim_disk){{&ops, wake}, random, now_us, .calls_left = -1};
}

void sim_disk_wipe(struct sim_disk *disk)
{
    for (size_t i = 0; i < BUFFER_COUNT(&disk->files, struct file); i++)
        buffer_free(&file_of(&disk->disk, (int)i)->bytes);
    buffer_free(&disk->files);
    buffer_free(&disk->names);
    buffer_free(&disk->synced_names);
    buffer_free(&disk->name_changes);
    buffer_free(&disk->jobs);
}

void sim_disk_run_due_jobs(struct sim_disk *disk)
{
    run_jobs(disk, *disk->now_us);
}

void sim_disk_kill_process(struct sim_disk *disk)
{
    disk->calls_left = disk->jobs.len > 0 ? (int64_t)below(disk, 6) : 0;
    wait_for_jobs(&disk->disk);
    disk->calls_left = 0;
}

void sim_disk_revive(struct sim_disk *disk)
{
    disk->calls_left = -1;
    disk->has_news = false;
}

void sim_disk_lose_power(struct sim_disk *disk)
{
    sync_names(disk, below(disk, count_name_changes(disk) + 1));
    for (size_t i = 0; i < BUFFER_COUNT(&disk->files, struct file); i++) {
        struct file *file = file_of(&disk->disk, (int)i);
        if (file->synced_len == file->bytes.len)
            continue;
        size_t kept = file->synced_len + below(disk, file->bytes.len - file->synced_len + 1);
        size_t sector = kept / SECTOR_BYTES * SECTOR_BYTES;
        size_t zeroes_from = sector > file->synced_len ? sector : file->synced_len;
        if (below(disk, 2) == 0)
            file->bytes.len = kept;
        else
            memset(file->bytes.data + zeroes_from, 0, file->bytes.len - zeroes_from);
        file->synced_len = file->bytes.len;
    }
}

struct slice sim_disk_get(const struct sim_disk *disk, const char *path)
{
    int file = look_up(disk, path);
    return file != NO_FILE ? buffer_slice(&BUFFER_ITEMS(&disk->files, struct file)[file].bytes)
                           : (struct slice){0};
}

void sim_disk_put(struct sim_disk *disk, const char *path, struct slice bytes)
{
    if (bytes.data == NULL) {
        set_name(disk, path, NO_FILE, "");
    } else {
        struct file *file = file_of(&disk->disk, create(disk, path));
        buffer_append(&file->bytes, bytes);
        file->synced_len = bytes.len;
    }
    sync_names(disk, count_name_changes(disk));
}

const char *sim_disk_find(const struct sim_disk *disk, const char *text, size_t number)
{
    const struct name *names = BUFFER_ITEMS(&disk->names, struct name);
    for (size_t i = 0; i < BUFFER_COUNT(&disk->names, struct name); i++) {
        if (names[i].file != NO_FILE && strstr(names[i].path, text) != NULL && number-- == 0)
            return names[i].path;
    }
    return NULL;
}
