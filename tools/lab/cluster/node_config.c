#include "tools/lab/cluster/node_config.h"

#include "tools/lab/base/loopback.h"

#include <unistd.h>

enum {
    MEMORY_PERCENT = 75,
    MAX_LAG_MS = 5000
};

static void describe_data_node(const struct node *node, struct buffer *config)
{
    const struct lab *lab = node->lab;
    size_t percent = MEMORY_PERCENT / lab->node_count;
    buffer_printf(config, "save \"\"\nreplica-announce-ip " LOOPBACK "\nreplica-announce-port %d\n",
                  node->relay.port);
    if (lab->programs.is_lapse)
        buffer_printf(config, "maxmemory %zu%%\nreplica-max-lag-ms %d\n", percent, MAX_LAG_MS);
    else
        buffer_printf(config, "maxmemory %zu\nrepl-diskless-sync-delay 0\n",
                      (size_t)sysconf(_SC_PHYS_PAGES) / 100 * percent * (size_t)getpagesize());
    if (node != lab->primary)
        buffer_printf(config, "replicaof " LOOPBACK " %d\n", lab->primary->relay.port);
    for (size_t i = 0; i < lab->options.setting_count; i++) {
        const char *setting = lab->options.settings[i];
        struct slice name = {setting, strcspn(setting, "=")};
        const char *value = setting + name.len + 1;
        if (!programs_lack(&lab->programs, name))
            buffer_printf(config, "%.*s %s\n", SLICE_FORMAT(name), *value != '\0' ? value : "\"\"");
    }
}

static void describe_sentinel(const struct node *node, struct buffer *config)
{
    const char *name = node->lab->options.name;
    buffer_printf(config,
                  "sentinel monitor %s " LOOPBACK " %d 2\n"
                  "sentinel down-after-milliseconds %s 1500\n"
                  "sentinel failover-timeout %s 5000\n"
                  "sentinel parallel-syncs %s %d\n",
                  name, node->lab->primary->relay.port, name, name, name, REPLICAS_MAX);
}

bool node_config_write(const struct node *node, const char *path, struct failure *failure)
{
    /* A Sentinel keeps its identity and its votes in that file. */
    if (node->is_sentinel && access(path, F_OK) == 0)
        return true;
    struct buffer config = {0};
    buffer_printf(&config, "port %d\nbind " LOOPBACK "\ndir .\n", node->port);
    if (node->is_sentinel)
        describe_sentinel(node, &config);
    else
        describe_data_node(node, &config);
    bool written = file_write(path, buffer_slice(&config), failure);
    buffer_free(&config);
    return written;
}
