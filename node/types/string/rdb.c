#include "node/types/string/rdb.h"

enum {
    PIECE_LEN_MIN = 128 << 10
};

static void read_string(struct rdb_builder *builder, struct rdb_input *input)
{
    struct slice value = rdb_take_string(input, &builder->value_room);
    if (!rdb_is_ok(input))
        return;
    rdb_refuse(input, rdb_build_plain(builder, value));
    builder->step = NULL;
}

static bool write_string(struct rdb_dump *dump)
{
    if (!dump->cursor.has_begun)
        rdb_dump_head(dump, RDB_STRING);
    size_t len = dump->writer->out->len;
    size_t room = dump->stop_len > len + PIECE_LEN_MIN ? dump->stop_len - len : PIECE_LEN_MIN;
    return rdb_write_string_piece(dump->writer, entry_value(dump->entry), &dump->cursor.position[0],
                                  room);
}

const struct rdb_form string_rdb_form = {
    .codes = RDB_CODE_BIT(RDB_STRING),
    .read = read_string,
    .write = write_string,
};
