#include "node/engine/lifecycle.h"

#include "node/clients/auth/acl.h"
#include "node/clients/client/output.h"
#include "node/clients/diagnostics/latency.h"
#include "node/clients/diagnostics/monitor.h"
#include "node/clients/keys/transaction.h"
#include "node/clients/pubsub/commands.h"
#include "node/clients/pubsub/notify.h"
#include "node/clients/tracking/tracking.h"
#include "node/engine/cluster/cluster.h"
#include "node/engine/commands/execution.h"
#include "node/engine/commands/records.h"
#include "node/engine/commands/transactions.h"
#include "node/engine/coordination/coordination.h"
#include "node/engine/forwarding/forwarding.h"
#include "node/engine/moves/moves.h"
#include "node/engine/state/fresh_reads.h"
#include "node/engine/state/role.h"
#include "node/engine/turn/scripts.h"
#include "node/migration/follower.h"
#include "node/persist/restore/upload.h"
#include "node/scripting/scripting.h"
#include "node/store/keyspace/slot_state.h"
#include "node/types/types.h"
#include "proto/memory.h"

static void on_change(void *context, const struct change *change)
{
    struct engine *engine = context;
    struct pubsub *pubsub = &engine->pubsub;
    if (change->kind == CHANGE_PUBLISH) {
        if (change->member.len == 0 || broadcast_note(&engine->cluster->broadcast, change))
            pubsub->last_receiver_count =
                pubsub_deliver(pubsub, change->key, change->value, change->detail);
        return;
    }
    if (topics_count(&engine->watched_keys) > 0)
        transaction_note_change(&engine->watched_keys, engine->store, change);
    if (topics_count(&engine->blocking.awaited_keys) > 0)
        blocking_note_change(&engine->blocking, change);
    if (engine->config->notify_keyspace_events != 0 && !store_hides(engine->store, change->key))
        notify_change(pubsub, change);
}

static void set_up_clients(struct engine *engine)
{
    struct clients *clients = &engine->clients;
    clients_init(clients, engine->store, engine->config, engine->log, &engine->state);
    topics_init(&engine->watched_keys, clients);
    blocking_init(&engine->blocking, clients);
    pubsub_init(&engine->pubsub, clients);
    key_locks_init(&engine->key_locks, clients);
    engine->expired_stream.clients = clients;
    engine->store->before_expiry = expired_stream_note;
    engine->store->before_expiry_context = &engine->expired_stream;
    engine->observer = (struct store_observer){.on_change = on_change, .context = engine};
    store_observe(engine->store, &engine->observer);
    engine->acl = acl_create(clients, &engine->commands);
    clients->default_user = engine->acl->default_user;
    engine->tracking = tracking_create(clients);
    call_logs_init(engine->call_logs, engine->config);
    clients->after_late_reply = records_after_late_reply;
    clients->after_late_reply_context = engine;
    engine->monitors = monitors_create();
    engine->latency = latency_create(clients);
}

static void set_up_commands(struct engine *engine)
{
    engine->call_host = execution_host(engine);
    types_add_commands(&engine->commands);
    command_table_add(&engine->commands, &transaction_commands, NULL);
    command_table_add(&engine->commands, &pubsub_commands, &engine->pubsub);
    engine->script_host = scripts_host(engine);
    engine->scripting = scripting_create(&engine->script_host);
}

static void set_up_memory(struct engine *engine)
{
    memory_limit_init(&engine->memory_limit, &engine->clients, &engine->expired_stream,
                      engine->config);
    engine->memory_upkeep.limit = &engine->memory_limit;
    engine->memory_upkeep.compactor.store = engine->store;
    engine->expirer =
        (struct expirer){.store = engine->store, .config = engine->config, .state = &engine->state};
}

static void set_up_replication_and_files(struct engine *engine, struct instant now, uint64_t seed)
{
    engine->role_change.dismiss_at_us = NEVER;
    TAILQ_INIT(&engine->fresh_reads.held);
    engine->confirmations = (struct confirmations){.clients = &engine->clients,
                                                   .sync = &engine->sync,
                                                   .persistence = &engine->persistence,
                                                   .stored_offset = UINT64_MAX};
    sync_init(&engine->sync, engine->store, engine->config, engine->log, role_listener(engine), now,
              seed);
    persistence_init(&engine->persistence, &engine->sync, &engine->state, engine->host.disk);
    engine->redis_follower = redis_follower_create(&engine->sync, engine->log);
    redis_feeder_init(&engine->redis_feeder, &engine->sync, &engine->persistence.maker,
                      engine->log);
}

static bool on_config_set(void *engine, struct buffer *error)
{
    (void)error;
    engine_refresh(engine);
    execution_refresh(engine);
    return true;
}

struct engine *engine_create(struct store *store, struct config *config, struct log *log,
                             struct engine_host host, uint64_t seed)
{
    struct engine *engine = memory_zeroed(1, sizeof *engine);
    struct instant now = host.read_clocks(host.context, (struct instant){0});
    engine->state = (struct node_state){.now_us = now.monotonic_us, .wall_us = now.wall_us};
    engine->config = config;
    engine->log = log;
    engine->host = host;
    engine->store = store;
    set_up_clients(engine);
    set_up_commands(engine);
    set_up_memory(engine);
    cluster_create(engine, seed);
    set_up_replication_and_files(engine, now, seed);
    forwarding_create(engine, engine_release_client);
    moves_create(engine);
    coordination_init(engine);
    config_listen(config, "*", on_config_set, engine);
    execution_refresh(engine);
    engine_read_time(engine);
    return engine;
}

void engine_close_files(struct engine *engine)
{
    redis_feeder_free(&engine->redis_feeder);
    persistence_free(&engine->persistence);
}

void engine_destroy(struct engine *engine)
{
    redis_follower_destroy(engine->redis_follower);
    moves_destroy(engine->moves);
    sync_free(&engine->sync);
    cluster_destroy(engine->cluster);
    coordination_free(engine);
    forwarding_destroy(engine->forwarding);
    memory_limit_free(&engine->memory_limit);
    compaction_free(&engine->memory_upkeep.compactor);
    scripting_destroy(engine->scripting);
    latency_destroy(engine->latency);
    monitors_destroy(engine->monitors);
    call_logs_free(engine->call_logs);
    hotkeys_forget(&engine->hotkeys);
    tracking_destroy(engine->tracking);
    acl_destroy(engine->acl);
    store_unobserve(engine->store, &engine->observer);
    buffer_free(&engine->expired_stream.notes);
    blocking_free(&engine->blocking);
    clients_free(&engine->clients);
    command_table_free(&engine->commands);
    store_destroy(engine->store);
    buffer_free(&engine->load_error);
    free(engine);
}

void engine_reset_stats(struct engine *engine)
{
    engine->clients.stats = (struct client_stats){0};
    engine->clients.error_counts.len = 0;
    engine->store->stats = (struct store_stats){0};
    engine->sync.replication.stats = (struct replication_stats){0};
    engine->fresh_reads.stats = (struct fresh_read_stats){0};
    engine->memory_upkeep.stats = (struct memory_stats){
        .earlier_relocations = heap_relocated_count(engine->store->heap),
        .earlier_left_in_place = heap_left_in_place_count(engine->store->heap),
        .earlier_freed = reclaimer_freed_count(engine->store->reclaimer)};
    scripting_reset_stats(engine->scripting);
    engine->turn_stats = (struct turn_stats){0};
    engine->expirer.total_us = engine->expirer.time_cap_count = 0;
    latency_forget_calls(engine->latency);
    memset(engine->acl->denial_counts, 0, sizeof engine->acl->denial_counts);
    for (size_t i = 0; i < engine->commands.count; i++)
        engine->commands.commands[i].stats = (struct command_stats){0};
}

void engine_reset_client(struct engine *engine, struct client *client)
{
    transaction_end(client);
    monitor_stop(engine->monitors, client);
    tracking_stop(engine->tracking, client);
    pubsub_forget(client);
    client->database = 0;
    client->reply.resp3 = false;
    client->reply_mode = REPLY_ON;
    client->no_touch = false;
    client->no_evict = false;
    client->reads_from_replica = false;
    client->is_import_source = false;
    client_limit_reply(client);
}

void engine_release_client(struct engine *engine, struct client *client)
{
    client_close(client);
    wait_cancel(client);
    uplink_forget(&engine->forwarding->uplink, client);
    confirmations_forget(client);
    if (engine->upload != NULL && engine->upload->client_id == client->id)
        upload_destroy(&engine->upload);
    fresh_reads_forget(engine, client);
    engine_reset_client(engine, client);
    tracking_release(engine->tracking, client);
    client_free(client);
}
