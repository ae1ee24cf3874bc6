#include "node/types/string/rdb.h"

static void read_string(struct rdb_builder *builder, struct rdb_input *input)
{
    struct slice value = rdb_take_string(input, &builder->value_room);
    if (!rdb_is_ok(input))
        return;
    rdb_refuse(input, rdb_build_plain(builder, value));
    builder->step = NULL;
}

static void write_string(const struct rdb_dump *dump)
{
    rdb_dump_head(dump, RDB_STRING);
    rdb_write_string(dump->writer, entry_value(dump->entry));
}

const struct rdb_form string_rdb_form = {
    .codes = RDB_CODE_BIT(RDB_STRING),
    .read = read_string,
    .write = write_string,
};
