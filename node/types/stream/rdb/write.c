#include "node/types/stream/rdb/form.h"

#include "node/types/rdb/elements.h"

/* As in Redis by default. The count then fits the one byte that is kept for it. */
enum {
    NODE_ENTRIES_MAX = 100,
    NODE_BYTES_MAX = 4096,
    NODE_COUNT_OFFSET = 6,
};

/* What is to be written next. */
enum part {
    PART_NODES,
    PART_GROUP,
    PART_PENDING,
    PART_STAND_IN,
    PART_CONSUMER,
    PART_CONSUMER_PENDING,
    PART_RELEASED,
    PART_PRODUCER,
    PART_END,
};

/* Lies in the dump's cursor between slices. */
struct progress {
    enum part part;
    uint32_t node_count;
    struct stream_id next_id;
    enum rdb_code code;
    uint32_t group_rank;
    struct ordered_place consumer; /* or producer */
    struct ordered_place pending;
};

_Static_assert(sizeof(struct progress) <= sizeof(((struct rdb_cursor *)0)->position), "it fits");

struct node_writer {
    struct rdb_writer *writer;
    uint32_t node_count;

    struct buffer node;
    struct slice names; /* of the node's first entry */
    struct stream_id base_id;
    size_t entry_count;
    size_t item_count;
};

static void put_id(struct buffer *out, struct stream_id id)
{
    rdb_put_length(out, id.ms);
    rdb_put_length(out, id.sequence);
}

static void write_raw_id(struct rdb_writer *writer, struct stream_id id)
{
    rdb_put_big_endian(writer->out, id.ms, sizeof id.ms);
    rdb_put_big_endian(writer->out, id.sequence, sizeof id.sequence);
}

static void open_node(struct node_writer *stream, const struct stream_entry *first)
{
    struct buffer *node = &stream->node;
    listpack_begin(node);
    listpack_add_integer(node, 0); /* live entries */
    listpack_add_integer(node, 0); /* deleted ones */
    listpack_add_integer(node, (int64_t)first->field_count);
    const char *name = first->names.data;
    for (size_t i = 0; i < first->field_count; i++)
        name = listpack_add_element(node, name);
    listpack_add_integer(node, 0);
    stream->names = first->names;
    stream->item_count = 4 + first->field_count;
    stream->base_id = first->id;
}

static void close_node(struct node_writer *stream)
{
    if (stream->entry_count == 0)
        return;
    stream->node.data[NODE_COUNT_OFFSET] = (char)stream->entry_count;
    listpack_end(&stream->node, stream->item_count);
    rdb_put_length(stream->writer->out, RDB_ID_BYTES);
    write_raw_id(stream->writer, stream->base_id);
    rdb_write_string(stream->writer, buffer_slice(&stream->node));
    stream->entry_count = 0;
    stream->node_count++;
}

static void write_entry(struct node_writer *stream, const struct stream_entry *entry)
{
    struct buffer *node = &stream->node;
    if (stream->entry_count++ == 0)
        open_node(stream, entry);
    bool has_same_names = slice_equal(stream->names, entry->names);
    listpack_add_integer(node, has_same_names ? RDB_ENTRY_SAME_NAMES : 0);
    listpack_add_integer(node, (int64_t)(entry->id.ms - stream->base_id.ms));
    listpack_add_integer(node, (int64_t)(entry->id.sequence - stream->base_id.sequence));
    if (!has_same_names)
        listpack_add_integer(node, (int64_t)entry->field_count);
    const char *name = entry->names.data;
    const char *value = entry->values;
    for (size_t i = 0; i < entry->field_count; i++) {
        if (!has_same_names)
            name = listpack_add_element(node, name);
        value = listpack_add_element(node, value);
    }
    size_t item_count = has_same_names ? 3 + entry->field_count : 4 + 2 * entry->field_count;
    listpack_add_integer(node, (int64_t)item_count);
    stream->item_count += item_count + 1;
    if (stream->entry_count == NODE_ENTRIES_MAX || node->len >= NODE_BYTES_MAX)
        close_node(stream);
}

/* True at their end. A slice ends with a node. */
static bool write_entries(const struct rdb_dump *dump, struct progress *progress)
{
    struct node_writer nodes = {.writer = dump->writer, .node_count = progress->node_count};
    struct stream_iterator iterator =
        stream_seek(&stream_of(dump->entry)->entries, progress->next_id);
    struct stream_entry entry;
    bool has_more;
    while ((has_more = stream_next(&iterator, &entry))) {
        progress->next_id = entry.id;
        if (nodes.entry_count == 0 && nodes.node_count > progress->node_count &&
            rdb_dump_is_full(dump))
            break;
        write_entry(&nodes, &entry);
    }
    close_node(&nodes);
    progress->node_count = nodes.node_count;
    buffer_free(&nodes.node);
    return !has_more;
}

static void write_counters(struct buffer *out, const struct stream *stream)
{
    rdb_put_length(out, stream->entries.count);
    put_id(out, stream->counters.last_id);
    put_id(out, stream->entries.first_id);
    put_id(out, stream->counters.max_deleted_id);
    rdb_put_length(out, stream->counters.entries_added);
    rdb_put_length(out, stream->groups.count);
}

/* The oldest form that loses no more than the version must. */
static enum rdb_code code_for(const struct stream *stream, enum rdb_version version)
{
    if (version == RDB_VERSION_VALKEY || version < RDB_VERSION_PRODUCERS)
        return version >= RDB_VERSION_ACTIVE_TIME ? RDB_STREAM_ACTIVE_TIME : RDB_STREAM_COUNTERS;
    for (size_t rank = 0; version >= RDB_VERSION_RELEASED && rank < stream->groups.count; rank++) {
        if (stream_group_at(stream, rank)->released_count > 0)
            return RDB_STREAM_RELEASED;
    }
    return stream->producers != NULL ? RDB_STREAM_PRODUCERS : RDB_STREAM_ACTIVE_TIME;
}

static void write_consumer(const struct rdb_dump *dump, enum rdb_code code,
                           const struct stream_consumer *consumer, size_t pending_count)
{
    struct buffer *out = dump->writer->out;
    rdb_write_string(dump->writer, consumer->name);
    rdb_put_unsigned(out, (uint64_t)date_from_time(dump->store, consumer->seen_ms),
                     sizeof(int64_t));
    if (code >= RDB_STREAM_ACTIVE_TIME)
        rdb_put_unsigned(out, (uint64_t)stream_active_date(dump->store, consumer), sizeof(int64_t));
    rdb_put_length(out, pending_count);
}

static void write_group(struct rdb_writer *writer, const struct stream_group *group)
{
    rdb_write_string(writer, group->name);
    put_id(writer->out, group->position.last_id);
    rdb_put_length(writer->out, (uint64_t)group->position.entries_read);
    rdb_put_length(writer->out, group->pending.count);
}

static void write_pending(struct rdb_writer *writer, const struct store *store,
                          const struct stream_pending *pending)
{
    write_raw_id(writer, pending->id);
    rdb_put_unsigned(writer->out, (uint64_t)date_from_time(store, pending->delivered_ms),
                     sizeof(int64_t));
    rdb_put_length(writer->out, pending->delivery_count);
}

/* Older forms need an owner for every entry, so there a consumer without a name stands in as the
 * owner of the released ones. If the group has such a consumer, it is the first. */
static enum part begin_consumers(const struct rdb_dump *dump, const struct stream_group *group,
                                 struct progress *progress)
{
    static const struct stream_consumer NOBODY = {
        {"", 0}, STREAM_RELEASED_MS, .active_ms = STREAM_NEVER_ACTIVE};
    if (progress->code >= RDB_STREAM_RELEASED || group->released_count == 0) {
        rdb_put_length(dump->writer->out, group->consumers.count);
        return PART_CONSUMER;
    }
    bool exists = stream_find_consumer(group, NOBODY.name) != NULL;
    const struct stream_consumer *stand_in =
        exists ? stream_next_consumer(group, &progress->consumer) : &NOBODY;
    rdb_put_length(dump->writer->out, group->consumers.count + !exists);
    write_consumer(dump, progress->code, stand_in, stand_in->pending.count + group->released_count);
    progress->pending = (struct ordered_place){0};
    return PART_STAND_IN;
}

static enum part continue_consumers(const struct rdb_dump *dump, const struct stream_group *group,
                                    struct progress *progress)
{
    struct ordered_place next = progress->consumer;
    const struct stream_consumer *consumer = stream_next_consumer(group, &next);
    if (progress->part == PART_CONSUMER) {
        progress->pending = (struct ordered_place){0};
        if (consumer != NULL)
            write_consumer(dump, progress->code, consumer, consumer->pending.count);
        else if (progress->code >= RDB_STREAM_RELEASED)
            rdb_put_length(dump->writer->out, group->released_count);
        return consumer != NULL ? PART_CONSUMER_PENDING : PART_RELEASED;
    }
    const struct stream_id *id = ordered_next(&consumer->pending, &progress->pending);
    if (id != NULL)
        write_raw_id(dump->writer, *id);
    else
        progress->consumer = next;
    return id != NULL ? PART_CONSUMER_PENDING : PART_CONSUMER;
}

/* They come first by age, in the order of their release. */
static enum part continue_released(struct rdb_writer *writer, const struct stream_group *group,
                                   struct progress *progress)
{
    const struct stream_age *age = ordered_next(&group->by_age, &progress->pending);
    if (progress->code < RDB_STREAM_RELEASED || age == NULL ||
        age->delivered_ms != STREAM_RELEASED_MS) {
        progress->group_rank++;
        return PART_GROUP;
    }
    if (stream_find_pending(group, age->id)->consumer == NULL)
        write_raw_id(writer, age->id);
    return PART_RELEASED;
}

/* Writes one record of the group, and returns the part that comes next. */
static enum part continue_group(const struct rdb_dump *dump, const struct stream_group *group,
                                struct progress *progress)
{
    const struct stream_pending *pending;
    switch (progress->part) {
    case PART_GROUP:
        write_group(dump->writer, group);
        progress->pending = progress->consumer = (struct ordered_place){0};
        return PART_PENDING;
    case PART_PENDING:
        if ((pending = ordered_next(&group->pending, &progress->pending)) == NULL)
            return begin_consumers(dump, group, progress);
        write_pending(dump->writer, dump->store, pending);
        return PART_PENDING;
    case PART_STAND_IN:
        if ((pending = ordered_next(&group->pending, &progress->pending)) == NULL)
            return PART_CONSUMER;
        if (stream_owner_name(pending).len == 0)
            write_raw_id(dump->writer, pending->id);
        return PART_STAND_IN;
    case PART_RELEASED:
        return continue_released(dump->writer, group, progress);
    default:
        return continue_consumers(dump, group, progress);
    }
}

/* Writes the settings, or one producer, or the totals. */
static enum part continue_producers(struct rdb_writer *writer,
                                    const struct stream_producers *producers,
                                    struct progress *progress)
{
    if (progress->code < RDB_STREAM_PRODUCERS)
        return PART_END;
    if (progress->part != PART_PRODUCER) {
        rdb_put_length(writer->out, producers->state.duration_s);
        rdb_put_length(writer->out, producers->state.records_max);
        rdb_put_length(writer->out, producers->by_name.count);
        progress->consumer = (struct ordered_place){0};
        return PART_PRODUCER;
    }
    const struct stream_producer *producer = stream_next_producer(producers, &progress->consumer);
    if (producer == NULL) {
        rdb_put_length(writer->out, producers->state.added_count);
        rdb_put_length(writer->out, producers->state.duplicate_count);
        return PART_END;
    }
    rdb_write_string(writer, producer->name);
    rdb_put_length(writer->out, producer->records.count);
    for (size_t i = 0; i < producer->records.count; i++) {
        const struct stream_record *record = deque_at(&producer->records, i);
        rdb_write_string(writer, record->name);
        put_id(writer->out, record->id);
    }
    return PART_PRODUCER;
}

static bool write_some(const struct rdb_dump *dump, struct progress *progress)
{
    const struct stream *stream = stream_of(dump->entry);
    if (progress->part == PART_NODES) {
        if (!write_entries(dump, progress))
            return false;
        rdb_close_count(dump->writer, progress->node_count);
        write_counters(dump->writer->out, stream);
        progress->part = PART_GROUP;
    }
    do
        progress->part =
            progress->group_rank < stream->groups.count
                ? continue_group(dump, stream_group_at(stream, progress->group_rank), progress)
                : continue_producers(dump->writer, stream_producers_of(stream), progress);
    while (progress->part != PART_END && !rdb_dump_is_full(dump));
    return progress->part == PART_END;
}

bool stream_rdb_write(struct rdb_dump *dump)
{
    struct progress progress;
    memcpy(&progress, dump->cursor.position, sizeof progress);
    if (!dump->cursor.has_begun) {
        progress.code = code_for(stream_of(dump->entry), dump->writer->version);
        rdb_dump_head(dump, progress.code);
        rdb_open_count(dump->writer);
    }
    bool is_done = write_some(dump, &progress);
    memcpy(dump->cursor.position, &progress, sizeof progress);
    return is_done;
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

enum rdb_version stream_rdb_version(const struct entry *entry, int64_t hiding_ms, bool is_lossless)
{
    (void)hiding_ms;
    if (!is_lossless)
        return RDB_VERSION_FUNCTIONS;
    enum rdb_code code = code_for(stream_of(entry), RDB_VERSION_REDIS_MAX);
    if (code >= RDB_STREAM_PRODUCERS)
        return code == RDB_STREAM_RELEASED ? RDB_VERSION_RELEASED : RDB_VERSION_PRODUCERS;
    return needs_active_times(stream_of(entry)) ? RDB_VERSION_ACTIVE_TIME : RDB_VERSION_FUNCTIONS;
}
