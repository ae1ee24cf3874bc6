/* Which fault to blame: what has lately been wrong with each node. */
#pragma once

#include "tools/lab/cluster/lab.h"
#include "tools/lab/judge/judge.h"

struct node_trouble {
    unsigned kinds; /* now */
    int64_t lag_ms, skew_ms;
    pid_t pid;
    struct span lasted;
    char text[160];
};

/* All zeroes to start with. */
struct causes {
    struct node_trouble nodes[NODES_MAX];
    const struct node *primaries[NODES_MAX];
};

/* To be called on each turn of the loop. */
void causes_review(struct causes *causes, struct lab *lab, int64_t now_us);
/* Since when the node or its primary has been in a trouble that lasted until that moment or later.
 * NEVER if neither has. */
int64_t causes_began_us(const struct causes *causes, const struct node *node, int64_t moment_us);
/* Appends those troubles. */
void causes_describe(const struct causes *causes, const struct node *node, int64_t moment_us,
                     struct buffer *out);
