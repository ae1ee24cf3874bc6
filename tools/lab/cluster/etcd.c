#include "tools/lab/cluster/etcd.h"

void etcd_configure(const struct node *member, struct buffer *config)
{
    buffer_printf(config,
                  "name: %s\ndata-dir: data\nlogger: zap\npre-vote: true\n"
                  "enable-grpc-gateway: true\ninitial-election-tick-advance: true\n"
                  "heartbeat-interval: 50\nelection-timeout: 500\n"
                  "listen-client-urls: http://%s:%d\nadvertise-client-urls: http://%s:%d\n"
                  "listen-peer-urls: http://%s:%d\ninitial-advertise-peer-urls: http://%s:%d\n"
                  "initial-cluster: ",
                  member->name, member->listen_host, member->port, member->link_host, member->port,
                  member->listen_host, node_link_port(member), member->link_host,
                  node_link_port(member));
    const char *comma = "";
    for (EACH_ETCD(peer, member->lab)) {
        buffer_printf(config, "%s%s=http://%s:%d", comma, peer->name, peer->link_host,
                      node_link_port(peer));
        comma = ",";
    }
    buffer_append_byte(config, '\n');
}

void etcd_append_urls(struct lab *lab, struct buffer *out)
{
    const char *comma = "";
    for (EACH_ETCD(member, lab)) {
        buffer_printf(out, "%shttp://%s:%d", comma, member->link_host, member->port);
        comma = ",";
    }
}

static bool has_quorum(const struct node *member)
{
    int64_t heard = 0;
    for (EACH_ETCD(peer, member->lab))
        heard += node_is_running(peer) && (peer == member || !nodes_are_separated(peer, member));
    return node_is_running(member) && heard > member->lab->options.etcd_members / 2;
}

bool etcd_serves(const struct node *node)
{
    for (EACH_ETCD(member, node->lab))
        if (has_quorum(member) && !nodes_are_separated(node, member))
            return true;
    return false;
}
