/* All that lapse's own files ask of the system, so that the simulation can stand in for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct disk;
struct worker;

enum {
    DISK_WAIT_US = 100
};

enum open_mode {
    OPEN_TO_READ,
    OPEN_TO_WRITE,
    OPEN_OR_CREATE, /* to read and write */
    OPEN_AND_LOCK,  /* likewise; EWOULDBLOCK if another process has the lock */
};

/* The functions on files fail as those of POSIX do, with -1 and errno. */
struct disk_ops {
    int (*open)(struct disk *disk, const char *path, enum open_mode mode);
    int64_t (*size)(struct disk *disk, int file);
    ssize_t (*read)(struct disk *disk, int file, void *bytes, size_t len, uint64_t offset);
    ssize_t (*write)(struct disk *disk, int file, const void *bytes, size_t len, uint64_t offset);
    int (*truncate)(struct disk *disk, int file, uint64_t size);
    /* A hint, so that the next sync is short. */
    void (*start_writeback)(struct disk *disk, int file, uint64_t offset, uint64_t len);
    int (*sync)(struct disk *disk, int file);
    void (*close)(struct disk *disk, int file);

    /* A file that cannot be looked at does not pass for one that is absent. */
    bool (*may_exist)(struct disk *disk, const char *path);
    int (*rename)(struct disk *disk, const char *path, const char *new_path);
    int (*link)(struct disk *disk, const char *path, const char *new_path);
    int (*remove)(struct disk *disk, const char *path);
    /* Makes the name of that file survive a loss of power. */
    int (*sync_folder)(struct disk *disk, const char *path);

    /* Has the worker's job run apart from the keyspace's thread, and worker_finish() called. */
    void (*start_job)(struct disk *disk, struct worker *worker);
    void (*stop_worker)(struct disk *disk, struct worker *worker);
    /* Gives the jobs about DISK_WAIT_US. */
    void (*wait)(struct disk *disk);
};

struct disk {
    const struct disk_ops *ops;
    /* Gets the keyspace's thread to take a turn. Called from any thread. Only workers need it. */
    void (*wake)(struct disk *disk);
};

/* Real files, and a thread for each worker. */
extern const struct disk_ops system_disk_ops;
