#include "tools/lab/cluster/node_config.h"

#include "tools/lab/base/loopback.h"
#include "tools/lab/cluster/access.h"
#include "tools/lab/cluster/etcd.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    MEMORY_PERCENT = 75,
    MAX_LAG_MS = 5000
};

static void describe_place(const struct node *node, struct buffer *config)
{
    struct lab *lab = node->lab;
    buffer_printf(config, "replica-announce-ip %s\nreplica-announce-port %d\n", node->link_host,
                  node_link_port(node));
    if (lab->options.etcd) {
        buffer_printf(config, "coordinator ");
        etcd_append_urls(lab, config);
        buffer_append_byte(config, '\n');
    } else if (node != lab->primary) {
        buffer_printf(config, "replicaof " LOOPBACK " %d\n", node_link_port(lab->primary));
    }
    if (lab->options.shards > 0)
        buffer_printf(config, "cluster-enabled yes\nshard %s\n", shard_name(node->shard));
}

static void describe_settings(const struct lab *lab, struct buffer *config)
{
    for (size_t i = 0; i < lab->options.setting_count; i++) {
        const char *setting = lab->options.settings[i];
        struct slice name = {setting, strcspn(setting, "=")};
        const char *value = setting + name.len + 1;
        if (!programs_lack(&lab->programs, name))
            buffer_printf(config, "%.*s %s\n", SLICE_FORMAT(name), *value != '\0' ? value : "\"\"");
    }
}

static bool describe_data_node(const struct node *node, struct buffer *config,
                               struct failure *failure)
{
    const struct lab *lab = node->lab;
    size_t percent = MEMORY_PERCENT / lab->node_count;
    buffer_printf(config, "port %d\nbind %s\nunixsocket " NODE_SOCKET "\ndir .\nsave \"\"\n",
                  node->port, node->listen_host);
    /* A Unix socket with a full queue refuses the front, where TCP would let a client wait. */
    buffer_printf(config, "tcp-backlog %d\n", SOMAXCONN);
    if (lab->options.namespaces)
        buffer_printf(config, "protected-mode no\n");
    if (lab->options.persist)
        buffer_printf(config, "appendonly yes\n");
    if (lab->programs.is_lapse)
        buffer_printf(config, "maxmemory %zu%%\nreplica-max-lag-ms %d\n", percent, MAX_LAG_MS);
    else
        buffer_printf(config, "maxmemory %zu\nrepl-diskless-sync-delay 0\n",
                      (size_t)sysconf(_SC_PHYS_PAGES) / 100 * percent * (size_t)getpagesize());
    describe_place(node, config);
    describe_settings(lab, config);
    return access_configure(node, config, failure);
}

static void describe_sentinel(const struct node *node, struct buffer *config)
{
    const char *name = node->lab->options.name;
    const char *password = node->lab->access.login.password;
    buffer_printf(config,
                  "port %d\nbind " LOOPBACK "\ndir .\n"
                  "sentinel monitor %s " LOOPBACK " %d 2\n"
                  "sentinel down-after-milliseconds %s 1500\n"
                  "sentinel failover-timeout %s 5000\n"
                  "sentinel parallel-syncs %s %d\n",
                  node->port, name, node_link_port(node->lab->primary), name, name, name,
                  REPLICAS_MAX);
    if (*password != '\0')
        buffer_printf(config, "sentinel auth-user %s " LAB_USER "\nsentinel auth-pass %s %s\n",
                      name, name, password);
}

bool node_config_write(const struct node *node, const char *path, struct failure *failure)
{
    /* A Sentinel keeps its identity and its votes in that file. */
    if (node->kind == NODE_SENTINEL && access(path, F_OK) == 0)
        return true;
    struct buffer config = {0};
    if (node->kind == NODE_SENTINEL)
        describe_sentinel(node, &config);
    else if (node->kind == NODE_ETCD)
        etcd_configure(node, &config);
    bool written = (node->kind != NODE_DATA || describe_data_node(node, &config, failure)) &&
                   file_write(path, buffer_slice(&config), failure);
    buffer_free(&config);
    return written;
}
