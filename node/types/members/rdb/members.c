#include "node/types/members/rdb/members.h"

#include "node/types/members/storage/member_form.h"

enum {
    HELD_MEMBERS_MAX = 2048,
    HELD_BYTES_MAX = 128 << 10,
    PREFETCH_DISTANCE = 8,
};

/* Members are held back, so that a small collection is made in one piece, and the cache misses of a
 * large one overlap. */
struct held_member {
    size_t offset; /* of the name and then the value, in held_texts */
    uint32_t name_len;
    uint32_t value_len;
    double score;
    int64_t deadline_ms;
};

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
    for (size_t i = 0; i < count; i++) {
        const struct table *table = members_table(ref->entry);
        if (table != NULL && i + PREFETCH_DISTANCE < count)
            table_prefetch_bucket(table,
                                  table_hash(table, held_name(builder, i + PREFETCH_DISTANCE)));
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

const char *members_rdb_add(struct rdb_builder *builder, struct slice name, struct slice value,
                            double score, int64_t deadline_ms)
{
    if (!rdb_may_grow(builder, name.len + value.len))
        return RDB_DOES_NOT_FIT;
    *BUFFER_PUSH(&builder->held, struct held_member) = (struct held_member){
        .offset = builder->held_texts.len,
        .name_len = (uint32_t)name.len,
        .value_len = (uint32_t)value.len,
        .score = score,
        .deadline_ms = deadline_ms,
    };
    buffer_append(&builder->held_texts, name);
    buffer_append(&builder->held_texts, value);
    bool is_full = BUFFER_COUNT(&builder->held, struct held_member) == HELD_MEMBERS_MAX ||
                   builder->held_texts.len >= HELD_BYTES_MAX;
    return is_full ? put_held(builder) : NULL;
}

static void end_members(struct rdb_builder *builder, struct rdb_input *input)
{
    rdb_refuse(input, put_held(builder));
    rdb_end_collection(builder, input);
}

void members_rdb_begin(struct rdb_builder *builder, const struct rdb_input *input, uint64_t count,
                       rdb_step_fn *part)
{
    buffer_reserve(&builder->held, RDB_HELD_ROOM_BYTES);
    buffer_reserve(&builder->held_texts, RDB_HELD_ROOM_BYTES);
    rdb_begin_parts(builder, input, count, part, end_members);
}

void members_rdb_write_head(const struct rdb_dump *dump, enum rdb_code code)
{
    rdb_dump_head(dump, code);
    rdb_put_length(dump->writer->out, members_count(dump->entry, dump->hiding_ms));
}

bool members_rdb_write_some(struct rdb_dump *dump, member_fn *write, void *context)
{
    if (dump->stop_len == SIZE_MAX || !dump->entry->indirect) {
        members_each(dump->entry, dump->hiding_ms, write, context);
        return true;
    }
    uint64_t *cursor = &dump->cursor.position[0];
    do
        *cursor = members_scan_little(dump->entry, *cursor, dump->hiding_ms, write, context);
    while (*cursor != 0 && !rdb_dump_is_full(dump));
    return *cursor == 0;
}
