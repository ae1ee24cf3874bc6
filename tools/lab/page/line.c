#include "tools/lab/page/line.h"

bool line_follow(struct line *line, const struct node *node)
{
    bool is_new = line->pid != node->pid;
    if (is_new) {
        channel_close(&line->channel);
        *line = (struct line){node_channel(node), .pid = node->pid};
    }
    if (node->lab->options.shards > 0 && node_is_running(node) && line->channel.connection == NULL)
        channel_send(&line->channel, NULL, NULL, "READONLY");
    return is_new;
}

size_t shard_of_key(const struct lab *lab, struct slice key)
{
    if (lab->options.shards == 0)
        return 0;
    unsigned slot = slot_of_key(key);
    for (size_t shard = 0; shard < lab->shard_count; shard++)
        if (lab->primaries[shard]->slot_owners[slot] == shard)
            return shard;
    return SHARDS_MAX;
}
