#include "tools/lab/cluster/skew.h"

#include "tools/common/text.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

bool skew_write(const struct node *node, struct failure *failure)
{
    char offset[40];
    snprintf(offset, sizeof offset, "%+.3f\n",
             (double)(node->lab->advanced_ms + node->skew_ms) / 1000);
    return file_write(path_join(node->folder.text, "skew").text, slice_of(offset), failure);
}

/* The functions that libfaketime looks for in vain, with commas between them. Only the versions
 * that can be told to ignore them name any. */
static void find_absent_symbols(const char *library, struct buffer *symbols)
{
    static const char label[] = "Cannot find symbol: ";
    struct buffer preload = {0};
    struct buffer output = {0};
    buffer_printf(&preload, "LD_PRELOAD=%s", library);
    process_capture((const char *[]){"/usr/bin/env", preload.data, "FAKETIME_DEBUG_DLSYM=1",
                                     "FAKETIME=+0", "true", NULL},
                    &output);
    for (const char *at = text_of(&output); (at = strstr(at, label)) != NULL;) {
        at += sizeof label - 1;
        buffer_printf(symbols, "%s%.*s", symbols->len > 0 ? "," : "", (int)strcspn(at, "\n"), at);
    }
    buffer_free(&preload);
    buffer_free(&output);
}

pid_t skew_launch(const struct node *node, struct launch launch)
{
    const struct programs *programs = &node->lab->programs;
    /* Debian's Redis deadlocks when libfaketime starts inside its jemalloc, and allocates: for a
     * symbol that it cannot find, or for shared memory. A libfaketime that cannot be kept from that
     * gets libc's malloc put ahead of jemalloc, which Redis bears before its version 8. */
    struct buffer absent = {0};
    if (!programs->is_lapse)
        find_absent_symbols(programs->faketime.text, &absent);
    struct buffer preload = {0};
    buffer_printf(&preload, "%s%s", programs->faketime.text,
                  programs->is_lapse || absent.len > 0 ? "" : " libc.so.6");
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
        "FAKETIME_FORCE_MONOTONIC_FIX", "0", /* or a thread's timed wait ends at once */
        "FAKETIME_IGNORE_SYMBOLS", text_of(&absent),
        "FAKETIME_DISABLE_SHM", "1",
        "NO_FAKE_STAT", "1",
        NULL};
    /* clang-format on */
    pid_t pid = process_launch(&launch);
    buffer_free(&preload);
    buffer_free(&absent);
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
