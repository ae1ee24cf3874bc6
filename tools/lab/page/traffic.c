#include "tools/lab/page/traffic.h"

#include <stdio.h>

enum {
    WRITES_PER_TICK = 100,
    READS_PER_TICK = 150,
    KEY_COUNT = 100000
};

void traffic_switch(struct traffic *traffic, bool is_on)
{
    traffic->is_on = is_on;
    traffic->rng = rng_seeded(1, 0);
    for (size_t i = 0; !is_on && i < NODES_MAX; i++)
        channel_close(&traffic->lines[i].channel);
}

static void on_reply(redisAsyncContext *connection, void *reply, void *context)
{
    (void)connection, (void)reply;
    struct line *line = context;
    line->open_count--;
}

/* A shard gets the share that its slots give it. */
static void send_batch(struct line *line, const struct node *node, struct rng *rng)
{
    bool writes = node->report.role == ROLE_PRIMARY;
    for (int i = writes ? WRITES_PER_TICK : READS_PER_TICK; i > 0; i--) {
        char key[32];
        snprintf(key, sizeof key, "lab:traffic:%d", rng_between(rng, 1, KEY_COUNT));
        if (shard_of_key(node->lab, slice_of(key)) != node->shard)
            continue;
        line->open_count++;
        channel_send(&line->channel, on_reply, line, writes ? "SET %s x PX %d" : "GET %s", key,
                     rng_between(rng, 1000, 3000));
    }
}

void traffic_tick(struct traffic *traffic, struct lab *lab)
{
    if (!traffic->is_on)
        return;
    for (EACH_NODE(node, lab)) {
        struct line *line = &traffic->lines[node - lab->nodes];
        line_follow(line, node);
        if (node_is_running(node) && line->open_count == 0)
            send_batch(line, node, &traffic->rng);
    }
}
