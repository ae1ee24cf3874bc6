#include "node/types/set/rdb.h"

#include "node/types/members/rdb/members.h"
#include "node/types/members/rdb/small.h"

static inline const char *add_member(struct rdb_builder *builder, struct slice name)
{
    return members_rdb_add(builder, name, SLICE(""), 0, NO_DEADLINE);
}

static void read_member(struct rdb_builder *builder, struct rdb_input *input)
{
    struct slice name = rdb_take_string(input, &builder->name_room);
    if (rdb_is_ok(input))
        rdb_refuse(input, add_member(builder, name));
    rdb_count_part(builder, input);
}

static inline const char *unpack_member(struct rdb_builder *builder, struct unpacker *unpacker)
{
    char room[NUMBER_TEXT_MAX];
    struct slice name = packed_text(unpacker_take(unpacker), room);
    return rdb_is_ok(&unpacker->input) ? add_member(builder, name) : NULL;
}

static void read_packed(struct rdb_builder *builder, struct rdb_input *input)
{
    enum packing packing = builder->code == RDB_SET_INTSET ? PACKING_INTSET : PACKING_LISTPACK;
    rdb_read_packed(builder, input, packing, small_rdb_fill_set, unpack_member);
}

static void read_set(struct rdb_builder *builder, struct rdb_input *input)
{
    if (builder->code == RDB_SET)
        members_rdb_begin(builder, input, rdb_take_length(input), read_member);
    else
        members_rdb_begin(builder, input, 1, read_packed);
}

static void write_member(void *writer, const struct member *member)
{
    rdb_write_string(writer, member->name);
}

static bool write_set(struct rdb_dump *dump)
{
    if (small_rdb_write_integers(dump))
        return true;
    if (!dump->cursor.has_begun)
        members_rdb_write_head(dump, RDB_SET);
    return members_rdb_write_some(dump, write_member, dump->writer);
}

const struct rdb_form set_rdb_form = {
    .codes = RDB_CODE_BIT(RDB_SET) | RDB_CODE_BIT(RDB_SET_INTSET) | RDB_CODE_BIT(RDB_SET_LISTPACK),
    .read = read_set,
    .write = write_set,
};
