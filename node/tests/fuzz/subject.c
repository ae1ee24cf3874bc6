#include "node/tests/fuzz/fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const char LIMITS[] = "proto-max-bulk-len 1mb\n"
                             "script-memory-limit 16mb\n"
                             "busy-reply-threshold 20\n"
                             "client-output-buffer-limit normal 1mb 0 0\n"
                             "notify-keyspace-events KEA\n";

static int64_t read_clock_ns(void *context)
{
    struct subject *subject = context;
    return subject->clock_ns += 1000000;
}

static void kill_script(void *context)
{
    struct fixture *fixture = ((struct subject *)context)->fixture;
    fixture_run(fixture, &fixture->other, "SCRIPT KILL");
    fixture_run(fixture, &fixture->other, "FUNCTION KILL");
}

void subject_open(struct subject *subject)
{
    *subject = (struct subject){0};
    fixture_set_up((void **)&subject->fixture);
    struct fixture *fixture = subject->fixture;
    bool is_loaded = config_load_text(&fixture->config, "limits", slice_of(LIMITS), &fixture->text);
    assert(is_loaded);
    fixture->hub->host = (struct hub_host){
        .context = subject, .read_clock_ns = read_clock_ns, .serve_while_busy = kill_script};
    subject->scripting = scripting_create(fixture->hub);
    subject->admin = admin_create(fixture->hub, &fixture->config, (struct admin_host){0});
}

void subject_close(struct subject *subject)
{
    admin_destroy(subject->admin);
    scripting_destroy(subject->scripting);
    fixture_tear_down((void **)&subject->fixture);
}

int memory_file(struct slice bytes, char path[MEMORY_PATH_SIZE])
{
    int descriptor = memfd_create("input", MFD_CLOEXEC);
    ssize_t written = write(descriptor, bytes.data, bytes.len);
    assert(written == (ssize_t)bytes.len);
    snprintf(path, MEMORY_PATH_SIZE, "/proc/self/fd/%d", descriptor);
    return descriptor;
}
