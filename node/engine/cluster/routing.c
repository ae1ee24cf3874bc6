#include "node/engine/cluster/routing.h"

#include "node/engine/state/fresh_reads.h"
#include "node/engine/state/role.h"
#include "node/scripting/run/run.h"

#define ERR_CROSS_SLOT "CROSSSLOT Keys in request don't hash to the same slot"

/* The slot of a command */

enum {
    NO_SLOT = SLOT_COUNT
};

struct destination {
    unsigned slot;
    bool is_crossed;
    bool is_for_channels;  /* which a replica serves without READONLY */
    bool publishes;        /* to a shard channel */
    bool may_use_any_slot; /* as a script or FLUSHALL may */
    const struct slice *argv;
};

static enum routing classify(const struct served_command *command)
{
    const struct command *row = command->row;
    if (command_is(command, "exec"))
        return ROUTE_EXEC;
    if (command_is(command, "publish"))
        return ROUTE_BROADCAST;
    if (command_is(command, "spublish"))
        return ROUTE_SHARD_MESSAGE;
    if (command_is(command, "ssubscribe"))
        return ROUTE_SHARD_CHANNELS;
    if (row->keys[0].first == 0 && row->find_keys == NULL)
        return ROUTE_NONE;
    if (command->group == &GROUP_SCRIPTING)
        return ROUTE_SCRIPT;
    return row->keys[0].first == 1 && row->keys[0].last == 1 && row->keys[1].first == 0 &&
                   row->find_keys == NULL
               ? ROUTE_ONE_KEY
               : ROUTE_KEYS;
}

static enum routing route_of(struct cluster *cluster, const struct served_command *command)
{
    enum routing *route = &cluster->routes[command->id];
    if (*route == ROUTE_UNKNOWN)
        *route = classify(command);
    return *route;
}

static void add_key(void *context, size_t position, enum key_access access)
{
    (void)access;
    struct destination *destination = context;
    unsigned slot = slot_of_key(destination->argv[position]);
    if (destination->slot == NO_SLOT)
        destination->slot = slot;
    destination->is_crossed |= slot != destination->slot;
}

static void add_command(struct destination *destination, struct cluster *cluster,
                        const struct served_command *command, const struct slice *argv, size_t argc)
{
    enum routing route = route_of(cluster, command);
    destination->argv = argv;
    destination->may_use_any_slot |=
        route == ROUTE_SCRIPT || (route == ROUTE_NONE && (command->flags & CMD_WRITE) != 0);
    if (route == ROUTE_SHARD_MESSAGE || route == ROUTE_SHARD_CHANNELS) {
        destination->is_for_channels = true;
        destination->publishes |= route == ROUTE_SHARD_MESSAGE;
        for (size_t i = 1; i < (route == ROUTE_SHARD_MESSAGE ? 2 : argc); i++)
            add_key(destination, i, KEY_PEEK);
    } else if (route != ROUTE_NONE) {
        struct destination earlier = *destination;
        /* The handler names what is wrong with a count of keys. */
        if (!command_each_key(command->row, argv, argc, add_key, destination))
            *destination = earlier;
    }
}

static void add_transaction(struct destination *destination, struct cluster *cluster,
                            struct transaction *transaction)
{
    struct command_queue *queue = &transaction->queue;
    const struct queued_command *queued = BUFFER_ITEMS(&queue->commands, struct queued_command);
    const struct slice *argv = queue_count(queue) > 0 ? queue_arguments(queue) : NULL;
    for (size_t i = 0; i < queue_count(queue); argv += queued[i++].argc)
        add_command(destination, cluster, queued[i].command, argv, queued[i].argc);
    destination->may_use_any_slot |= transaction->watched.count > 0;
}

static struct destination destination_of(const struct call *call)
{
    struct cluster *cluster = call->engine->cluster;
    struct destination destination = {.slot = NO_SLOT};
    if (route_of(cluster, call->command) == ROUTE_EXEC)
        add_transaction(&destination, cluster, &call->client->transaction);
    else
        add_command(&destination, cluster, call->command, call->argv, call->argc);
    return destination;
}

/* Redirection */

static enum verdict refuse(struct call *call, const char *error)
{
    reply_error(call->reply, error);
    return VERDICT_REFUSE;
}

static enum verdict move_to(struct call *call, unsigned slot, const struct directory_entry *shard)
{
    reply_errorf(call->reply, MOVED_FORMAT, slot, record_primary(&shard->record)->name);
    return VERDICT_REFUSE;
}

static enum verdict await_news(struct call *call, const char *error)
{
    if (!cluster_is_settling(call->engine))
        return refuse(call, error);
    call->engine->cluster->has_unrouted = true;
    return VERDICT_PARK;
}

/* A client that is sent to a dead primary fails, and one that is sent to a former primary comes
 * back. So the redirection waits as a fresh read would, for proof that the primary serves. */
static enum verdict move_to_own_primary(struct call *call, unsigned slot)
{
    struct engine *engine = call->engine;
    const struct replication *replication = &engine->sync.replication;
    const struct directory_entry *own = cluster_own_shard(engine);
    bool is_linked = replication_upstream_is(replication, LINK_FOLLOWING) ||
                     replication_upstream_is(replication, LINK_LOADING);
    if (engine->state.reads_are_fresh) {
        enum verdict verdict = fresh_reads_admit(call);
        if (verdict != VERDICT_RUN)
            return verdict;
        engine->fresh_reads.stats.served--; /* nothing is read */
        is_linked = true;
    }
    if (is_linked && own != NULL &&
        strcmp(record_primary(&own->record)->name, cluster_own_name(engine)) != 0)
        return move_to(call, slot, own);
    return await_news(call, "MASTERDOWN This shard has had no primary for replica-wait-ms");
}

static enum verdict redirect(struct call *call, unsigned slot)
{
    struct engine *engine = call->engine;
    const struct directory_entry *other = cluster_other_owner(engine, slot);
    if (other != NULL)
        return move_to(call, slot, other);
    if (cluster_own_shard(engine) == NULL)
        return await_news(call, "MASTERDOWN This node has no record of its shard from etcd");
    bool is_assigned = cluster_map(engine)->owners[slot] != NULL;
    if (!is_assigned && !slot_set_has(&engine->cluster->departed, slot))
        return refuse(call, ERR_SLOT_NOT_SERVED);
    if (engine->state.is_replica)
        return move_to_own_primary(call, slot);
    return await_news(call, is_assigned ? "MASTERDOWN This shard does not serve that slot yet"
                                        : ERR_SLOT_NOT_SERVED);
}

/* Admission */

static bool is_for_replica(const struct call *call, const struct destination *destination,
                           unsigned flags)
{
    const struct client *client = call->client;
    /* Its replica has admitted it, and this node passes it on. */
    if (client->is_session)
        return true;
    if ((flags & CMD_WRITE) != 0 ||
        (destination->publishes && !role_forwards_for(call->engine, client)))
        return false;
    return client->reads_from_replica || destination->is_for_channels;
}

/* The stream is applied as it comes, so the keys of a slot that still counts as served may have
 * been swept already. The turn's end catches up. */
static bool is_behind_stream(const struct engine *engine)
{
    return engine->state.is_replica &&
           engine->cluster->slots_version != engine->store->slots_version;
}

static enum verdict judge_broadcast(struct call *call)
{
    const struct engine *engine = call->engine;
    if (engine->state.is_replica &&
        (call->origin == ORIGIN_SCRIPT || !role_forwards_for(engine, call->client)))
        return refuse(call, "READONLY In a cluster, a replica takes PUBLISH only if replica-writes "
                            "is forward");
    return engine->cluster->broadcast.holds_publishers && call->origin != ORIGIN_SCRIPT
               ? VERDICT_PARK
               : VERDICT_RUN;
}

static enum verdict judge_in_script(struct call *call, const struct destination *destination)
{
    struct run *run = CONTAINER_OF(call, struct run, command);
    unsigned slot = destination->slot;
    if (slot == NO_SLOT)
        return VERDICT_RUN;
    if (destination->is_crossed) {
        reply_errorf(call->reply,
                     "ERR Command '%s' in script attempted to access keys that don't hash to the "
                     "same slot",
                     call->command->full_name);
        return VERDICT_REFUSE;
    }
    if (!slot_set_has(&call->engine->cluster->open, slot))
        return refuse(call,
                      cluster_map(call->engine)->owners[slot] == NULL
                          ? "ERR Script attempted to access a slot not served"
                          : "ERR Script attempted to access a non local key in a cluster node");
    return run_may_use_slot(run, slot)
               ? VERDICT_RUN
               : refuse(call, "ERR Script attempted to access keys that do not hash to the same "
                              "slot");
}

enum verdict routing_admit(struct call *call, unsigned flags)
{
    const struct engine *engine = call->engine;
    struct cluster *cluster = engine->cluster;
    if (route_of(cluster, call->command) == ROUTE_BROADCAST)
        return judge_broadcast(call);
    struct destination destination = destination_of(call);
    if (call->origin == ORIGIN_SCRIPT)
        return judge_in_script(call, &destination);
    if (destination.is_crossed)
        return refuse(call, ERR_CROSS_SLOT);
    unsigned slot = destination.slot;
    if (slot != NO_SLOT) {
        if (slot_set_has(&cluster->held, slot) || is_behind_stream(engine))
            return VERDICT_PARK;
        if (!slot_set_has(&cluster->served, slot))
            return redirect(call, slot);
        if (engine->state.is_replica && !is_for_replica(call, &destination, flags))
            return move_to_own_primary(call, slot);
    }
    return destination.may_use_any_slot && (cluster->is_holding || is_behind_stream(engine))
               ? VERDICT_PARK
               : VERDICT_RUN;
}

bool routing_is_keyless(const struct call *call)
{
    return destination_of(call).slot == NO_SLOT;
}

bool routing_is_redirection(struct slice error)
{
    static const char *const CODES[] = {"-MOVED ", "-CROSSSLOT ", "-CLUSTERDOWN "};
    for (size_t i = 0; i < COUNT_OF(CODES); i++) {
        if (error.len >= strlen(CODES[i]) && memcmp(error.data, CODES[i], strlen(CODES[i])) == 0)
            return true;
    }
    return false;
}
