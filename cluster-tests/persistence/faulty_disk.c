/* Preloaded into a node, it lets a test steer the disk by files in the folder $FAULTY_DISK, and
 * notes there how much of each file has been synced. disk.py is the other side. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *path_of(const char *name)
{
    static _Thread_local char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("FAULTY_DISK"), name);
    return path;
}

static bool is_set(const char *name)
{
    return access(path_of(name), F_OK) == 0;
}

static void note(const char *name, off_t number)
{
    int descriptor = open(path_of(name), O_WRONLY | O_CREAT, 0600);
    if (descriptor < 0 || write(descriptor, &number, sizeof number) != sizeof number)
        abort();
    close(descriptor);
}

static void note_if_on_main_thread(void)
{
    if (gettid() == getpid())
        note("used-by-main-thread", 0);
}

static void stall_while(const char *name)
{
    if (is_set(name))
        note("is-stalled", 0);
    while (is_set(name))
        usleep(1000);
}

static bool is_temporary(int descriptor)
{
    char link[64];
    char target[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t len = readlink(link, target, sizeof target - 1);
    return len > 4 && strcmp(target + len - 4, ".tmp") == 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset)
{
    note_if_on_main_thread();
    if (is_temporary(descriptor))
        stall_while("new-files-stall");
    if (!is_set("full") && !(is_set("no-room-for-new-files") && is_temporary(descriptor)))
        return syscall(SYS_pwrite64, descriptor, bytes, count, offset);
    /* A disk fills up in the middle of a write. */
    if (count > 8)
        return syscall(SYS_pwrite64, descriptor, bytes, count / 2, offset);
    errno = ENOSPC;
    return -1;
}

ssize_t pread(int descriptor, void *bytes, size_t count, off_t offset)
{
    if (is_set("reads-are-slow")) {
        usleep(5000);
        count = count < 64 ? count : 64;
    }
    return syscall(SYS_pread64, descriptor, bytes, count, offset);
}

int fdatasync(int descriptor)
{
    note_if_on_main_thread();
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return -1;
    stall_while("syncs-stall");
    if (is_set("syncs-fail")) {
        errno = EIO;
        return -1;
    }
    usleep(200);
    char name[64];
    snprintf(name, sizeof name, "synced-%lu", (unsigned long)status.st_ino);
    note(name, status.st_size);
    return 0;
}

int fsync(int descriptor)
{
    struct stat status;
    if (is_set("folders-cannot-sync") && fstat(descriptor, &status) == 0 &&
        S_ISDIR(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    return (int)syscall(SYS_fsync, descriptor);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
