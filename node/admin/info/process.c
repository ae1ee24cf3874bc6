/* The sections Server and CPU. */
#include "node/admin/common/info_text.h"
#include "node/admin/info/sections.h"
#include "node/engine/state/access.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    DAY_SECONDS = 24 * 60 * 60
};

static void write_build(struct buffer *text)
{
    static const char build[] = LAPSE_VERSION " " __VERSION__;
    /* As in a Redis that was not built from its repository. */
    info_text(text, "redis_git_sha1", "00000000");
    info_count(text, "redis_git_dirty", 0);
    buffer_printf(text, "redis_build_id:%016" PRIx64 "\r\n", XXH3_64bits(build, strlen(build)));
    info_text(text, "monotonic_clock", "POSIX clock_gettime");
    info_text(text, "atomicvar_api", "c11-builtin");
    buffer_printf(text, "gcc_version:%d.%d.%d\r\n", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
}

static void write_listeners(const struct config *config, struct buffer *text)
{
    const struct {
        const char *name;
        int port;
    } kinds[] = {{"tcp", config->port}, {"tls", config->tls_port}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].port == 0)
            continue;
        struct buffer value = {0};
        buffer_printf(&value, "name=%s", kinds[i].name);
        for (size_t j = 0; j < config->bind.count; j++)
            buffer_printf(&value, ",bind=%s", config->bind.items[j]);
        buffer_printf(&value, ",port=%d", kinds[i].port);
        info_text(text, i == 0 ? "listener0" : "listener2", value.data);
        buffer_free(&value);
    }
    if (config->unixsocket[0] != '\0') {
        struct buffer value = {0};
        buffer_printf(&value, "name=unix,bind=%s", config->unixsocket);
        info_text(text, "listener1", value.data);
        buffer_free(&value);
    }
}

static void write_server(void *context, struct buffer *text)
{
    const struct admin *admin = context;
    const struct config *config = admin->config;
    struct utsname system = {0};
    uname(&system);
    char executable[PATH_MAX];
    ssize_t executable_len = readlink("/proc/self/exe", executable, sizeof executable - 1);
    executable[executable_len > 0 ? executable_len : 0] = '\0';
    int64_t uptime_seconds = (admin->engine->state.now_us - admin->started_at_us) / 1000000;

    info_text(text, "redis_version", REDIS_VERSION);
    info_text(text, "server_name", "lapse");
    info_text(text, "lapse_version", LAPSE_VERSION);
    write_build(text);
    info_text(text, "redis_mode", admin->config->cluster_enabled ? "cluster" : "standalone");
    buffer_printf(text, "os:%s %s %s\r\n", system.sysname, system.release, system.machine);
    info_count(text, "arch_bits", sizeof(void *) * CHAR_BIT);
    info_text(text, "multiplexing_api", "epoll");
    info_integer(text, "process_id", getpid());
    info_text(text, "process_supervised",
              config->supervised != SUPERVISED_NO && getenv("NOTIFY_SOCKET") != NULL ? "systemd"
                                                                                     : "no");
    info_text(text, "run_id", admin->run_id.data);
    info_integer(text, "tcp_port", config->port != 0 ? config->port : config->tls_port);
    info_integer(text, "server_time_usec", admin->engine->state.date_us);
    info_integer(text, "uptime_in_seconds", uptime_seconds);
    info_integer(text, "uptime_in_days", uptime_seconds / DAY_SECONDS);
    info_integer(text, "hz", config->hz);
    info_integer(text, "configured_hz", config->hz);
    info_integer(text, "lru_clock", lru_clock_of(admin->engine->state.wall_us / 1000000));
    info_text(text, "executable", executable);
    info_text(text, "config_file", config->file);
    info_text(text, "availability_zone", config->availability_zone);
    info_count(text, "io_threads_active", config->io_threads > 1);
    info_count(text, "ready", access_is_ready(&admin->engine->state));
    write_listeners(config, text);
}

static void write_cpu_of(int whom, const char *suffix, struct buffer *text)
{
    struct rusage usage = {0};
    getrusage(whom, &usage);
    buffer_printf(text, "used_cpu_sys%s:%ld.%06ld\r\nused_cpu_user%s:%ld.%06ld\r\n", suffix,
                  usage.ru_stime.tv_sec, usage.ru_stime.tv_usec, suffix, usage.ru_utime.tv_sec,
                  usage.ru_utime.tv_usec);
}

static void write_cpu(void *context, struct buffer *text)
{
    (void)context;
    write_cpu_of(RUSAGE_SELF, "", text);
    write_cpu_of(RUSAGE_CHILDREN, "_children", text);
    write_cpu_of(RUSAGE_THREAD, "_main_thread", text);
}

void info_add_process(struct admin *admin)
{
    admin_add_info(admin, "server", write_server, admin);
    admin_add_info(admin, "cpu", write_cpu, admin);
}
