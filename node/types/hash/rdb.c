#include "node/types/hash/rdb.h"

#include "node/store/keyspace/date.h"
#include "node/types/hash/hash.h"
#include "node/types/members/rdb/members.h"
#include "node/types/members/rdb/small.h"

#include <sys/param.h>

/* Reading. The builder's number is the time from which Redis counts the fields' deadlines. */

static inline const char *add_field(struct rdb_builder *builder, struct slice name,
                                    struct slice value, int64_t deadline_ms)
{
    if (deadline_ms < 0)
        return "a field with a negative deadline";
    if (deadline_ms != NO_DEADLINE)
        deadline_ms = hash_storable_deadline(date_to_deadline(builder->ref.store, deadline_ms));
    return members_rdb_add(builder, name, value, 0, deadline_ms);
}

/* Redis puts a field's deadline before it, with 0 for none. Valkey puts it after, with -1. */
static void read_field(struct rdb_builder *builder, struct rdb_input *input)
{
    bool is_timed = builder->code != RDB_HASH;
    bool is_valkey = builder->version == RDB_VERSION_VALKEY;
    uint64_t before = is_timed && !is_valkey ? rdb_take_length(input) : 0;
    struct slice name = rdb_take_string(input, &builder->name_room);
    struct slice value = rdb_take_string(input, &builder->value_room);
    int64_t after = is_timed && is_valkey ? rdb_take_signed(input, sizeof after) : -1;
    int64_t deadline_ms = after != -1 ? MIN(after, NO_DEADLINE - 1) : NO_DEADLINE;
    if (before != 0)
        deadline_ms = (int64_t)(builder->number + before - 1);
    if (rdb_is_ok(input))
        rdb_refuse(input, add_field(builder, name, value, deadline_ms));
    rdb_count_part(builder, input);
}

static inline bool packs_deadlines(const struct rdb_builder *builder)
{
    return builder->code == RDB_HASH_TIMED_LISTPACK ||
           builder->code == RDB_HASH_TIMED_LISTPACK_EARLY;
}

static inline const char *unpack_field(struct rdb_builder *builder, struct unpacker *unpacker)
{
    char name_room[NUMBER_TEXT_MAX];
    char value_room[NUMBER_TEXT_MAX];
    struct slice name = packed_text(unpacker_take(unpacker), name_room);
    struct slice value = packed_text(unpacker_take(unpacker), value_room);
    int64_t deadline_ms = packs_deadlines(builder) ? unpacker_take_integer(unpacker) : 0;
    if (!rdb_is_ok(&unpacker->input))
        return NULL;
    return add_field(builder, name, value, deadline_ms != 0 ? deadline_ms : NO_DEADLINE);
}

static void read_packed(struct rdb_builder *builder, struct rdb_input *input)
{
    enum packing packing = builder->code == RDB_HASH_ZIPMAP    ? PACKING_ZIPMAP
                           : builder->code == RDB_HASH_ZIPLIST ? PACKING_ZIPLIST
                                                               : PACKING_LISTPACK;
    rdb_read_packed(builder, input, packing, packs_deadlines(builder) ? NULL : small_rdb_fill_pairs,
                    unpack_field);
}

static void read_hash(struct rdb_builder *builder, struct rdb_input *input)
{
    unsigned code = builder->code;
    bool has_base = code == RDB_HASH_TIMED || code == RDB_HASH_TIMED_LISTPACK;
    builder->number = has_base ? rdb_take_unsigned(input, sizeof(uint64_t)) : 1;
    if (code == RDB_HASH || code == RDB_HASH_TIMED || code == RDB_HASH_TIMED_EARLY)
        members_rdb_begin(builder, input, rdb_take_length(input), read_field);
    else
        members_rdb_begin(builder, input, 1, read_packed);
}

/* Writing */

static void note_deadline(void *context, const struct member *field)
{
    int64_t *earliest_ms = context;
    if (field->deadline_ms < *earliest_ms)
        *earliest_ms = field->deadline_ms;
}

static int64_t earliest_field_deadline(const struct entry *entry, int64_t hiding_ms)
{
    /* A table's bound is exact. */
    if (entry->indirect && hiding_ms <= entry_members_deadline(entry))
        return entry_members_deadline(entry);
    int64_t earliest_ms = NO_DEADLINE;
    if (entry->timed_members)
        members_each(entry, hiding_ms, note_deadline, &earliest_ms);
    return earliest_ms;
}

static enum rdb_version version_for(const struct entry *entry, int64_t hiding_ms, bool is_lossless)
{
    (void)is_lossless;
    return earliest_field_deadline(entry, hiding_ms) != NO_DEADLINE ? RDB_VERSION_FIELD_TTLS
                                                                    : RDB_VERSION_PLAIN;
}

/* Redis loads later dates than its commands take, but none beyond 48 bits. */
static int64_t date_of_field(const struct store *store, int64_t deadline_ms)
{
    return MIN(date_from_time(store, deadline_ms), (int64_t)UINT48_MAX);
}

struct writing {
    struct rdb_writer *writer;
    const struct store *store;
    enum rdb_code code;
    int64_t earliest_date_ms;
};

static void write_field(void *context, const struct member *field)
{
    const struct writing *writing = context;
    struct buffer *out = writing->writer->out;
    bool is_timed = field->deadline_ms != NO_DEADLINE;
    int64_t date_ms = date_of_field(writing->store, field->deadline_ms);
    if (writing->code == RDB_HASH_TIMED)
        rdb_put_length(out, is_timed ? (uint64_t)(date_ms - writing->earliest_date_ms) + 1 : 0);
    rdb_write_string(writing->writer, field->name);
    rdb_write_string(writing->writer, field->value);
    if (writing->code == RDB_VALKEY_HASH_TIMED)
        rdb_put_unsigned(out,
                         is_timed ? (uint64_t)date_from_time(writing->store, field->deadline_ms)
                                  : UINT64_MAX,
                         sizeof(int64_t));
}

static bool write_hash(struct rdb_dump *dump)
{
    if (small_rdb_write_pairs(dump, RDB_HASH_LISTPACK))
        return true;
    struct rdb_writer *writer = dump->writer;
    int64_t earliest_ms = earliest_field_deadline(dump->entry, dump->hiding_ms);
    struct writing writing = {writer, dump->store, RDB_HASH,
                              date_of_field(dump->store, earliest_ms)};
    if (earliest_ms != NO_DEADLINE)
        writing.code =
            writer->version == RDB_VERSION_VALKEY ? RDB_VALKEY_HASH_TIMED : RDB_HASH_TIMED;
    if (!dump->cursor.has_begun && writing.code == RDB_HASH) {
        members_rdb_write_head(dump, RDB_HASH);
    } else if (!dump->cursor.has_begun) {
        rdb_dump_head(dump, writing.code);
        if (writing.code == RDB_HASH_TIMED)
            rdb_put_unsigned(writer->out, (uint64_t)writing.earliest_date_ms, sizeof(int64_t));
        rdb_put_length(writer->out, members_count(dump->entry, dump->hiding_ms));
    }
    return members_rdb_write_some(dump, write_field, &writing);
}

const struct rdb_form hash_rdb_form = {
    .codes = RDB_CODE_BIT(RDB_HASH) | RDB_CODE_BIT(RDB_HASH_ZIPMAP) |
             RDB_CODE_BIT(RDB_HASH_ZIPLIST) | RDB_CODE_BIT(RDB_HASH_LISTPACK) |
             RDB_CODE_BIT(RDB_HASH_TIMED) | RDB_CODE_BIT(RDB_HASH_TIMED_EARLY) |
             RDB_CODE_BIT(RDB_HASH_TIMED_LISTPACK) | RDB_CODE_BIT(RDB_HASH_TIMED_LISTPACK_EARLY),
    .read = read_hash,
    .write = write_hash,
    .version = version_for,
};
