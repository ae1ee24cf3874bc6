/* LAPSE.RESTORE, by which lapse-ctl replaces the data of a running primary. */
#include "node/admin/common/internal.h"

#include "node/clients/keys/transaction.h"
#include "node/engine/cluster/state.h"
#include "node/engine/replies/disk_waits.h"
#include "node/persist/restore/upload.h"
#include "node/store/keyspace/slot_state.h"
#include "replication/replacement.h"

#include <inttypes.h>

static struct slot_set own_slots(const struct engine *engine)
{
    if (engine->config->cluster_enabled)
        return engine->cluster->served;
    struct slot_set all = {0};
    slot_set_add_range(&all, (struct slot_range){0, SLOT_COUNT - 1});
    return all;
}

/* NULL, or why this node's data cannot be replaced now. */
static const char *obstacle_of(const struct engine *engine)
{
    const struct slot_state *slots = store_slot_state(engine->store);
    if (engine->state.is_replica)
        return "READONLY A backup is restored on the primary, and this is a replica";
    if (replication_is_recovering(&engine->sync.replication))
        return ERR_RECOVERING;
    if (!slot_set_is_empty(&slots->leaving.slots) || !slot_set_is_empty(&slots->arriving.slots))
        return "ERR Slots are moving to or from this shard";
    return NULL;
}

static bool give_up(struct call *call, const char *error)
{
    upload_destroy(&call->engine->upload);
    return call_fail(call, error);
}

static struct upload *upload_of(struct call *call)
{
    struct upload *upload = call->engine->upload;
    if (upload == NULL || upload->client_id != call->client->id) {
        reply_error(call->reply, "ERR This connection has not begun a restore");
        return NULL;
    }
    const char *obstacle = obstacle_of(call->engine);
    return obstacle == NULL || give_up(call, obstacle) ? upload : NULL;
}

static void cmd_begin(struct call *call)
{
    struct engine *engine = call->engine;
    const char *obstacle = obstacle_of(engine);
    if (obstacle == NULL && engine->upload != NULL && engine->upload->client_id != call->client->id)
        obstacle = "ERR Another connection is restoring a backup";
    if (obstacle != NULL) {
        reply_error(call->reply, obstacle);
        return;
    }
    struct slot_set slots = own_slots(engine);
    upload_destroy(&engine->upload);
    engine->upload = upload_create(engine->store, call->client->id, &slots);
    reply_ok(call->reply);
}

/* Beyond the limit, keys would be evicted for a file that may yet turn out to be bad. What is given
 * up is freed before any key is evicted. */
static bool fits_memory(const struct engine *engine, struct buffer *error)
{
    size_t limit_bytes = engine->config->maxmemory.bytes;
    if (limit_bytes == 0 || heap_used_bytes(engine->store->heap) <= limit_bytes)
        return true;
    buffer_printf(error, "The backup does not fit beside the present data in maxmemory. Raise "
                         "maxmemory for the restore, or empty the node first");
    return false;
}

static bool fits_cluster(const struct engine *engine, struct buffer *error)
{
    const struct store *staging = engine->upload->staging;
    if (!engine->config->cluster_enabled ||
        store_key_count(staging) == staging->databases[0].keys.count)
        return true;
    buffer_printf(error, "The file has keys outside database 0, which a cluster cannot hold");
    return false;
}

static void answer_step(struct call *call, bool has_worked, struct buffer *error)
{
    struct engine *engine = call->engine;
    if (has_worked && fits_memory(engine, error) && fits_cluster(engine, error)) {
        reply_integer(call->reply, (int64_t)store_key_count(engine->upload->staging));
        return;
    }
    upload_destroy(&engine->upload);
    reply_outcome(call->reply, false, error);
}

static void cmd_piece(struct call *call)
{
    struct upload *upload = upload_of(call);
    struct buffer error = {0};
    if (upload != NULL)
        answer_step(call, upload_add_piece(upload, call->argv[2], &error), &error);
}

static void cmd_end(struct call *call)
{
    struct upload *upload = upload_of(call);
    struct buffer error = {0};
    if (upload != NULL)
        answer_step(call, upload_end_file(upload, &error), &error);
}

/* The flush that observers saw came before the new keys, of which some may be watched too. */
static void break_watches(struct engine *engine)
{
    for (unsigned i = 0; i < engine->store->database_count; i++)
        transaction_note_change(&engine->watched_keys, engine->store,
                                &(struct change){.kind = CHANGE_FLUSH, .database = i});
}

static void cmd_commit(struct call *call)
{
    struct engine *engine = call->engine;
    const struct upload *upload = upload_of(call);
    struct slot_set slots = own_slots(engine);
    if (upload == NULL)
        return;
    if (upload->is_in_file || upload->file_count == 0) {
        give_up(call, "ERR No whole file has been sent and ended");
        return;
    }
    if (!slot_set_equal(&slots, &upload->slots)) {
        give_up(call, "ERR This shard's slots have changed since the restore began");
        return;
    }
    log_warning(engine->log, "Client %" PRIu64 " has restored a backup: %zu keys replace %zu",
                call->client->id, store_key_count(upload->staging), store_key_count(engine->store));
    persistence_forget_data(&engine->persistence);
    upload_adopt(&engine->upload, engine->store);
    replication_note_replacement(&engine->sync.replication);
    break_watches(engine);
    reply_ok(call->reply);
}

static void cmd_wait(struct call *call)
{
    const struct snapshots *snapshots = &call->engine->persistence.snapshots;
    if (call->engine->config->save.count > 0 &&
        (snapshots->data_is_replaced || snapshots->is_outdated))
        wait_for_snapshot(&call->engine->confirmations, call);
    else
        reply_ok(call->reply);
}

#define STEP (CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_MULTI)

static const struct command SUBCOMMANDS[] = {
    {"begin", cmd_begin, 2, STEP, .syntax = "",
     .summary = "Starts a restore, which ends with this connection unless it is committed."},
    {"piece", cmd_piece, 3, STEP | CMD_SKIP_SLOWLOG, .syntax = "bytes",
     .summary = "Loads the next bytes of an RDB file beside the data, and counts its keys."},
    {"end", cmd_end, 2, STEP, .syntax = "",
     .summary = "Checks that the file is whole. Another may follow."},
    {"commit", cmd_commit, 2, STEP | CMD_WRITE, .syntax = "",
     .summary = "Replaces all keys and functions with those of the files."},
    {"wait", cmd_wait, 2, STEP, .syntax = "",
     .summary = "Waits until the snapshot holds the restored data, if there is a save rule."},
    HELP_ROW,
    {0},
};

static const struct command ROWS[] = {
    {"lapse.restore", NULL, -2, .summary = "Replaces the data with a backup's.",
     .subcommands = SUBCOMMANDS},
    {0},
};

const struct command_family restore_commands = {&GROUP_SERVER, ROWS};
