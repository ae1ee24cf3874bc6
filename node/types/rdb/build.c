#include "node/types/rdb/build.h"

#include "node/types/hash/hash.h"
#include "node/types/list/list.h"
#include "node/types/stream/storage/stream.h"

#include <sys/param.h>

enum {
    HELD_MEMBERS_MAX = 2048,
    HELD_BYTES_MAX = 128 << 10,
    HELD_ROOM_BYTES = 1000, /* to start with */
    PREFETCH_DISTANCE = 8,
    ASKING_STEP_BYTES = 4096,
};

const char RDB_DOES_NOT_FIT[] = "a value that does not fit";

struct held_member {
    size_t offset; /* of the name and then the value, in held_texts */
    uint32_t name_len;
    uint32_t value_len;
    double score;
    int64_t deadline_ms;
};

static struct stream_id id_of(struct rdb_id id)
{
    return (struct stream_id){id.ms, id.sequence};
}

/* Asks whenever the value has grown by a sixteenth. */
static inline bool may_grow(struct rdb_builder *builder, size_t len)
{
    builder->value_bytes += len;
    if (builder->fits == NULL || builder->value_bytes <= builder->allowed_bytes)
        return true;
    builder->allowed_bytes = builder->value_bytes + builder->value_bytes / 16 + ASKING_STEP_BYTES;
    return builder->fits(builder->fits_context, builder->value_bytes);
}

/* As in Redis, what takes its place counts as a new key. */
static void remove_old_key(struct key_ref *ref)
{
    if (ref->entry != NULL)
        key_delete(ref, EVENT_NONE);
}

static const char *build_string(void *context, struct slice value)
{
    struct rdb_builder *builder = context;
    if (!may_grow(builder, value.len))
        return RDB_DOES_NOT_FIT;
    remove_old_key(&builder->ref);
    key_set_string(&builder->ref, value, builder->deadline_ms, EVENT_NONE);
    return NULL;
}

static const char *begin_collection(void *context, enum value_type type)
{
    struct rdb_builder *builder = context;
    key_create(&builder->ref, type, builder->deadline_ms);
    buffer_reserve(&builder->held, HELD_ROOM_BYTES);
    buffer_reserve(&builder->held_texts, HELD_ROOM_BYTES);
    return NULL;
}

/* Members are held back, so that a small collection is made in one piece, and the cache misses of a
 * large one overlap. */

static inline struct slice held_name(const struct rdb_builder *builder, size_t index)
{
    const struct held_member *held = BUFFER_ITEMS(&builder->held, struct held_member) + index;
    return (struct slice){builder->held_texts.data + held->offset, held->name_len};
}

static inline void read_held(const void *context, size_t index, struct member *member)
{
    const struct rdb_builder *builder = context;
    const struct held_member *held = BUFFER_ITEMS(&builder->held, struct held_member) + index;
    member->name = held_name(builder, index);
    member->value = (struct slice){member->name.data + held->name_len, held->value_len};
    member->score = held->score;
    member->deadline_ms = held->deadline_ms;
}

static bool put_each_held(struct rdb_builder *builder, size_t count)
{
    struct key_ref *ref = &builder->ref;
    const struct value_ops *ops = value_ops_of(ref->entry->type);
    for (size_t i = 0; i < count; i++) {
        if (ref->entry->indirect && i + PREFETCH_DISTANCE < count)
            ops->prefetch(ref->entry, held_name(builder, i + PREFETCH_DISTANCE), 0);
        struct member member;
        if (members_find(ref->entry, held_name(builder, i), &member))
            return false;
        read_held(builder, i, &member);
        members_put(ref, &member);
    }
    return true;
}

static const char *put_held(struct rdb_builder *builder)
{
    size_t count = BUFFER_COUNT(&builder->held, struct held_member);
    if (count == 0)
        return NULL;
    bool are_distinct =
        entry_value(builder->ref.entry).len == 0
            ? members_fill(&builder->ref, (struct member_list){count, read_held, builder},
                           EVENT_NONE)
            : put_each_held(builder, count);
    builder->held.len = builder->held_texts.len = 0;
    return are_distinct ? NULL : "a member that is there twice";
}

/* A list's elements are held encoded. */
static void put_held_run(struct rdb_builder *builder)
{
    if (builder->run_count > 0)
        list_append_run(&builder->ref,
                        (struct element_run){builder->held_texts.data, builder->held_texts.len,
                                             builder->run_count});
    builder->run_count = builder->held_texts.len = 0;
}

static inline void hold_for_list(struct rdb_builder *builder, struct slice text)
{
    struct element element = element_of(text);
    if (builder->held_texts.len + element.size > ELEMENT_RUN_BYTES_MAX)
        put_held_run(builder);
    element_write(buffer_extend(&builder->held_texts, element.size), &element);
    builder->run_count++;
}

static const char *add_element(void *context, const struct rdb_element *element)
{
    struct rdb_builder *builder = context;
    if (!may_grow(builder, element->name.len + element->value.len))
        return RDB_DOES_NOT_FIT;
    if (builder->ref.entry->type == TYPE_LIST) {
        hold_for_list(builder, element->name);
        return NULL;
    }
    int64_t deadline_ms = element->deadline_ms;
    if (deadline_ms < 0)
        return "a field with a negative deadline";
    *BUFFER_PUSH(&builder->held, struct held_member) = (struct held_member){
        .offset = builder->held_texts.len,
        .name_len = (uint32_t)element->name.len,
        .value_len = (uint32_t)element->value.len,
        .score = element->score,
        .deadline_ms =
            deadline_ms == NO_DEADLINE ? NO_DEADLINE : MIN(deadline_ms, FIELD_DEADLINE_MAX_MS),
    };
    buffer_append(&builder->held_texts, element->name);
    buffer_append(&builder->held_texts, element->value);
    bool is_full = BUFFER_COUNT(&builder->held, struct held_member) == HELD_MEMBERS_MAX ||
                   builder->held_texts.len >= HELD_BYTES_MAX;
    return is_full ? put_held(builder) : NULL;
}

static const char *add_stream_entry(void *context, const struct rdb_stream_entry *entry)
{
    struct rdb_builder *builder = context;
    size_t field_count = entry->text_count / 2;
    if (stream_id_is_zero(id_of(entry->id)))
        return "a stream entry with the ID 0-0";
    if (!stream_fields_fit(entry->texts, field_count))
        return "a stream entry of more than 1 GB";
    for (size_t i = 0; i < entry->text_count; i++) {
        if (!may_grow(builder, entry->texts[i].len))
            return RDB_DOES_NOT_FIT;
    }
    stream_add(&builder->ref, id_of(entry->id), entry->texts, field_count, EVENT_NONE);
    return NULL;
}

static const char *set_stream_state(void *context, const struct rdb_stream_state *state)
{
    struct rdb_builder *builder = context;
    stream_set_counters(&builder->ref, (struct stream_counters){id_of(state->last_id),
                                                                id_of(state->max_deleted_id),
                                                                state->entries_added});
    return NULL;
}

static const char *add_group(void *context, const struct rdb_group *group)
{
    struct rdb_builder *builder = context;
    if (stream_find_group(stream_of(builder->ref.entry), group->name) != NULL)
        return "a group that is there twice";
    struct stream_position position = {id_of(group->last_id),
                                       MAX(group->entries_read, STREAM_READ_UNKNOWN)};
    builder->group = stream_put_group(&builder->ref, group->name, position);
    return NULL;
}

/* Times are subtracted from the present, which must not overflow. */
static const char *add_consumer(void *context, const struct rdb_consumer *consumer)
{
    struct rdb_builder *builder = context;
    if (stream_find_consumer(builder->group, consumer->name) != NULL)
        return "a consumer that is there twice";
    stream_put_consumer(&builder->ref, builder->group, consumer->name, MAX(consumer->seen_ms, 0),
                        MAX(consumer->active_ms, STREAM_NEVER_ACTIVE));
    return NULL;
}

struct stream_consumer *rdb_nameless_consumer(struct key_ref *ref, struct stream_group *group)
{
    struct stream_consumer *consumer = stream_find_consumer(group, SLICE(""));
    return consumer != NULL ? consumer
                            : stream_put_consumer(ref, group, SLICE(""), 0, STREAM_NEVER_ACTIVE);
}

static const char *add_pending(void *context, const struct rdb_pending *pending)
{
    struct rdb_builder *builder = context;
    struct stream_consumer *consumer = pending->consumer.len > 0
                                           ? stream_find_consumer(builder->group, pending->consumer)
                                           : rdb_nameless_consumer(&builder->ref, builder->group);
    stream_put_pending(&builder->ref, builder->group,
                       (struct stream_pending){id_of(pending->id), consumer,
                                               MAX(pending->delivered_ms, 0),
                                               pending->delivery_count});
    return NULL;
}

static const char *end_collection(void *context)
{
    struct rdb_builder *builder = context;
    const char *problem = put_held(builder);
    put_held_run(builder);
    key_changed(&builder->ref, EVENT_NONE);
    return problem;
}

const struct rdb_visitor rdb_builder_visitor = {
    .string = build_string,
    .begin = begin_collection,
    .element = add_element,
    .stream_entry = add_stream_entry,
    .stream_state = set_stream_state,
    .group = add_group,
    .consumer = add_consumer,
    .pending = add_pending,
    .end = end_collection,
};

void rdb_builder_free(struct rdb_builder *builder)
{
    buffer_free(&builder->held);
    buffer_free(&builder->held_texts);
}

static const char *build(struct rdb_builder *builder, struct rdb_payload payload)
{
    const char *problem = rdb_read_value(payload, &rdb_builder_visitor, builder);
    rdb_builder_free(builder);
    return problem == NULL && builder->ref.entry == NULL ? "a collection that is empty" : problem;
}

/* Builds in a keyspace that nobody observes, and moves a good value to the key if asked to. */
static const char *build_aside(struct rdb_builder *builder, struct rdb_payload payload, bool keeps)
{
    struct key_ref target = builder->ref;
    struct database database = {0};
    table_init(&database.keys, target.store->heap, target.store->seed);
    struct store aside = *target.store;
    aside.databases = &database;
    aside.database_count = 1;
    aside.observers = NULL;
    aside.is_staging = true;
    builder->ref = (struct key_ref){&aside, 0, target.key, target.hash, NULL};
    const char *problem = build(builder, payload);
    if (problem == NULL && keeps) {
        remove_old_key(&target);
        key_adopt(&target, &builder->ref);
    } else if (builder->ref.entry != NULL) {
        key_delete(&builder->ref, EVENT_NONE);
    }
    target.store->random = aside.random;
    builder->ref = target;
    return problem;
}

const char *rdb_restore(struct rdb_builder *builder, struct rdb_payload payload)
{
    /* A string is read whole before it is stored. */
    bool is_string = payload.body.len > 0 && payload.body.data[0] == RDB_STRING;
    return is_string ? build(builder, payload) : build_aside(builder, payload, true);
}

const char *rdb_check(struct rdb_builder *builder, struct rdb_payload payload)
{
    return build_aside(builder, payload, false);
}
