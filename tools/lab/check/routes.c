#include "tools/lab/check/routes.h"

#include "proto/memory.h"
#include "tools/common/duration.h"
#include "tools/lab/cluster/status.h"

enum {
    AVOIDED_US = 1500000
};

void routes_open(struct routes *routes, const json_t *status, int64_t timeout_ms)
{
    const json_t *nodes = json_object_get(status, "nodes");
    *routes = (struct routes){
        .count = json_array_size(nodes),
        .is_coordinated = status_is_coordinated(status),
        .sentinel = {.port = (int)status_number(status, "sentinel_port"), .timeout_ms = timeout_ms},
        .service = memory_copy_text(slice_of(status_text(status, "service"))),
        .primary = routes->nodes};
    for (size_t i = 0; i < routes->count; i++) {
        const json_t *node = json_array_get(nodes, i);
        routes->nodes[i] = (struct route){
            .client = status_client(status, node, timeout_ms),
            .ports = {(int)status_number(node, "port"), (int)status_number(node, "link_port")},
            .shard =
                *status_text(node, "shard") != '\0' ? shard_named(status_text(node, "shard")) : 0};
        if (node == status_find_node(status, "primary"))
            routes->primary = &routes->nodes[i];
    }
}

void routes_close(struct routes *routes)
{
    for (size_t i = 0; i < routes->count; i++)
        client_close(&routes->nodes[i].client);
    client_close(&routes->sentinel);
    free(routes->service);
}

static struct route *find_by_port(struct routes *routes, const char *text)
{
    long port = strtol(text, NULL, 10);
    for (struct route *route = routes->nodes; route < routes->nodes + routes->count; route++)
        if (port == route->ports[0] || port == route->ports[1])
            return route;
    return NULL;
}

static void ask_sentinel(struct routes *routes)
{
    redisReply *address =
        client_call(&routes->sentinel, "SENTINEL GET-MASTER-ADDR-BY-NAME %s", routes->service);
    struct route *named = address != NULL && address->elements == 2
                              ? find_by_port(routes, address->element[1]->str)
                              : NULL;
    if (named != NULL) {
        client_close(&routes->primary->client);
        routes->primary = named;
    }
    freeReplyObject(address);
}

struct route *routes_choose(struct routes *routes, int key, struct rng *rng)
{
    if (!routes->is_coordinated) {
        if (!routes->trusts_primary)
            ask_sentinel(routes);
        return routes->primary;
    }
    int64_t now_us = monotonic_us();
    int usable_count = 0;
    struct route *chosen = routes->nodes;
    for (struct route *route = routes->nodes; route < routes->nodes + routes->count; route++) {
        if (route->shard != routes->shard_of[key])
            continue;
        if (route->avoided_until_us <= now_us
                ? rng_between(rng, 0, usable_count++) == 0
                : chosen->shard != route->shard ||
                      route->avoided_until_us < chosen->avoided_until_us)
            chosen = route;
    }
    return chosen;
}

void routes_note_outcome(struct routes *routes, struct route *route, bool succeeded)
{
    routes->trusts_primary = succeeded;
    route->avoided_until_us = succeeded ? 0 : monotonic_us() + AVOIDED_US;
}

struct route *routes_follow(struct routes *routes, int key, const redisReply *reply)
{
    if (!client_is_error(reply, "MOVED"))
        return NULL;
    const char *colon = strrchr(reply->str, ':');
    struct route *named = colon != NULL ? find_by_port(routes, colon + 1) : NULL;
    if (named != NULL)
        routes->shard_of[key] = named->shard;
    return named;
}
