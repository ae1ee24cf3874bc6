#include "node/engine/forwarding/forwarding.h"

#include "node/engine/state/role.h"
#include "proto/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

static void forward(struct call *call)
{
    call->engine->forwarding->has_forwarded = true;
    uplink_add(&call->engine->forwarding->uplink, call);
}

void forwarding_create(struct engine *engine, release_client_fn *release)
{
    struct forwarding *forwarding = memory_zeroed(1, sizeof *forwarding);
    uplink_init(&forwarding->uplink, engine);
    sessions_init(&forwarding->sessions, engine, &forwarding->uplink, release);
    engine->forwarding = forwarding;
    engine->forward = forward;
}

void forwarding_destroy(struct forwarding *forwarding)
{
    sessions_free(&forwarding->sessions);
    uplink_free(&forwarding->uplink);
    free(forwarding);
}

void forwarding_run(struct forwarding *forwarding)
{
    if (!TAILQ_EMPTY(&forwarding->uplink.unsent))
        uplink_run_here(&forwarding->uplink);
    sessions_run(&forwarding->sessions);
}

/* The client waits at the new primary instead. */
static void forward_in_place_of_wait(struct engine *engine, struct client *client,
                                     struct command_queue *queue)
{
    const struct queued_command *queued = BUFFER_ITEMS(&queue->commands, struct queued_command);
    wait_cancel(client);
    forward(&(struct call){.argv = queue_arguments(queue),
                           .argc = queued->argc,
                           .command = queued->command,
                           .client = client,
                           .engine = engine});
}

static void copy_replica_wait(struct engine *engine, const struct client_writes *writes,
                              struct command_queue *queue)
{
    struct served_command *wait = command_find_original(&engine->commands, SLICE("wait"));
    int64_t until_us = writes->wait.until_us;
    char replicas[24];
    char timeout[24];
    snprintf(replicas, sizeof replicas, "%zu", writes->replicas);
    snprintf(timeout, sizeof timeout, "%" PRId64,
             until_us == INT64_MAX ? 0 : MAX((until_us - engine->state.now_us) / US_PER_MS, 1));
    struct slice argv[] = {slice_of(wait->name_in_use), slice_of(replicas), slice_of(timeout)};
    queue_add(queue, wait, argv, COUNT_OF(argv));
}

static void move_waiting_clients(struct engine *engine)
{
    struct client *client;
    TAILQ_FOREACH (client, &engine->clients.all, in_all) {
        if (client->state != CLIENT_WAITING || client->wait == NULL ||
            !role_forwards_for(engine, client))
            continue;
        struct command_queue queue = {0};
        const struct client_writes *writes = client->writes;
        if (client_is_blocked_on_keys(client) && (client->last_command->flags & CMD_WRITE) != 0) {
            queue = blocked_of(client)->command;
            blocked_of(client)->command = (struct command_queue){0};
        } else if (writes != NULL && client->wait == &writes->wait && writes->for_replicas) {
            copy_replica_wait(engine, writes, &queue);
        }
        if (queue_count(&queue) > 0)
            forward_in_place_of_wait(engine, client, &queue);
        queue_free(&queue);
    }
}

static __attribute__((noinline)) bool flush(struct forwarding *forwarding)
{
    struct engine *engine = forwarding->uplink.engine;
    bool is_settled_replica = replication_is_settled_replica(&engine->sync.replication);
    if (is_settled_replica && !forwarding->was_settled_replica)
        move_waiting_clients(engine);
    forwarding->was_settled_replica = is_settled_replica;
    uplink_settle(&forwarding->uplink);
    bool has_replied = sessions_send(&forwarding->sessions);
    return uplink_send(&forwarding->uplink) || has_replied;
}

bool forwarding_flush(struct forwarding *forwarding)
{
    return (forwarding->has_forwarded || !LIST_EMPTY(&forwarding->sessions.downlinks) ||
            forwarding->uplink.engine->config->replica_writes == REPLICA_WRITES_FORWARD) &&
           flush(forwarding);
}
