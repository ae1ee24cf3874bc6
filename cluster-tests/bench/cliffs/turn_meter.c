/* Preloaded into a server, it keeps the longest turn of the main thread's loop in the file
 * $TURN_METER: the CPU time, in nanoseconds, from one wait for events to the next. Other programs
 * that take the core meanwhile add nothing to that. turns.py is the other side. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static volatile int64_t *longest_ns;

__attribute__((constructor)) static void open_file(void)
{
    const char *path = getenv("TURN_METER");
    int descriptor = path != NULL ? open(path, O_RDWR) : -1;
    longest_ns = mmap(NULL, sizeof *longest_ns, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (longest_ns == MAP_FAILED)
        abort();
    close(descriptor);
}

static int64_t thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int epoll_wait(int descriptor, struct epoll_event *events, int count, int timeout_ms)
{
    static _Thread_local int64_t started_ns;
    int64_t turn_ns = started_ns > 0 ? thread_cpu_ns() - started_ns : 0;
    if (turn_ns > *longest_ns)
        *longest_ns = turn_ns;
    int ready = epoll_pwait(descriptor, events, count, timeout_ms, NULL);
    if (gettid() == getpid())
        started_ns = thread_cpu_ns();
    return ready;
}
