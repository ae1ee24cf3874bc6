#include "node/clients/diagnostics/hotkeys.h"

#include <sys/param.h>
#include <sys/resource.h>

struct sharing {
    struct hotkeys *hotkeys;
    const struct call *call;
    uint64_t duration_ns;
    uint64_t bytes;
    size_t key_count;
};

static struct cpu_use read_cpu_use(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (struct cpu_use){usage.ru_utime.tv_sec * 1000000 + usage.ru_utime.tv_usec,
                            usage.ru_stime.tv_sec * 1000000 + usage.ru_stime.tv_usec};
}

void hotkeys_start(struct hotkeys *hotkeys, struct hotkeys_options options,
                   const struct node_state *state)
{
    hotkeys_forget(hotkeys);
    *hotkeys = (struct hotkeys){
        .is_active = true,
        .by_time_ns = options.by_time ? top_keys_create((size_t)options.count) : NULL,
        .by_bytes = options.by_bytes ? top_keys_create((size_t)options.count) : NULL,
        .sample_ratio = (uint64_t)options.sample_ratio,
        .started_wall_us = state->wall_us,
        .started_us = state->now_us,
        .until_us = options.duration_seconds > 0
                        ? state->now_us + options.duration_seconds * 1000000
                        : INT64_MAX,
        .cpu_at_start = read_cpu_use(),
    };
}

void hotkeys_stop(struct hotkeys *hotkeys, int64_t now_us)
{
    hotkeys->is_active = false;
    hotkeys->until_us = MIN(hotkeys->until_us, now_us);
    hotkeys->cpu_at_stop = read_cpu_use();
}

void hotkeys_forget(struct hotkeys *hotkeys)
{
    top_keys_destroy(hotkeys->by_time_ns);
    top_keys_destroy(hotkeys->by_bytes);
    *hotkeys = (struct hotkeys){0};
}

bool hotkeys_go_on(struct hotkeys *hotkeys, int64_t now_us)
{
    if (hotkeys->is_active && now_us >= hotkeys->until_us)
        hotkeys_stop(hotkeys, now_us);
    return hotkeys->is_active;
}

struct cpu_use hotkeys_cpu_use(const struct hotkeys *hotkeys)
{
    struct cpu_use end = hotkeys->is_active ? read_cpu_use() : hotkeys->cpu_at_stop;
    return (struct cpu_use){end.user_us - hotkeys->cpu_at_start.user_us,
                            end.system_us - hotkeys->cpu_at_start.system_us};
}

static size_t header_len(size_t number)
{
    size_t len = strlen("$0\r\n");
    for (; number >= 10; number /= 10)
        len++;
    return len;
}

static size_t request_len(const struct call *call)
{
    size_t len = header_len(call->argc);
    for (size_t i = 0; i < call->argc; i++)
        len += header_len(call->argv[i].len) + call->argv[i].len + strlen("\r\n");
    return len;
}

static void count_key(void *context, size_t position, enum key_access access)
{
    (void)position, (void)access;
    ((struct sharing *)context)->key_count++;
}

static void give_share(void *context, size_t position, enum key_access access)
{
    (void)access;
    const struct sharing *sharing = context;
    struct hotkeys *hotkeys = sharing->hotkeys;
    struct slice key = sharing->call->argv[position];
    uint64_t hash = table_hash(&sharing->call->store->functions, key);
    if (hotkeys->by_time_ns != NULL)
        top_keys_add(hotkeys->by_time_ns, key, hash, sharing->duration_ns / sharing->key_count);
    if (hotkeys->by_bytes != NULL)
        top_keys_add(hotkeys->by_bytes, key, hash, sharing->bytes / sharing->key_count);
}

void hotkeys_note(struct hotkeys *hotkeys, const struct call *call, int64_t duration_ns,
                  size_t reply_len)
{
    /* A script answers for its commands, but EXEC leaves that to them. */
    if (call->origin == ORIGIN_SCRIPT || call->command->group == &GROUP_TRANSACTION)
        return;
    struct sharing sharing = {hotkeys, call, (uint64_t)duration_ns, request_len(call) + reply_len,
                              0};
    command_each_key(call->command->row, call->argv, call->argc, count_key, &sharing);
    if (sharing.key_count == 0)
        return;
    hotkeys->all_ns += sharing.duration_ns;
    hotkeys->all_bytes += sharing.bytes;
    if (random_next(&call->store->random) % hotkeys->sample_ratio != 0)
        return;
    hotkeys->sampled_bytes += sharing.bytes;
    command_each_key(call->command->row, call->argv, call->argc, give_share, &sharing);
}
