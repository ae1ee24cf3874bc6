#include "node/admin/discovery/discovery.h"

#include "proto/sentinel.h"
#include "replication/membership/membership.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    USUAL_PRIORITY = 100
};

struct announced_primary {
    char name[MEMBER_NAME_MAX + 1]; /* "" while the shard has had none */
};

static struct sentinel_address address_of(const char *member_name)
{
    struct sentinel_address address = {.host = SLICE("")};
    member_name_split(slice_of(member_name), &address.host, &address.port);
    return address;
}

/* Queries */

static const char *name_of(void *context, size_t index)
{
    const struct engine *engine = context;
    const struct directory_entry *entry = directory_at(&engine->directory, index);
    return directory_entry_has_record(entry) ? entry->name : NULL;
}

/* A node that is cut off would go on naming a primary that has been replaced. */
static bool is_in_doubt(const struct engine *engine, const char *shard)
{
    const struct membership *membership = engine->membership;
    if (membership->coordinator_trouble.len == 0 || strcmp(shard, engine->config->shard) != 0)
        return false;
    return !membership_is_serving(membership) &&
           !replication_follows_primary(&engine->sync.replication);
}

static void describe(void *context, size_t index, struct sentinel_service *service)
{
    const struct engine *engine = context;
    const struct shard_record *record = &directory_at(&engine->directory, index)->record;
    service->epoch = record->epoch;
    service->is_in_doubt = is_in_doubt(engine, service->name);
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        struct sentinel_node node = {
            .address = address_of(member->name),
            .is_down = !member->is_in_sync,
            .reports_primary = i == record->primary,
            .upstream = address_of(record_primary(record)->name),
            .link_is_up = member->is_in_sync,
            .priority = USUAL_PRIORITY,
        };
        snprintf(node.run_id, sizeof node.run_id, "%040" PRIx64, member->id);
        if (i == record->primary)
            service->primary = node;
        else
            *BUFFER_PUSH(&service->replicas, struct sentinel_node) = node;
        if (strcmp(member->name, engine->membership->name) != 0)
            *BUFFER_PUSH(&service->sentinels, struct sentinel_node) = node;
    }
}

static void refuse_failover(void *context, struct reply *out)
{
    (void)context;
    reply_error(out, "ERR Use lapse-ctl switchover, or send FAILOVER to the primary");
}

static void cmd_sentinel(struct call *call)
{
    struct engine *engine = call->engine;
    struct sentinel_source source = {engine, directory_count(&engine->directory), name_of, describe,
                                     refuse_failover};
    if (engine->membership != NULL)
        sentinel_answer(&source, call->argv, call->argc, call->reply);
    else
        reply_error(call->reply,
                    "ERR unknown command 'sentinel': only a node under a coordinator answers it");
}

static const struct command ROWS[] = {
    {"sentinel", cmd_sentinel, -2, CMD_OWN, .syntax = "query [shard]",
     .summary = "Names a shard's primary and replicas, as Sentinel would."},
    {0},
};

const struct command_family discovery_commands = {&GROUP_SERVER, ROWS};

/* Announcements */

static void announce(struct pubsub *pubsub, const char *shard, const char *former,
                     const char *successor)
{
    struct buffer message = {0};
    sentinel_format_switch(&message, shard, address_of(former), address_of(successor));
    pubsub_deliver(pubsub, SLICE(SENTINEL_SWITCH_CHANNEL), buffer_slice(&message), false);
    /* Sentinel says this next, and node-redis listens for it rather than for the switch. */
    message.len = 0;
    sentinel_format_replica(&message, shard, address_of(former), address_of(successor));
    pubsub_deliver(pubsub, SLICE("+slave"), buffer_slice(&message), false);
    buffer_free(&message);
}

static struct announced_primary *announced_of(struct buffer *list,
                                              const struct directory_entry *shard)
{
    while (BUFFER_COUNT(list, struct announced_primary) <= shard->number)
        BUFFER_PUSH(list, struct announced_primary)->name[0] = '\0';
    return &BUFFER_ITEMS(list, struct announced_primary)[shard->number];
}

void discovery_announce(struct admin *admin)
{
    struct engine *engine = admin->engine;
    const struct directory *directory = &engine->directory;
    if (admin->announced_change_count == directory->change_count || engine->state.busy != NULL)
        return;
    for (const struct directory_entry *shard = LIST_FIRST(&directory->by_change);
         shard != NULL && shard->change_count > admin->announced_change_count;
         shard = LIST_NEXT(shard, by_change)) {
        struct announced_primary *last = announced_of(&admin->announced_primaries, shard);
        if (!directory_entry_has_record(shard))
            continue;
        const char *primary = record_primary(&shard->record)->name;
        if (last->name[0] != '\0' && strcmp(last->name, primary) != 0)
            announce(&engine->pubsub, shard->name, last->name, primary);
        memcpy(last->name, primary, sizeof last->name);
    }
    admin->announced_change_count = directory->change_count;
}
