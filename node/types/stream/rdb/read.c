/* A stream: nodes of entries, its state, its groups, and the producers of Redis 8.6. */
#include "node/types/rdb/elements.h"
#include "node/types/stream/rdb/form.h"
#include "node/types/stream/storage/edit.h"
#include "proto/memory.h"

#include <sys/param.h>

#define DAMAGED_NODE "a damaged node of a stream"

struct stream_reading {
    uint64_t entry_count;
    struct stream_id first_id;
    struct stream_id last_id;
    uint64_t consumers_left;
    uint64_t ids_left;
    struct buffer node_names; /* these three hold elements */
    struct buffer entry;      /* its names, and in the end its values too */
    struct buffer values;
    struct stream_group *group;
    struct buffer pending; /* struct held_pending: the group's, until their consumers are known */
    struct buffer consumer_names;
    size_t consumer_offset; /* of the last of those names */
    uint64_t released_count;
    struct buffer producer;
};

struct held_pending {
    struct stream_pending pending;
    bool is_claimed;
    bool is_released;
    size_t consumer_offset; /* in consumer_names */
    size_t consumer_len;
};

static struct stream_reading *reading_of(const struct rdb_builder *builder)
{
    return builder->state;
}

static rdb_step_fn read_group, read_consumer, read_producer;

static struct stream_id take_raw_id(struct rdb_input *input)
{
    uint64_t ms = rdb_take_big_endian(input, sizeof ms);
    return (struct stream_id){ms, rdb_take_big_endian(input, sizeof ms)};
}

static struct stream_id take_id(struct rdb_input *input)
{
    uint64_t ms = rdb_take_length(input);
    return (struct stream_id){ms, rdb_take_length(input)};
}

/* Entries */

static inline void unpack_element(struct unpacker *unpacker, struct buffer *run)
{
    struct element element = element_of_item(unpacker_take(unpacker));
    element_write(buffer_extend(run, element.size), &element);
}

static inline void unpack_fields(struct stream_reading *stream, struct unpacker *unpacker,
                                 uint64_t count, bool has_same_names)
{
    stream->entry.len = stream->values.len = 0;
    for (; count > 0 && rdb_is_ok(&unpacker->input); count--) {
        if (!has_same_names)
            unpack_element(unpacker, &stream->entry);
        unpack_element(unpacker, &stream->values);
    }
}

static const char *add_entry(struct rdb_builder *builder, struct stream_id id, size_t field_count,
                             bool has_same_names)
{
    struct stream_reading *stream = reading_of(builder);
    if (field_count == 0)
        return "a stream entry without fields";
    if (stream->entry_count > 0 && !stream_id_before(stream->last_id, id))
        return "stream entries that are out of order";
    if (stream_id_is_zero(id))
        return "a stream entry with the ID 0-0";
    if (stream->entry_count++ == 0)
        stream->first_id = id;
    stream->last_id = id;

    if (has_same_names)
        buffer_append(&stream->entry, buffer_slice(&stream->node_names));
    size_t names_size = stream->entry.len;
    if (names_size + stream->values.len > STREAM_ENTRY_BYTES_MAX)
        return "a stream entry of more than 1 GB";
    if (!rdb_may_grow(builder, names_size + stream->values.len))
        return RDB_DOES_NOT_FIT;
    buffer_append(&stream->entry, buffer_slice(&stream->values));
    struct stream_edit edit = {STREAM_ADD, EVENT_NONE, id, .text = buffer_slice(&stream->entry)};
    stream_append(&builder->ref, &edit, field_count, names_size);
    return NULL;
}

static const char *unpack_node(struct rdb_builder *builder, struct stream_id base,
                               struct slice bytes)
{
    struct stream_reading *stream = reading_of(builder);
    struct unpacker unpacker = unpacker_open(PACKING_LISTPACK, bytes);
    uint64_t live_left = (uint64_t)unpacker_take_integer(&unpacker);
    unpacker_take_integer(&unpacker); /* how many are deleted */
    uint64_t name_count = (uint64_t)unpacker_take_integer(&unpacker);
    stream->node_names.len = 0;
    for (uint64_t left = name_count; left > 0 && rdb_is_ok(&unpacker.input); left--)
        unpack_element(&unpacker, &stream->node_names);
    if (unpacker_take_integer(&unpacker) != 0)
        return DAMAGED_NODE;
    while (unpacker_has_more(&unpacker)) {
        size_t count_before = unpacker.taken_count;
        int64_t flags = unpacker_take_integer(&unpacker);
        bool has_same_names = (flags & RDB_ENTRY_SAME_NAMES) != 0;
        struct stream_id id = base;
        id.ms += (uint64_t)unpacker_take_integer(&unpacker);
        id.sequence += (uint64_t)unpacker_take_integer(&unpacker);
        uint64_t field_count =
            has_same_names ? name_count : (uint64_t)unpacker_take_integer(&unpacker);
        unpack_fields(stream, &unpacker, field_count, has_same_names);
        int64_t item_count = (int64_t)(unpacker.taken_count - count_before);
        if (unpacker_take_integer(&unpacker) != item_count || !rdb_is_ok(&unpacker.input))
            return DAMAGED_NODE;
        if ((flags & RDB_ENTRY_DELETED) != 0)
            continue;
        const char *problem = add_entry(builder, id, field_count, has_same_names);
        if (problem != NULL)
            return problem;
        live_left--;
    }
    return live_left == 0 ? unpacker_problem(&unpacker) : DAMAGED_NODE;
}

static void read_state(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_reading *stream = reading_of(builder);
    uint64_t length = rdb_take_length(input);
    struct stream_counters state = {.last_id = take_id(input), .entries_added = length};
    if (builder->code >= RDB_STREAM_COUNTERS) {
        take_id(input); /* of the first entry */
        state.max_deleted_id = take_id(input);
        state.entries_added = rdb_take_length(input);
    }
    uint64_t group_count = rdb_take_length(input);
    if (length != stream->entry_count ||
        (length > 0 && stream_id_before(state.last_id, stream->last_id)))
        rdb_refuse(input, "a stream whose length or last ID does not fit its entries");
    if (!rdb_is_ok(input))
        return;
    stream_set_counters(&builder->ref, state);
    stream->last_id = state.last_id;
    builder->parts_left = group_count;
    builder->step = read_group;
}

static void read_node(struct rdb_builder *builder, struct rdb_input *input)
{
    struct rdb_input base = {.rest = rdb_take_string(input, &builder->name_room)};
    struct slice node = rdb_take_string(input, &builder->value_room);
    if (base.rest.len != RDB_ID_BYTES)
        rdb_refuse(input, DAMAGED_NODE);
    if (!rdb_is_ok(input))
        return;
    rdb_refuse(input, unpack_node(builder, take_raw_id(&base), node));
    rdb_count_part(builder, input);
}

/* Producers, by which XADD IDMP knows a repeat */

static void read_record(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_reading *stream = reading_of(builder);
    struct stream_record record = {.name = rdb_take_string(input, &builder->name_room)};
    record.id = take_id(input);
    if (record.name.len == 0)
        rdb_refuse(input, "an empty idempotent ID");
    if (rdb_is_ok(input) && !rdb_may_grow(builder, record.name.len))
        rdb_refuse(input, RDB_DOES_NOT_FIT);
    if (!rdb_is_ok(input))
        return;
    stream_remember(&builder->ref, buffer_slice(&stream->producer), record);
    if (--stream->ids_left == 0)
        builder->step = read_producer;
}

static void set_idempotence(struct rdb_builder *builder, struct stream_idempotence state)
{
    const struct stream_producers *present = stream_producers_of(stream_of(builder->ref.entry));
    if (memcmp(&state, &present->state, sizeof state) != 0)
        stream_set_idempotence(&builder->ref, state);
}

static void read_producer_totals(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_idempotence state = stream_producers_of(stream_of(builder->ref.entry))->state;
    state.added_count = rdb_take_length(input);
    state.duplicate_count = rdb_take_length(input);
    if (!rdb_is_ok(input))
        return;
    set_idempotence(builder, state);
    builder->step = rdb_end_collection;
}

static void read_producer(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_reading *stream = reading_of(builder);
    if (builder->parts_left == 0) {
        builder->step = read_producer_totals;
        return;
    }
    struct slice name = rdb_take_string(input, &builder->name_room);
    stream->ids_left = rdb_take_length(input);
    if (!rdb_is_ok(input))
        return;
    stream->producer.len = 0;
    buffer_append(&stream->producer, name);
    builder->parts_left--;
    if (stream->ids_left > 0)
        builder->step = read_record;
}

static void read_producer_count(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_idempotence state = {.duration_s = rdb_take_length(input)};
    state.records_max = rdb_take_length(input);
    uint64_t count = rdb_take_length(input);
    if (!stream_settings_are_valid(state))
        rdb_refuse(input, "a stream whose IDMP settings are out of range");
    if (!rdb_is_ok(input))
        return;
    set_idempotence(builder, state);
    builder->parts_left = count;
    builder->step = read_producer;
}

/* Groups. Each lists its pending entries, and then which consumer has which. */

static int compare_with_pending(const void *wanted, const void *held)
{
    struct stream_id a = *(const struct stream_id *)wanted;
    struct stream_id b = ((const struct held_pending *)held)->pending.id;
    return stream_id_before(b, a) - stream_id_before(a, b);
}

static void end_group(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_reading *stream = reading_of(builder);
    struct held_pending *held = BUFFER_ITEMS(&stream->pending, struct held_pending);
    size_t count = BUFFER_COUNT(&stream->pending, struct held_pending);
    for (size_t i = 0; i < count; i++) {
        if (!held[i].is_claimed) {
            rdb_refuse(input, "a pending entry without a consumer");
            return;
        }
        struct slice name = {buffer_slice(&stream->consumer_names).data + held[i].consumer_offset,
                             held[i].consumer_len};
        held[i].pending.consumer =
            held[i].is_released ? NULL : stream_find_consumer(stream->group, name);
        stream_put_pending(&builder->ref, stream->group, held[i].pending);
    }
    builder->step = read_group;
}

/* Gives the next ID to the last consumer, or to nobody. False if there is none. */
static bool read_claim(struct rdb_builder *builder, struct rdb_input *input, bool is_released)
{
    struct stream_reading *stream = reading_of(builder);
    if (stream->ids_left == 0)
        return false;
    struct stream_id id = take_raw_id(input);
    struct held_pending *held = bsearch(&id, buffer_slice(&stream->pending).data,
                                        BUFFER_COUNT(&stream->pending, struct held_pending),
                                        sizeof *held, compare_with_pending);
    if (held == NULL || held->is_claimed) {
        rdb_refuse(input, "a consumer with an entry that is not pending for it");
    } else if (rdb_is_ok(input)) {
        held->is_claimed = true;
        held->consumer_offset = stream->consumer_offset;
        held->consumer_len = stream->consumer_names.len - stream->consumer_offset;
        held->is_released = is_released;
        if (is_released) {
            held->pending.delivered_ms = STREAM_RELEASED_MS;
            held->pending.turn = ++stream->released_count;
        }
        stream->ids_left--;
    }
    return true;
}

static void read_released_id(struct rdb_builder *builder, struct rdb_input *input)
{
    if (!read_claim(builder, input, true))
        builder->step = end_group;
}

/* Entries that XNACK took from their consumers. They come in the order of their release. */
static void read_released_count(struct rdb_builder *builder, struct rdb_input *input)
{
    reading_of(builder)->ids_left = rdb_take_length(input);
    if (rdb_is_ok(input))
        builder->step = read_released_id;
}

static void read_consumer(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_reading *stream = reading_of(builder);
    if (read_claim(builder, input, false))
        return;
    if (stream->consumers_left == 0) {
        builder->step = builder->code >= RDB_STREAM_RELEASED ? read_released_count : end_group;
        return;
    }
    struct slice name = rdb_take_string(input, &builder->name_room);
    int64_t seen_date_ms = rdb_take_signed(input, sizeof(int64_t));
    int64_t active_date_ms = builder->code >= RDB_STREAM_ACTIVE_TIME
                                 ? rdb_take_signed(input, sizeof(int64_t))
                                 : seen_date_ms;
    uint64_t id_count = rdb_take_length(input);
    if (stream_find_consumer(stream->group, name) != NULL)
        rdb_refuse(input, "a consumer that is there twice");
    if (!rdb_is_ok(input))
        return;
    const struct store *store = builder->ref.store;
    stream_put_consumer(&builder->ref, stream->group, name, date_to_time(store, seen_date_ms),
                        active_date_ms < 0 ? STREAM_NEVER_ACTIVE
                                           : date_to_time(store, active_date_ms));
    stream->consumer_offset = stream->consumer_names.len;
    buffer_append(&stream->consumer_names, name);
    stream->ids_left = id_count;
    stream->consumers_left--;
}

static void read_pending(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_reading *stream = reading_of(builder);
    if (stream->ids_left == 0) {
        stream->consumers_left = rdb_take_length(input);
        if (rdb_is_ok(input))
            builder->step = read_consumer;
        return;
    }
    struct stream_pending pending = {.id = take_raw_id(input)};
    pending.delivered_ms =
        date_to_time(builder->ref.store, rdb_take_signed(input, sizeof(int64_t)));
    pending.delivery_count = rdb_take_length(input);
    const struct held_pending *held = BUFFER_ITEMS(&stream->pending, struct held_pending);
    size_t count = BUFFER_COUNT(&stream->pending, struct held_pending);
    if (count > 0 && !stream_id_before(held[count - 1].pending.id, pending.id))
        rdb_refuse(input, "pending entries that are out of order");
    if (!rdb_is_ok(input))
        return;
    *BUFFER_PUSH(&stream->pending, struct held_pending) = (struct held_pending){.pending = pending};
    stream->ids_left--;
}

/* Before Redis 7 it was not stored, and can be told only at either end of the stream. */
static int64_t deduce_entries_read(const struct stream_reading *stream, struct stream_id id)
{
    if (stream->entry_count == 0 || stream_id_before(id, stream->first_id))
        return 0;
    if (stream_id_before(stream->last_id, id))
        return -1;
    if (!stream_id_before(id, stream->last_id))
        return (int64_t)stream->entry_count;
    return stream_id_before(stream->first_id, id) ? -1 : 1;
}

static void read_group(struct rdb_builder *builder, struct rdb_input *input)
{
    struct stream_reading *stream = reading_of(builder);
    if (builder->parts_left == 0) {
        builder->step =
            builder->code >= RDB_STREAM_PRODUCERS ? read_producer_count : rdb_end_collection;
        return;
    }
    struct slice name = rdb_take_string(input, &builder->name_room);
    struct stream_id last_id = take_id(input);
    int64_t entries_read = builder->code >= RDB_STREAM_COUNTERS
                               ? (int64_t)rdb_take_length(input)
                               : deduce_entries_read(stream, last_id);
    stream->ids_left = rdb_take_length(input);
    if (stream_find_group(stream_of(builder->ref.entry), name) != NULL)
        rdb_refuse(input, "a group that is there twice");
    if (!rdb_is_ok(input))
        return;
    stream->group =
        stream_put_group(&builder->ref, name,
                         (struct stream_position){last_id, MAX(entries_read, STREAM_READ_UNKNOWN)});
    stream->pending.len = stream->consumer_names.len = 0;
    builder->parts_left--;
    builder->step = read_pending;
}

static void free_reading(void *state)
{
    struct stream_reading *stream = state;
    buffer_free(&stream->node_names);
    buffer_free(&stream->entry);
    buffer_free(&stream->values);
    buffer_free(&stream->pending);
    buffer_free(&stream->consumer_names);
    buffer_free(&stream->producer);
    free(stream);
}

static void read_stream(struct rdb_builder *builder, struct rdb_input *input)
{
    uint64_t node_count = rdb_take_length(input);
    if (!rdb_is_ok(input))
        return;
    builder->state = memory_zeroed(1, sizeof(struct stream_reading));
    builder->free_state = free_reading;
    rdb_begin_parts(builder, input, node_count, read_node, read_state);
}

const struct rdb_form stream_rdb_form = {
    .codes = RDB_CODE_BIT(RDB_STREAM) | RDB_CODE_BIT(RDB_STREAM_COUNTERS) |
             RDB_CODE_BIT(RDB_STREAM_ACTIVE_TIME) | RDB_CODE_BIT(RDB_STREAM_PRODUCERS) |
             RDB_CODE_BIT(RDB_STREAM_RELEASED),
    .read = read_stream,
    .write = stream_rdb_write,
    .version = stream_rdb_version,
};
