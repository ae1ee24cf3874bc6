/* Runs one blocking job at a time for the keyspace's thread. */
#pragma once

#include "node/persist/disk/disk.h"

#include <stdatomic.h>

/* Returns 0 or an errno. */
typedef int job_fn(void *context);

/* Set `disk`; the rest starts as zeroes. */
struct worker {
    struct disk *disk;
    void *thread; /* for the disk's own use */
    bool has_job; /* until its result is taken */
    job_fn *job;
    void *context;
    int error;
    atomic_bool is_done;
};

/* The worker must have no job. What the job uses is the worker's until the result is taken. */
static inline void worker_run(struct worker *worker, job_fn *job, void *context)
{
    worker->has_job = true;
    worker->job = job;
    worker->context = context;
    atomic_store_explicit(&worker->is_done, false, memory_order_relaxed);
    worker->disk->ops->start_job(worker->disk, worker);
}

/* For the disk. */
static inline void worker_finish(struct worker *worker, int error)
{
    struct disk *disk = worker->disk;
    worker->error = error;
    atomic_store_explicit(&worker->is_done, true, memory_order_release);
    disk->wake(disk);
}

/* Its error may then be read. */
static inline bool worker_is_done(struct worker *worker)
{
    return atomic_load_explicit(&worker->is_done, memory_order_acquire);
}

/* True once for each job, when it has ended. */
static inline bool worker_take_result(struct worker *worker, int *error)
{
    if (!worker->has_job || !worker_is_done(worker))
        return false;
    worker->has_job = false;
    *error = worker->error;
    return true;
}

/* Waits for a job that is still running. */
static inline void worker_free(struct worker *worker)
{
    int error;
    while (worker->has_job && !worker_take_result(worker, &error))
        worker->disk->ops->wait(worker->disk);
    worker->disk->ops->stop_worker(worker->disk, worker);
}
