#include "node/types/rdb/dump.h"

#include "node/types/list/list.h"
#include "node/types/stream/storage/stream.h"
#include "node/types/zset/zset.h"

static void note_deadline(void *context, const struct member *field)
{
    int64_t *earliest_ms = context;
    if (field->deadline_ms < *earliest_ms)
        *earliest_ms = field->deadline_ms;
}

static int64_t earliest_field_deadline(const struct entry *entry, int64_t hiding_ms)
{
    int64_t earliest_ms = NO_DEADLINE;
    if (entry->timed_members)
        members_each(entry, hiding_ms, note_deadline, &earliest_ms);
    return earliest_ms;
}

static enum rdb_version version_for(const struct entry *entry, int64_t earliest_ms)
{
    if (earliest_ms != NO_DEADLINE)
        return RDB_VERSION_FIELD_TTLS;
    return entry->type == TYPE_STREAM ? RDB_VERSION_FUNCTIONS : RDB_VERSION_PLAIN;
}

enum rdb_version rdb_version_needed(const struct entry *entry, int64_t hiding_ms)
{
    return version_for(entry, earliest_field_deadline(entry, hiding_ms));
}

static void dump_list(struct rdb_writer *writer, const struct entry *entry)
{
    size_t length = list_length(entry);
    struct list_iterator iterator;
    list_seek(&iterator, entry, 0);
    rdb_write_count(writer, length);
    for (; length > 0; length--)
        rdb_write_string(writer, list_next(&iterator));
}

static void dump_member(void *writer, const struct member *member)
{
    rdb_write_element(writer, &(struct rdb_element){member->name, member->value, member->score,
                                                    member->deadline_ms});
}

static void dump_members(struct rdb_writer *writer, const struct entry *entry, int64_t hiding_ms)
{
    size_t count = members_count(entry, hiding_ms);
    rdb_write_count(writer, count);
    /* In order, since that is the quickest to load. */
    if (entry->type == TYPE_ZSET)
        zset_each(entry, (struct rank_range){.count = count}, dump_member, writer);
    else
        members_each(entry, hiding_ms, dump_member, writer);
}

static struct rdb_id id_of(struct stream_id id)
{
    return (struct rdb_id){id.ms, id.sequence};
}

static void dump_entries(struct rdb_stream_writer *writer, const struct stream *stream)
{
    struct buffer room = {0};
    struct stream_iterator iterator = stream_seek(&stream->entries, STREAM_ID_MIN);
    for (struct stream_entry entry; stream_next(&iterator, &entry);) {
        size_t count = 2 * entry.field_count;
        struct slice *texts =
            (void *)buffer_reserve(&room, count * (sizeof *texts + NUMBER_TEXT_MAX));
        char *digits = (char *)(texts + count);
        for (size_t i = 0; i < count; i++)
            texts[i] = stream_take_text(i % 2 == 0 ? &entry.names.data : &entry.values,
                                        digits + i * NUMBER_TEXT_MAX);
        rdb_write_stream_entry(writer, &(struct rdb_stream_entry){id_of(entry.id), texts, count});
    }
    buffer_free(&room);
}

static void dump_consumer(struct rdb_writer *writer, const struct stream_consumer *consumer)
{
    rdb_write_consumer(
        writer, &(struct rdb_consumer){consumer->name, consumer->seen_ms, consumer->active_ms},
        consumer->pending.count);
    struct ordered_place place = {0};
    for (const struct stream_id *id; (id = ordered_next(&consumer->pending, &place)) != NULL;)
        rdb_write_id(writer, id_of(*id));
}

static void dump_group(struct rdb_writer *writer, const struct stream_group *group)
{
    rdb_write_group(writer,
                    &(struct rdb_group){group->name, id_of(group->position.last_id),
                                        group->position.entries_read},
                    group->pending.count);
    struct ordered_place place = {0};
    for (const struct stream_pending *each; (each = ordered_next(&group->pending, &place)) != NULL;)
        rdb_write_pending(writer, &(struct rdb_pending){.id = id_of(each->id),
                                                        .delivered_ms = each->delivered_ms,
                                                        .delivery_count = each->delivery_count});
    rdb_write_count(writer, group->consumers.count);
    place = (struct ordered_place){0};
    for (const struct stream_consumer *each; (each = stream_next_consumer(group, &place)) != NULL;)
        dump_consumer(writer, each);
}

static void dump_stream(struct rdb_writer *writer, const struct stream *stream)
{
    const struct stream_counters *counters = &stream->counters;
    struct rdb_stream_writer entries;
    rdb_write_stream_begin(&entries, writer);
    dump_entries(&entries, stream);
    rdb_write_stream_state(&entries,
                           &(struct rdb_stream_state){id_of(counters->last_id),
                                                      id_of(counters->max_deleted_id),
                                                      counters->entries_added},
                           stream->groups.count);
    for (size_t rank = 0; rank < stream->groups.count; rank++)
        dump_group(writer, stream_group_at(stream, rank));
}

static void dump_value(struct rdb_writer *writer, const struct entry *entry, int64_t hiding_ms)
{
    if (entry->type == TYPE_STRING)
        rdb_write_string(writer, entry_value(entry));
    else if (entry->type == TYPE_LIST)
        dump_list(writer, entry);
    else if (entry->type == TYPE_STREAM)
        dump_stream(writer, stream_of(entry));
    else
        dump_members(writer, entry, hiding_ms);
}

void rdb_dump_record(struct rdb_writer *writer, const struct entry *entry, int64_t hiding_ms)
{
    rdb_write_type(writer, entry->type, earliest_field_deadline(entry, hiding_ms));
    rdb_write_string(writer, entry_key(entry));
    dump_value(writer, entry, hiding_ms);
}

/* A reader of an earlier version takes a consumer to have been active when it was last seen. */
static bool needs_active_times(const struct stream *stream)
{
    for (size_t rank = 0; rank < stream->groups.count; rank++) {
        const struct stream_consumer *each;
        struct ordered_place place = {0};
        while ((each = stream_next_consumer(stream_group_at(stream, rank), &place)) != NULL) {
            if (each->active_ms != each->seen_ms)
                return true;
        }
    }
    return false;
}

void rdb_dump_payload(struct buffer *out, const struct entry *entry, int64_t hiding_ms)
{
    int64_t earliest_ms = earliest_field_deadline(entry, hiding_ms);
    struct rdb_writer writer = {.out = out, .version = version_for(entry, earliest_ms)};
    if (entry->type == TYPE_STREAM && needs_active_times(stream_of(entry)))
        writer.version = RDB_VERSION_ACTIVE_TIME;
    size_t start = out->len;
    rdb_write_type(&writer, entry->type, earliest_ms);
    dump_value(&writer, entry, hiding_ms);
    rdb_write_seal(&writer, start);
}
