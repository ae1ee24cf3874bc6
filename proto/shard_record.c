#include "proto/shard_record.h"

#include "proto/frame.h"
#include "proto/json.h"
#include "proto/number.h"

enum {
    RECORD_FORMAT = 1
};

struct shard_member *record_find_member(const struct shard_record *record, struct slice name)
{
    for (size_t i = 0; i < record_member_count(record); i++) {
        if (slice_equal(slice_of(record_members(record)[i].name), name))
            return &record_members(record)[i];
    }
    return NULL;
}

bool member_name_split(struct slice name, struct slice *host, int *port)
{
    const char *colon = name.len > 0 ? memrchr(name.data, ':', name.len) : NULL;
    if (colon == NULL || colon == name.data || name.len > MEMBER_NAME_MAX)
        return false;
    *host = (struct slice){name.data, (size_t)(colon - name.data)};
    for (size_t i = 0; i < host->len; i++) {
        if (host->data[i] <= ' ' || host->data[i] > '~' || host->data[i] == ',' ||
            i == FRAME_HOST_MAX)
            return false;
    }
    int64_t number = 0;
    bool has_port = number_parse_integer(slice_after(name, host->len + 1), &number) && number > 0 &&
                    number <= UINT16_MAX;
    *port = (int)number;
    return has_port;
}

struct shard_record record_copy(const struct shard_record *record)
{
    struct shard_record copy = *record;
    copy.members = (struct buffer){0};
    buffer_append(&copy.members, buffer_slice(&record->members));
    return copy;
}

void record_free(struct shard_record *record)
{
    buffer_free(&record->members);
}

/* Encoding */

void record_encode(const struct shard_record *record, struct buffer *json)
{
    json_t *members = json_array();
    for (size_t i = 0; i < record_member_count(record); i++) {
        const struct shard_member *member = &record_members(record)[i];
        json_array_append_new(members,
                              json_pack("{ss so sb}", "name", member->name, "id",
                                        id_to_json(member->id), "in_sync", member->is_in_sync));
    }
    json_t *slots = json_array();
    struct slot_range range;
    for (unsigned from = 0; slot_set_next_range(&record->slots, from, &range);
         from = range.last + 1)
        json_array_append_new(slots, json_pack("[ii]", range.first, range.last));
    json_t *root =
        json_pack("{si so sI ss so so}", "format", RECORD_FORMAT, "cluster",
                  id_to_json(record->cluster_id), "epoch", (json_int_t)record->epoch, "primary",
                  record_primary(record)->name, "members", members, "slots", slots);
    if (record->promoted_epoch != 0)
        json_object_set_new(root, "promoted", json_integer((json_int_t)record->promoted_epoch));
    if (record->slot_change_count != 0)
        json_object_set_new(root, "slot_changes",
                            json_integer((json_int_t)record->slot_change_count));
    json_append_to(json, root);
}

/* Decoding. Each step returns NULL, or what is wrong. */

static const char *read_member(json_t *json, struct shard_record *record)
{
    struct shard_member member = {0};
    const char *name = NULL;
    const char *id = NULL;
    int is_in_sync = 0;
    struct slice host;
    int port = 0;
    if (json_unpack(json, "{ss ss sb}", "name", &name, "id", &id, "in_sync", &is_in_sync) != 0)
        return "a member lacks its name, id or in_sync";
    if (!member_name_split(slice_of(name), &host, &port))
        return "a member's name is not host:port";
    if (!id_parse(slice_of(id), &member.id))
        return "a member's id is not 16 hexadecimal digits";
    if (record_find_member(record, slice_of(name)) != NULL)
        return "two members have one name";
    slice_copy_to(member.name, slice_of(name));
    member.is_in_sync = is_in_sync != 0;
    *BUFFER_PUSH(&record->members, struct shard_member) = member;
    return NULL;
}

static const char *read_members(json_t *members, const char *primary, struct shard_record *record)
{
    if (json_array_size(members) > MEMBERS_MAX)
        return "it has too many members";
    for (size_t i = 0; i < json_array_size(members); i++) {
        const char *fault = read_member(json_array_get(members, i), record);
        if (fault != NULL)
            return fault;
    }
    const struct shard_member *member = record_find_member(record, slice_of(primary));
    if (member == NULL || !member->is_in_sync)
        return "its primary is not one of its in-sync members";
    record->primary = (size_t)(member - record_members(record));
    return NULL;
}

static const char *read_slots(json_t *slots, struct shard_record *record)
{
    if (!json_is_array(slots))
        return "its slots are not a list";
    json_int_t last = -1;
    for (size_t i = 0; i < json_array_size(slots); i++) {
        json_int_t earlier = last;
        json_int_t first = 0;
        if (json_unpack(json_array_get(slots, i), "[II!]", &first, &last) != 0 ||
            first <= earlier || first > last || last >= SLOT_COUNT)
            return "its slots are not ascending ranges within 0 to 16383";
        slot_set_add_range(&record->slots, (struct slot_range){(unsigned)first, (unsigned)last});
    }
    return NULL;
}

static const char *read_record(json_t *root, struct shard_record *record)
{
    json_int_t epoch = 0;
    const char *cluster = NULL;
    const char *primary = NULL;
    json_t *members = NULL;
    json_t *slots = NULL;
    json_t *format = json_object_get(root, "format");
    if (!json_is_integer(format))
        return "it has no format number, so lapse did not write it";
    if (json_integer_value(format) != RECORD_FORMAT)
        return "its format is not one that this version of lapse knows";
    if (json_unpack(root, "{ss sI ss so so}", "cluster", &cluster, "epoch", &epoch, "primary",
                    &primary, "members", &members, "slots", &slots) != 0)
        return "it lacks its cluster, epoch, primary, members or slots";
    if (!id_parse(slice_of(cluster), &record->cluster_id))
        return "its cluster id is not 16 hexadecimal digits";
    if (epoch < 1 || epoch > INT64_MAX / 2)
        return "its epoch is out of range";
    record->epoch = (uint64_t)epoch;
    json_int_t promoted = json_integer_value(json_object_get(root, "promoted"));
    if (promoted < 0 || promoted > epoch)
        return "the epoch of its last promotion is out of range";
    record->promoted_epoch = (uint64_t)promoted;
    json_int_t slot_changes = json_integer_value(json_object_get(root, "slot_changes"));
    if (slot_changes < 0 || slot_changes > INT64_MAX / 2)
        return "its count of slot changes is out of range";
    record->slot_change_count = (uint64_t)slot_changes;
    const char *fault = read_members(members, primary, record);
    return fault != NULL ? fault : read_slots(slots, record);
}

bool record_decode(struct slice json, struct shard_record *record, struct buffer *error)
{
    *record = (struct shard_record){0};
    json_t *root = json_loadb(json.data, json.len, JSON_REJECT_DUPLICATES, NULL);
    const char *fault = root != NULL ? read_record(root, record) : "it is not JSON";
    json_decref(root);
    if (fault != NULL) {
        buffer_printf(error, "%s", fault);
        record_free(record);
    }
    return fault == NULL;
}
