/* One of the page's connections to a node, which is made anew for each of the node's processes. */
#pragma once

#include "tools/lab/cluster/lab.h"

struct line {
    struct channel channel;
    pid_t pid;
    int open_count; /* of requests without a reply; its owner counts them */
};

/* To be called before each use. True if the node's process is another than last time. */
bool line_follow(struct line *line, const struct node *node);
/* The shard that has the key's slot, by the word of its primary. SHARDS_MAX if none has. */
size_t shard_of_key(const struct lab *lab, struct slice key);
