#include "node/config/text_file.h"
#include "node/persist/disk/load.h"
#include "node/persist/disk/worker.h"
#include "proto/memory.h"

#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TIME_SLICE_NS = 100 * 1000
};

/* Files */

static int create(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);
}

/* A lock file that a crash has left can be opened in a folder where nothing can be created. */
static bool folder_is_writable(const char *path)
{
    char *copy = memory_copy_text(slice_of(path));
    bool is_writable = faccessat(AT_FDCWD, dirname(copy), W_OK, AT_EACCESS) == 0;
    free(copy);
    return is_writable;
}

static int lock(const char *path)
{
    for (;;) {
        int file = folder_is_writable(path) ? create(path) : -1;
        if (file < 0)
            return -1;
        struct stat status;
        bool is_locked = flock(file, LOCK_EX | LOCK_NB) == 0 && fstat(file, &status) == 0;
        /* The last holder may have removed the file between the open and the lock. */
        if (is_locked && status.st_nlink > 0)
            return file;
        int cause = errno;
        close(file);
        errno = cause;
        if (!is_locked)
            return -1;
    }
}

static int open_file(struct disk *disk, const char *path, enum open_mode mode)
{
    (void)disk;
    if (mode == OPEN_TO_WRITE)
        return open(path, O_WRONLY | O_CLOEXEC);
    if (mode != OPEN_TO_READ)
        return mode == OPEN_AND_LOCK ? lock(path) : create(path);
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0)
        posix_fadvise(file, 0, 0, POSIX_FADV_SEQUENTIAL);
    return file;
}

static int64_t size_of(struct disk *disk, int file)
{
    (void)disk;
    struct stat status;
    return fstat(file, &status) == 0 ? status.st_size : -1;
}

static ssize_t read_at(struct disk *disk, int file, void *bytes, size_t len, uint64_t offset)
{
    (void)disk;
    return pread(file, bytes, len, (off_t)offset);
}

static ssize_t write_at(struct disk *disk, int file, const void *bytes, size_t len, uint64_t offset)
{
    (void)disk;
    return pwrite(file, bytes, len, (off_t)offset);
}

static int truncate_file(struct disk *disk, int file, uint64_t size)
{
    (void)disk;
    return ftruncate(file, (off_t)size);
}

static void start_writeback(struct disk *disk, int file, uint64_t offset, uint64_t len)
{
    (void)disk;
    sync_file_range(file, (off_t)offset, (off_t)len, SYNC_FILE_RANGE_WRITE);
}

static int sync_file(struct disk *disk, int file)
{
    (void)disk;
    return fdatasync(file);
}

static void close_file(struct disk *disk, int file)
{
    (void)disk;
    close(file);
}

static bool may_exist(struct disk *disk, const char *path)
{
    (void)disk;
    return file_may_exist(path);
}

static int rename_file(struct disk *disk, const char *path, const char *new_path)
{
    (void)disk;
    return rename(path, new_path);
}

static int link_file(struct disk *disk, const char *path, const char *new_path)
{
    (void)disk;
    return link(path, new_path);
}

static int remove_file(struct disk *disk, const char *path)
{
    (void)disk;
    return unlink(path);
}

static int sync_folder(struct disk *disk, const char *path)
{
    (void)disk;
    return file_sync_folder(path) ? 0 : -1;
}

/* Threads */

struct thread {
    struct worker *worker;
    pthread_t id;
    sem_t go;
};

/* The first version of the kernel's struct sched_attr, which the C library does not declare. */
struct scheduling {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns;
    uint64_t deadline_ns;
    uint64_t period_ns;
};

/* On a shared core, a long system call, such as one that frees an old file, would keep the
 * keyspace's thread waiting for milliseconds at a time. Linux heeds this from version 6.12. */
static void ask_for_short_time_slices(void)
{
    struct scheduling scheduling;
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0)
        return;
    scheduling.runtime_ns = TIME_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

static void *serve(void *context)
{
    struct thread *thread = context;
    struct worker *worker = thread->worker;
    ask_for_short_time_slices();
    for (;;) {
        if (sem_wait(&thread->go) != 0)
            continue;
        if (worker->job == NULL)
            return NULL;
        worker_finish(worker, worker->job(worker->context));
    }
}

/* With every signal blocked, a limit on file sizes is an error and not the end of the process. */
static int start_thread(struct worker *worker)
{
    struct thread *thread = memory_allocate(sizeof *thread);
    thread->worker = worker;
    sem_init(&thread->go, 0, 0);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread->id, NULL, serve, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error != 0) {
        free(thread);
        return error;
    }
    pthread_setname_np(thread->id, "lapse-disk");
    worker->thread = thread;
    return 0;
}

static void start_job(struct disk *disk, struct worker *worker)
{
    (void)disk;
    int error = worker->thread != NULL ? 0 : start_thread(worker);
    struct thread *thread = worker->thread;
    if (thread != NULL)
        sem_post(&thread->go);
    else
        worker_finish(worker, error);
}

static void stop_worker(struct disk *disk, struct worker *worker)
{
    (void)disk;
    struct thread *thread = worker->thread;
    if (thread == NULL)
        return;
    worker->job = NULL;
    sem_post(&thread->go);
    pthread_join(thread->id, NULL);
    sem_destroy(&thread->go);
    free(thread);
    worker->thread = NULL;
}

static void wait_for_jobs(struct disk *disk)
{
    (void)disk;
    usleep(DISK_WAIT_US);
}

const struct disk_ops system_disk_ops = {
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
