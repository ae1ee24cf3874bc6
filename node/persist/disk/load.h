/* What the readers of data files share. Each works in short steps, so that clients are answered. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum load_status {
    LOAD_MORE,
    LOAD_DONE,
    LOAD_FAILED,
};

struct load_progress {
    uint64_t done_bytes;
    uint64_t total_bytes;
};

/* A file that cannot be looked at must not pass for one that is absent. */
static inline bool file_may_exist(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

/* 0 for a file that cannot be looked at. */
static inline int64_t file_written_at_ns(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
}
