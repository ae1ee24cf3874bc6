/* The commands and the INFO section of a node under a coordinator. */
#include "node/admin/replication/replication.h"

#include "node/admin/common/info_text.h"
#include "node/engine/coordination/orders.h"
#include "replication/membership/retirement.h"

#include <inttypes.h>

static bool has_coordinator(struct call *call)
{
    return call->engine->membership != NULL ||
           call_fail(call, "ERR This node has no coordinator: see the directive `coordinator`");
}

static void cmd_promote(struct call *call)
{
    if (has_coordinator(call))
        order_promotion(call);
}

static void cmd_forget(struct call *call)
{
    if (!has_coordinator(call))
        return;
    if (call->argc == 2) {
        order_forgetting(call, call->argv[1]);
        return;
    }
    const char *refusal = call->argc == 3 && slice_is(call->argv[1], "shard")
                              ? membership_forget_shard(call->engine->membership, call->argv[2])
                              : "syntax error";
    if (refusal != NULL)
        reply_errorf(call->reply, "ERR %s", refusal);
    else
        reply_ok(call->reply);
}

/* A fenced node goes on by the last record that it could trust. */
static const struct shard_record *record_in_force(const struct engine *engine,
                                                  const struct directory_entry *entry)
{
    const struct membership *membership = engine->membership;
    if (membership->fence != FENCE_NONE && membership_has_joined(membership) &&
        strcmp(entry->name, engine->config->shard) == 0)
        return &membership->record;
    return directory_entry_has_record(entry) ? &entry->record : NULL;
}

static void cmd_shards(struct call *call)
{
    const struct directory *directory = &call->engine->directory;
    size_t count = 0;
    for (size_t i = 0; i < directory_count(directory); i++)
        count += record_in_force(call->engine, directory_at(directory, i)) != NULL;
    reply_array(call->reply, count);
    struct buffer json = {0};
    for (size_t i = 0; i < directory_count(directory); i++) {
        const struct directory_entry *entry = directory_at(directory, i);
        const struct shard_record *record = record_in_force(call->engine, entry);
        if (record == NULL)
            continue;
        json.len = 0;
        record_encode(record, &json);
        reply_bulks(call->reply, (struct slice[]){slice_of(entry->name), buffer_slice(&json)}, 2);
    }
    buffer_free(&json);
}

#define ORDER (CMD_ADMIN | CMD_NO_SCRIPT | CMD_NO_MULTI | CMD_STALE)

static const struct command rows[] = {
    {"lapse.promote", cmd_promote, 1, ORDER, .syntax = "",
     .summary =
         "Makes this node its shard's primary whatever the record says. Writes may be lost."},
    {"lapse.forget", cmd_forget, -2, ORDER, .syntax = "[SHARD] name",
     .summary = "Takes a member, or a shard without slots, off the record once it is stopped."},
    {"lapse.shards", cmd_shards, 1, CMD_LOADING | CMD_STALE | CMD_NO_SCRIPT | CMD_DANGEROUS,
     .syntax = "", .summary = "Lists the records of all shards, as this node last heard of them."},
    {0},
};

const struct command_family coordination_commands = {&GROUP_SERVER, rows};

static size_t add_names(struct buffer *text, const char *field, const struct shard_record *record,
                        bool only_in_sync)
{
    size_t count = 0;
    buffer_printf(text, "%s:", field);
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        if (member->is_in_sync || !only_in_sync)
            buffer_printf(text, "%s%s", count++ > 0 ? "," : "", member->name);
    }
    buffer_append(text, SLICE("\r\n"));
    return count;
}

static void add_applicants(struct buffer *text, const struct membership *membership)
{
    const char *name;
    buffer_append(text, SLICE("applicants:"));
    for (size_t cursor = 0, count = 0; (name = membership_next_applicant(membership, &cursor));)
        buffer_printf(text, "%s%s", count++ > 0 ? "," : "", name);
    buffer_append(text, SLICE("\r\n"));
}

void coordination_info(void *context, struct buffer *text)
{
    const struct engine *engine = context;
    const struct membership *membership = engine->membership;
    info_integer(text, "coordinator_enabled", membership != NULL);
    if (membership == NULL)
        return;
    const struct shard_record *record = &membership->record;
    bool is_up = membership->has_snapshot && membership->coordinator_trouble.len == 0;
    info_text(text, "coordinator_status", is_up ? "ok" : "down");
    info_text(text, "shard", engine->config->shard);
    info_text(text, "member_name", membership->name);
    buffer_printf(text, "member_id:%016" PRIx64 "\r\ncluster_id:%016" PRIx64 "\r\n",
                  engine->sync.replication.node_id, record->cluster_id);
    info_count(text, "epoch", record->epoch);
    info_text(text, "membership_state", membership_state(membership));
    info_integer(text, "is_serving", membership_is_serving(membership));
    info_integer(text, "in_sync", membership_is_in_sync(membership));
    info_text(text, "shard_primary",
              membership_has_joined(membership) ? record_primary(record)->name : "");
    info_count(text, "in_sync_member_count", add_names(text, "in_sync_members", record, true));
    info_count(text, "member_count", add_names(text, "members", record, false));
    add_applicants(text, membership);
    info_count(text, "failovers", membership->failover_count);
    struct buffer trouble = {0};
    membership_describe_trouble(membership, &trouble);
    info_integer(text, "has_trouble", trouble.len > 0);
    buffer_append_byte(&trouble, '\0');
    info_text(text, "trouble", trouble.data);
    buffer_free(&trouble);
}
