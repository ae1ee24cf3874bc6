#include "tools/lab/cluster/skew.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

bool skew_write(const struct node *node, struct failure *failure)
{
    char offset[40];
    snprintf(offset, sizeof offset, "%+.3f\n", (double)node->skew_ms / 1000);
    return file_write(path_join(node->folder.text, "skew").text, slice_of(offset), failure);
}

pid_t skew_launch(const struct node *node, struct launch launch)
{
    const struct programs *programs = &node->lab->programs;
    /* Debian's Redis deadlocks when libfaketime starts inside its jemalloc. With libc ahead of
     * jemalloc it uses the ordinary malloc. */
    struct buffer preload = {0};
    buffer_printf(&preload, "%s%s", programs->faketime.text,
                  programs->is_lapse ? "" : " libc.so.6");
    struct buffer sanitizer = {0};
    const char *inherited = getenv("ASAN_OPTIONS");
    buffer_printf(&sanitizer, "%s:verify_asan_link_order=0", inherited != NULL ? inherited : "");
    struct path skew = path_join(node->folder.text, "skew");
    /* clang-format off */
    launch.environment = (const char *[]){
        "LD_PRELOAD", preload.data,
        "ASAN_OPTIONS", sanitizer.data,
        "FAKETIME_TIMESTAMP_FILE", skew.text,
        "FAKETIME_CACHE_DURATION", "0", /* until the next whole second */
        "FAKETIME_DONT_FAKE_MONOTONIC", "1",
        "NO_FAKE_STAT", "1",
        NULL};
    /* clang-format on */
    pid_t pid = process_launch(&launch);
    buffer_free(&preload);
    buffer_free(&sanitizer);
    return pid;
}

void skew_clean_up_after(pid_t pid)
{
    char name[40];
    snprintf(name, sizeof name, "/faketime_sem_%d", pid);
    sem_unlink(name);
    snprintf(name, sizeof name, "/faketime_shm_%d", pid);
    shm_unlink(name);
}
