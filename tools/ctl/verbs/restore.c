/* Every primary first loads and checks its part beside its data. Only then does any replace it. */
#include "tools/ctl/verbs/manifest.h"
#include "tools/ctl/verbs/verbs.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    /* A node serves no one else while it loads the pieces that have arrived. */
    PIECE_BYTES = 64 << 10,
    PIECES_UNDER_WAY = 4,
    AWAIT_SLICE_MS = 200,
};

struct target {
    struct shard *shard;
    struct connection connection;
    int64_t key_count;
    char position[64]; /* that has the restore */
};

struct restore {
    struct ctl *ctl;
    struct survey *survey;
    struct buffer files;   /* of struct backup_file */
    struct buffer targets; /* of struct target */
};

typedef bool target_fn(struct restore *restore, struct target *target);

static bool for_each_target(struct restore *restore, target_fn *step)
{
    for (size_t i = 0; i < BUFFER_COUNT(&restore->targets, struct target); i++) {
        if (!step(restore, &BUFFER_ITEMS(&restore->targets, struct target)[i]))
            return false;
    }
    return true;
}

static bool choose_targets(struct restore *restore)
{
    struct ctl *ctl = restore->ctl;
    const struct survey *survey = restore->survey;
    bool takes_all = survey->is_cluster && ctl->options.shard == NULL;
    const struct shard *named = survey_need_shard(survey, ctl, ctl->options.shard);
    struct slot_set unowned = survey_unowned_slots(survey);
    if (named == NULL)
        return false;
    if (takes_all && !slot_set_is_empty(&unowned))
        return STOP(ctl, "some slots belong to no shard: run `lapse-ctl rebalance` first");
    FOR_SHARDS (shard, survey) {
        if (takes_all ? slot_set_is_empty(&shard->record.slots) : shard != named)
            continue;
        if (shard_need_primary(shard, ctl) == NULL)
            return false;
        if (node_is_moving_slots(shard->primary))
            return STOP(ctl, "shard %s is moving slots: restore when that has ended", shard->name);
        *BUFFER_PUSH(&restore->targets, struct target) = (struct target){.shard = shard};
    }
    return true;
}

/* Loading */

static bool take_count(struct target *target)
{
    redisReply *reply = connection_receive(&target->connection);
    if (reply == NULL)
        return false;
    target->key_count = reply->integer;
    freeReplyObject(reply);
    return true;
}

static bool send_pieces(struct ctl *ctl, struct target *target, FILE *file, const char *path)
{
    struct stat status = {0};
    fstat(fileno(file), &status);
    char piece[PIECE_BYTES];
    int unanswered = 0;
    for (size_t len, sent = 0; (len = fread(piece, 1, sizeof piece, file)) > 0; sent += len) {
        if (!connection_send(&target->connection, "LAPSE.RESTORE PIECE %b", piece, len))
            return false;
        if (unanswered < PIECES_UNDER_WAY - 1)
            unanswered++;
        else if (!take_count(target))
            return false;
        ctl_progress(ctl, "Shard %s is loading %s: %zu of %zu MB", target->shard->name, path,
                     sent >> 20, (size_t)status.st_size >> 20);
    }
    if (ferror(file))
        return FAIL(&target->connection.failure, "reading it failed: %s", strerror(errno));
    connection_send(&target->connection, "LAPSE.RESTORE END");
    for (; unanswered >= 0; unanswered--) {
        if (!take_count(target))
            return false;
    }
    return true;
}

static bool send_file(struct ctl *ctl, struct target *target, const char *path)
{
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return STOP(ctl, "cannot read %s: %s", path, strerror(errno));
    bool is_sent = send_pieces(ctl, target, file, path);
    fclose(file);
    return is_sent || STOP(ctl, "%s did not take %s: %s", target->shard->primary->name, path,
                           target->connection.failure.text);
}

static bool load(struct restore *restore, struct target *target)
{
    struct ctl *ctl = restore->ctl;
    const struct shard *shard = target->shard;
    if (!node_connect(shard->primary, ctl, &target->connection))
        return false;
    connection_set_timeout(&target->connection, ctl->options.wait_ms);
    if (!connection_order(&target->connection, "LAPSE.RESTORE BEGIN"))
        return node_fail(shard->primary, ctl, &target->connection);
    size_t sent_count = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&restore->files, struct backup_file); i++) {
        const struct backup_file *file = &BUFFER_ITEMS(&restore->files, struct backup_file)[i];
        if (restore->survey->is_cluster && !slot_set_overlaps(&file->slots, &shard->record.slots))
            continue;
        if (!send_file(ctl, target, file->path))
            return false;
        sent_count++;
    }
    return sent_count > 0 || STOP(ctl, "the backup has none of the slots of shard %s", shard->name);
}

static bool describe(struct restore *restore, struct target *target)
{
    const struct node *primary = target->shard->primary;
    ctl_say(restore->ctl,
            "Shard %s on %s has %" PRId64 " keys, and the backup has %" PRId64 " for it.",
            target->shard->name, primary->name, node_key_count(primary), target->key_count);
    return true;
}

/* A primary that has gone while the user thought it over should stop all shards, not just some. */
static bool check_presence(struct restore *restore, struct target *target)
{
    struct node *primary = target->shard->primary;
    if (!node_refresh(primary, &target->connection))
        return node_fail(primary, restore->ctl, &target->connection);
    return shard_need_primary(target->shard, restore->ctl) != NULL;
}

/* Replacing */

/* No shard waits for another's replicas. A failure shows when the reply is read. */
static bool send_commit(struct restore *restore, struct target *target)
{
    (void)restore;
    connection_send(&target->connection, "LAPSE.RESTORE COMMIT");
    return true;
}

static bool await_commit(struct restore *restore, struct target *target)
{
    struct ctl *ctl = restore->ctl;
    struct connection *connection = &target->connection;
    struct node *primary = target->shard->primary;
    int64_t epoch = node_number(primary, "epoch", 0);
    ctl_progress(ctl, "Replacing the data of shard %s", target->shard->name);
    /* Under sync-replicas, a full copy may well take longer than sync-timeout-ms. */
    if (!connection_receive_ok(connection) && !connection_was_refused(connection, "UNCONFIRMED"))
        return node_fail(primary, ctl, connection);
    redisReply *reply = connection_call(connection, "LAPSE.POSITION");
    if (reply == NULL)
        return node_fail(primary, ctl, connection);
    snprintf(target->position, sizeof target->position, "%s", reply->str != NULL ? reply->str : "");
    freeReplyObject(reply);
    if (!node_refresh(primary, connection))
        return node_fail(primary, ctl, connection);
    return (node_is_primary(primary) && node_number(primary, "epoch", 0) == epoch) ||
           STOP(ctl, "%s has lost its role as the primary", primary->name);
}

/* Saving takes time by the size of the data, and a node that dies closes the connection. */
static bool await_snapshot(struct connection *connection)
{
    connection_set_timeout(connection, 0);
    return connection_order(connection, "LAPSE.RESTORE WAIT");
}

static bool has_position(struct connection *connection, const char *position)
{
    redisReply *reply = connection_call(connection, "LAPSE.AWAIT %s %d", position, AWAIT_SLICE_MS);
    bool has_it = reply != NULL && reply->type == REDIS_REPLY_STATUS;
    freeReplyObject(reply);
    return has_it;
}

static bool await_replica(struct ctl *ctl, struct node *replica, const char *position)
{
    struct connection connection;
    if (connection_open(&connection, ctl, &replica->endpoint))
        connection_set_timeout(&connection, ctl->options.wait_ms + AWAIT_SLICE_MS);
    struct patience patience = patience_begin(ctl);
    int64_t read_bytes = 0;
    bool has_it;
    while (!(has_it = has_position(&connection, position)) && node_refresh(replica, &connection) &&
           patience_pause(&patience)) {
        ctl_progress(ctl, "%s has %" PRId64 " of the keys", replica->name,
                     node_number(replica, "master_sync_loaded_keys", 0));
        if (node_number(replica, "master_sync_read_bytes", 0) > read_bytes) {
            read_bytes = node_number(replica, "master_sync_read_bytes", 0);
            patience = patience_begin(ctl);
        }
    }
    /* A long copy has taken it out of the in-sync set, and until it is back no failover can happen.
     */
    patience = patience_begin(ctl);
    while (has_it && node_refresh(replica, &connection) && node_says(replica, "in_sync", "0") &&
           patience_pause(&patience))
        ctl_progress(ctl, "Waiting for %s to be in sync", replica->name);
    if (has_it && !await_snapshot(&connection))
        ctl_warn(ctl, "%s has not saved the restored data: %s", replica->name,
                 connection.failure.text);
    connection_close(&connection);
    return has_it || STOP(ctl, "%s has not taken its copy, so promoting it would undo the restore",
                          replica->name);
}

static bool settle(struct restore *restore, struct target *target)
{
    struct ctl *ctl = restore->ctl;
    const struct shard *shard = target->shard;
    ctl_progress(ctl, "%s is saving", shard->primary->name);
    if (!await_snapshot(&target->connection))
        return node_fail(shard->primary, ctl, &target->connection);
    FOR_NODES (node, shard) {
        if (node == shard->primary)
            continue;
        if (!node_follows(node) || !node_says(node, "server_name", "lapse"))
            ctl_warn(ctl, "%s was not waited for: it takes the restored data when it next syncs",
                     node->name);
        else if (!await_replica(ctl, node, target->position))
            return false;
    }
    ctl_say(ctl, "Restored %" PRId64 " keys in shard %s.", target->key_count, shard->name);
    json_array_append_new(json_object_get(ctl->result, "shards"),
                          json_pack("{so sI}", "name", json_text(shard->name), "keys",
                                    (json_int_t)target->key_count));
    return true;
}

static bool disconnect(struct restore *restore, struct target *target)
{
    (void)restore;
    connection_close(&target->connection);
    return true;
}

static bool take_steps(struct restore *restore)
{
    struct ctl *ctl = restore->ctl;
    if (!manifest_read(ctl, ctl->options.operand, &restore->files) || !choose_targets(restore) ||
        !for_each_target(restore, load))
        return STOP(ctl, "%s. Nothing was changed", ctl->failure.text);
    for_each_target(restore, describe);
    if (!ctl_confirm(ctl, "Replace all keys and functions there, and on the replicas?"))
        return false;
    if (!for_each_target(restore, check_presence))
        return STOP(ctl, "%s. Nothing was changed", ctl->failure.text);
    for_each_target(restore, send_commit);
    if (!for_each_target(restore, await_commit))
        return STOP(ctl, "%s. The data may have been replaced, in some shards: run this again",
                    ctl->failure.text);
    return for_each_target(restore, settle) ||
           STOP(ctl, "the data is replaced, but that is not yet safe: %s", ctl->failure.text);
}

bool run_restore(struct ctl *ctl, struct survey *survey)
{
    struct restore restore = {.ctl = ctl, .survey = survey};
    json_object_set_new(ctl->result, "shards", json_array());
    bool is_done = take_steps(&restore);
    for_each_target(&restore, disconnect);
    buffer_free(&restore.targets);
    manifest_free(&restore.files);
    return is_done;
}
