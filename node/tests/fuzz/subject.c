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
    struct fixture *fixture = context;
    return (fixture->now_us += 1000) * 1000;
}

static void kill_script(void *context)
{
    struct fixture *fixture = context;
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
    fixture->engine->host.read_clock_ns = read_clock_ns;
    fixture->engine->host.serve_while_busy = kill_script;
    subject->admin = admin_create(fixture->engine);
}

void subject_close(struct subject *subject)
{
    admin_destroy(subject->admin);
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
