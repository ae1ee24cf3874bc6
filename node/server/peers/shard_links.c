#include "node/server/peers/shard_links.h"

#include "node/engine/cluster/state.h"
#include "node/server/peers/remote_call.h"
#include "proto/memory.h"

enum {
    TIMEOUT_MS = 5000
};

struct shard_link {
    struct connection_pool *pool;
    struct remote_call call;
    bool is_calling;
    char name[MEMBER_NAME_MAX + 1]; /* of the node that is called */
    struct address address;
};

struct shard_links {
    struct server *server;
    struct buffer peers; /* struct shard_link *, in the order of the broadcast's peers */
    size_t calling_count;
    struct shard_link own_primary;
};

struct shard_links *shard_links_create(struct server *server)
{
    struct shard_links *links = memory_zeroed(1, sizeof *links);
    links->server = server;
    return links;
}

static void close_link(struct shard_link *link)
{
    remote_call_free(&link->call);
    if (link->pool != NULL)
        connection_pool_destroy(link->pool);
}

void shard_links_destroy(struct shard_links *links)
{
    for (size_t i = 0; i < BUFFER_COUNT(&links->peers, struct shard_link *); i++) {
        close_link(BUFFER_ITEMS(&links->peers, struct shard_link *)[i]);
        free(BUFFER_ITEMS(&links->peers, struct shard_link *)[i]);
    }
    close_link(&links->own_primary);
    buffer_free(&links->peers);
    free(links);
}

static struct shard_link *link_at(struct shard_links *links, size_t index)
{
    while (BUFFER_COUNT(&links->peers, struct shard_link *) <= index)
        *BUFFER_PUSH(&links->peers, struct shard_link *) =
            memory_zeroed(1, sizeof(struct shard_link));
    return BUFFER_ITEMS(&links->peers, struct shard_link *)[index];
}

/* The nodes of a cluster rename their commands alike. */
static const char *name_in_use(struct engine *engine, const char *name)
{
    const char *renamed = command_find_original(&engine->commands, slice_of(name))->name_in_use;
    return renamed[0] != '\0' ? renamed : name;
}

static struct pipeline login_of(struct engine *engine)
{
    const struct config *config = engine->config;
    struct reply request = {0};
    if (config->masterauth[0] == '\0')
        return (struct pipeline){0};
    reply_array(&request, config->masteruser[0] != '\0' ? 3 : 2);
    reply_text(&request, name_in_use(engine, "auth"));
    if (config->masteruser[0] != '\0')
        reply_text(&request, config->masteruser);
    reply_text(&request, config->masterauth);
    return (struct pipeline){request.bytes, 1};
}

/* Sends LAPSE.PEER to the shard's primary. The arguments are in RESP. */
static void call_primary(struct shard_links *links, struct shard_link *link,
                         const struct directory_entry *shard, const char *subcommand,
                         struct slice arguments, size_t argument_count)
{
    struct engine *engine = links->server->engine;
    struct reply request = {0};
    reply_array(&request, 4 + argument_count);
    reply_text(&request, name_in_use(engine, "lapse.peer"));
    reply_text(&request, subcommand);
    reply_bulk_integer(&request, (int64_t)shard->record.cluster_id);
    reply_text(&request, shard->name);
    buffer_append(&request.bytes, arguments);

    struct slice host;
    int port;
    memcpy(link->name, record_primary(&shard->record)->name, sizeof link->name);
    member_name_split(slice_of(link->name), &host, &port);
    address_set(&link->address, host, port);
    link->call = (struct remote_call){link->address.host, port, TIMEOUT_MS, login_of(engine),
                                      .commands = {request.bytes, 1}};
    if (link->pool == NULL)
        link->pool = connection_pool_create(links->server);
    link->is_calling = true;
    links->calling_count++;
    remote_call_start(link->pool, &link->call);
}

/* Empty for a call that has succeeded. */
static struct slice failure_of(const struct remote_call *call)
{
    if (!remote_call_is_over(call))
        return SLICE("it has a new primary");
    if (call->cause != NULL)
        return slice_of(call->cause);
    struct slice line = buffer_slice(&call->replies);
    return line.data[0] == '-' ? (struct slice){line.data + 1, line.len - strlen("-\r\n")}
                               : SLICE("");
}

static void end_call(struct shard_links *links, struct shard_link *link)
{
    remote_call_free(&link->call);
    link->is_calling = false;
    links->calling_count--;
}

void shard_links_collect(struct shard_links *links)
{
    if (links->calling_count == 0)
        return;
    struct engine *engine = links->server->engine;
    struct broadcast *broadcast = &engine->cluster->broadcast;
    engine_read_time(engine);
    for (size_t i = 0; i < broadcast_peer_count(broadcast); i++) {
        struct broadcast_peer *peer = broadcast_peer_at(broadcast, i);
        struct shard_link *link = link_at(links, i);
        if (link->is_calling &&
            (remote_call_is_over(&link->call) ||
             strcmp(link->name, record_primary(&peer->shard->record)->name) != 0)) {
            broadcast_end_batch(broadcast, peer, failure_of(&link->call));
            end_call(links, link);
        }
    }
    struct shard_link *link = &links->own_primary;
    if (link->is_calling && remote_call_is_over(&link->call)) {
        if (failure_of(&link->call).len > 0)
            log_warning(engine->log, "CLUSTER FAILOVER has failed at %s: %.*s", link->name,
                        SLICE_FORMAT(failure_of(&link->call)));
        end_call(links, link);
    }
}

static void ask_for_switchover(struct shard_links *links)
{
    struct engine *engine = links->server->engine;
    const struct directory_entry *own = cluster_own_shard(engine);
    engine->cluster->wants_switchover = false;
    if (own == NULL || links->own_primary.is_calling)
        return;
    struct reply name = {0};
    reply_text(&name, cluster_own_name(engine));
    call_primary(links, &links->own_primary, own, "FAILOVER", buffer_slice(&name.bytes), 1);
    buffer_free(&name.bytes);
}

void shard_links_send(struct shard_links *links)
{
    struct cluster *cluster = links->server->engine->cluster;
    struct broadcast *broadcast = &cluster->broadcast;
    if (cluster->wants_switchover)
        ask_for_switchover(links);
    for (size_t i = 0; broadcast_has_messages(broadcast) && i < broadcast_peer_count(broadcast);
         i++) {
        struct broadcast_peer *peer = broadcast_peer_at(broadcast, i);
        struct shard_link *link = link_at(links, i);
        struct slice arguments;
        size_t count = link->is_calling ? 0 : broadcast_take_batch(broadcast, peer, &arguments);
        if (count > 0)
            call_primary(links, link, peer->shard, "PUBLISH", arguments, count);
    }
}
