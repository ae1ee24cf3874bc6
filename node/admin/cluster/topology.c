#include "node/admin/cluster/topology.h"

#include "node/admin/common/info_text.h"
#include "proto/field.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <xxhash.h>

enum id_seed {
    SEED_NODE = 0,
    SEED_SHARD = 2
};

void topology_free(struct topology *topology)
{
    for (size_t resp3 = 0; resp3 < 2; resp3++) {
        buffer_free(&topology->slots[resp3]);
        buffer_free(&topology->other_shards[resp3]);
    }
    buffer_free(&topology->other_nodes);
}

static void forget_if_outdated(struct topology *topology, const struct engine *engine)
{
    if (topology->change_count != engine->directory.change_count)
        topology_free(topology);
    topology->change_count = engine->directory.change_count;
}

/* NULL if it has no record. */
static const struct directory_entry *shard_at(struct engine *engine, size_t index)
{
    const struct directory_entry *shard = directory_at(&engine->directory, index);
    return slot_map_has_shard(cluster_map(engine), shard) ? shard : NULL;
}

/* Ids */

static struct node_id id_of(const char *name, enum id_seed seed)
{
    XXH128_hash_t head = XXH3_128bits_withSeed(name, strlen(name), seed);
    uint32_t tail = (uint32_t)XXH3_64bits_withSeed(name, strlen(name), seed + 1);
    struct node_id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64 "%016" PRIx64 "%08" PRIx32, head.high64,
             head.low64, tail);
    return id;
}

static const char *own_name(const struct call *call)
{
    const char *name = cluster_own_name(call->engine);
    return name[0] != '\0' ? name : call->client->local_address;
}

struct node_id topology_own_id(const struct call *call)
{
    return id_of(own_name(call), SEED_NODE);
}

struct node_id topology_own_shard_id(const struct call *call)
{
    return id_of(call->engine->config->shard, SEED_SHARD);
}

const struct shard_member *topology_find_node(struct call *call, struct slice id,
                                              const struct directory_entry **shard)
{
    for (size_t i = 0; i < directory_count(&call->engine->directory); i++) {
        *shard = shard_at(call->engine, i);
        for (size_t j = 0; *shard != NULL && j < record_member_count(&(*shard)->record); j++) {
            const struct shard_member *member = &record_members(&(*shard)->record)[j];
            if (slice_is(id, id_of(member->name, SEED_NODE).text))
                return member;
        }
    }
    reply_errorf(call->reply, "ERR Unknown node %.*s", (int)MIN(id.len, 128), id.data);
    return NULL;
}

/* The runs of slots that the map gives to the shard, which may be fewer than its record lists. */
static bool next_range(const struct slot_map *map, const struct directory_entry *shard,
                       unsigned from, struct slot_range *range)
{
    for (; slot_set_next_range(&shard->record.slots, from, range); from = range->first + 1) {
        if (map->owners[range->first] == shard) {
            range->last = slot_map_end_of_run(map, range->first);
            return true;
        }
    }
    return false;
}

/* CLUSTER SLOTS */

static void reply_endpoint(struct reply *reply, const struct shard_member *member)
{
    struct slice host;
    int port;
    member_name_split(slice_of(member->name), &host, &port);
    reply_array(reply, 4);
    reply_bulk(reply, host);
    reply_integer(reply, port);
    reply_text(reply, id_of(member->name, SEED_NODE).text);
    reply_map(reply, 0);
}

/* A member that is out of sync may be dead, so clients are not sent there. */
static void reply_range(struct reply *reply, struct slot_range range,
                        const struct shard_record *record)
{
    size_t mark = reply->bytes.len;
    size_t count = 3;
    reply_integer(reply, range.first);
    reply_integer(reply, range.last);
    reply_endpoint(reply, record_primary(record));
    for (size_t i = 0; i < record_member_count(record); i++) {
        if (i != record->primary && record_members(record)[i].is_in_sync) {
            reply_endpoint(reply, &record_members(record)[i]);
            count++;
        }
    }
    reply_aggregate_at(reply, mark, AGGREGATE_ARRAY, count);
}

static struct buffer render_slots(const struct slot_map *map, bool resp3)
{
    struct reply reply = {.resp3 = resp3};
    size_t count = 0;
    for (struct slot_range range = {0}; range.first < SLOT_COUNT; range.first = range.last + 1) {
        range.last = slot_map_end_of_run(map, range.first);
        if (map->owners[range.first] != NULL) {
            reply_range(&reply, range, &map->owners[range.first]->record);
            count++;
        }
    }
    reply_aggregate_at(&reply, 0, AGGREGATE_ARRAY, count);
    return reply.bytes;
}

void topology_reply_slots(struct topology *topology, struct call *call)
{
    struct buffer *kept = &topology->slots[call->reply->resp3];
    forget_if_outdated(topology, call->engine);
    if (kept->len == 0)
        *kept = render_slots(cluster_map(call->engine), call->reply->resp3);
    buffer_append(&call->reply->bytes, buffer_slice(kept));
}

/* CLUSTER SHARDS */

static void reply_member(struct reply *reply, const struct shard_member *member, bool is_primary,
                         uint64_t offset)
{
    struct slice host;
    int port;
    member_name_split(slice_of(member->name), &host, &port);
    reply_map(reply, 7);
    field_text(reply, "id", id_of(member->name, SEED_NODE).text);
    field_integer(reply, "port", port);
    field_bulk(reply, "ip", host);
    field_bulk(reply, "endpoint", host);
    field_text(reply, "role", is_primary ? "master" : "replica");
    field_integer(reply, "replication-offset", (int64_t)offset);
    field_text(reply, "health", member->is_in_sync ? "online" : "fail");
}

/* The offset stands for all in-sync members, which have every acknowledged write. */
static void reply_shard(struct reply *reply, const struct slot_map *map,
                        const struct directory_entry *shard, uint64_t offset)
{
    const struct shard_record *record = &shard->record;
    reply_map(reply, 2);
    reply_text(reply, "slots");
    size_t mark = reply->bytes.len;
    size_t count = 0;
    struct slot_range range;
    for (unsigned from = 0; next_range(map, shard, from, &range); from = range.last + 1) {
        reply_integer(reply, range.first);
        reply_integer(reply, range.last);
        count += 2;
    }
    reply_aggregate_at(reply, mark, AGGREGATE_ARRAY, count);
    reply_text(reply, "nodes");
    reply_array(reply, record_member_count(record));
    reply_member(reply, record_primary(record), true, offset);
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        if (i != record->primary)
            reply_member(reply, member, false, member->is_in_sync ? offset : 0);
    }
}

void topology_reply_shards(struct topology *topology, struct call *call)
{
    struct engine *engine = call->engine;
    const struct directory_entry *own = cluster_own_shard(engine);
    forget_if_outdated(topology, engine);
    struct reply others = {.bytes = topology->other_shards[call->reply->resp3],
                           .resp3 = call->reply->resp3};
    bool is_kept = others.bytes.len > 0;
    size_t count = 0;
    for (size_t i = 0; i < directory_count(&engine->directory); i++) {
        const struct directory_entry *shard = shard_at(engine, i);
        count += shard != NULL;
        if (shard != NULL && shard != own && !is_kept)
            reply_shard(&others, cluster_map(engine), shard, 0);
    }
    topology->other_shards[call->reply->resp3] = others.bytes;
    reply_array(call->reply, count);
    if (own != NULL)
        reply_shard(call->reply, cluster_map(engine), own,
                    replication_offset(&engine->sync.replication));
    buffer_append(&call->reply->bytes, buffer_slice(&others.bytes));
}

/* CLUSTER NODES */

static void append_node(struct buffer *text, const struct call *call,
                        const struct directory_entry *shard, const struct shard_member *member)
{
    const struct shard_member *primary = record_primary(&shard->record);
    bool is_self = strcmp(member->name, own_name(call)) == 0 &&
                   strcmp(shard->name, call->engine->config->shard) == 0;
    bool is_up = is_self || member->is_in_sync;
    buffer_printf(text, "%s %s@0 %s%s%s %s 0 0 %" PRIu64 " %s", id_of(member->name, SEED_NODE).text,
                  member->name, is_self ? "myself," : "", member == primary ? "master" : "slave",
                  is_up ? "" : ",fail",
                  member == primary ? "-" : id_of(primary->name, SEED_NODE).text,
                  shard->record.epoch, is_up ? "connected" : "disconnected");
    struct slot_range range;
    for (unsigned from = 0;
         member == primary && next_range(cluster_map(call->engine), shard, from, &range);
         from = range.last + 1) {
        buffer_printf(text, " %u", range.first);
        if (range.last != range.first)
            buffer_printf(text, "-%u", range.last);
    }
}

static void append_shard(struct buffer *text, const struct call *call,
                         const struct directory_entry *shard)
{
    for (size_t i = 0; i < record_member_count(&shard->record); i++) {
        append_node(text, call, shard, &record_members(&shard->record)[i]);
        buffer_append_byte(text, '\n');
    }
}

void topology_reply_nodes(struct topology *topology, struct call *call)
{
    struct engine *engine = call->engine;
    const struct directory_entry *own = cluster_own_shard(engine);
    forget_if_outdated(topology, engine);
    bool is_kept = topology->other_nodes.len > 0;
    for (size_t i = 0; !is_kept && i < directory_count(&engine->directory); i++) {
        if (shard_at(engine, i) != NULL && shard_at(engine, i) != own)
            append_shard(&topology->other_nodes, call, shard_at(engine, i));
    }
    struct buffer text = {0};
    /* Clients look for the line of the node that they asked. */
    if (own == NULL || record_find_member(&own->record, slice_of(own_name(call))) == NULL)
        buffer_printf(&text, "%s %s@0 myself,%s %s 0 0 0 connected\n", topology_own_id(call).text,
                      own_name(call), own != NULL ? "slave" : "master",
                      own != NULL ? id_of(record_primary(&own->record)->name, SEED_NODE).text
                                  : "-");
    if (own != NULL)
        append_shard(&text, call, own);
    buffer_append(&text, buffer_slice(&topology->other_nodes));
    reply_report(call->reply, &text);
}

void topology_reply_replicas(struct call *call, const struct directory_entry *shard)
{
    const struct shard_record *record = &shard->record;
    reply_array(call->reply, record_member_count(record) - 1);
    for (size_t i = 0; i < record_member_count(record); i++) {
        size_t mark = call->reply->bytes.len;
        if (i == record->primary)
            continue;
        append_node(&call->reply->bytes, call, shard, &record_members(record)[i]);
        reply_bulk_at(call->reply, mark);
    }
}

/* CLUSTER INFO */

void topology_reply_info(struct call *call)
{
    struct engine *engine = call->engine;
    const struct slot_map *map = cluster_map(engine);
    const struct directory_entry *own = cluster_own_shard(engine);
    const struct broadcast *broadcast = &engine->cluster->broadcast;
    struct buffer text = {0};
    info_text(&text, "cluster_state", map->assigned_count > 0 ? "ok" : "fail");
    info_count(&text, "cluster_slots_assigned", map->assigned_count);
    info_count(&text, "cluster_slots_ok", map->assigned_count);
    info_count(&text, "cluster_slots_pfail", 0);
    info_count(&text, "cluster_slots_fail", 0);
    info_count(&text, "cluster_known_nodes", MAX(map->node_count, 1));
    info_count(&text, "cluster_size", map->owner_count);
    info_count(&text, "cluster_current_epoch", map->highest_epoch);
    info_count(&text, "cluster_my_epoch", own != NULL ? own->record.epoch : 0);
    info_count(&text, "cluster_stats_messages_publish_sent", broadcast->sent_count);
    info_count(&text, "cluster_stats_messages_sent", broadcast->sent_count);
    info_count(&text, "cluster_stats_messages_publish_received", broadcast->received_count);
    info_count(&text, "cluster_stats_messages_received", broadcast->received_count);
    info_count(&text, "total_cluster_links_buffer_limit_exceeded", broadcast->lost_count);
    reply_report(call->reply, &text);
}
