#include "node/types/list/rdb.h"

#include "node/types/list/list.h"
#include "node/types/rdb/elements.h"

enum {
    NODE_PLAIN = 1,
    NODE_PACKED = 2,
    NODE_BYTES = 32 << 10,
};

/* Elements are held encoded, and join the list by the run. The builder's number counts them. */
static void put_held_run(struct rdb_builder *builder)
{
    struct buffer *run = &builder->held_texts;
    if (builder->number > 0)
        list_append_run(&builder->ref, (struct element_run){run->data, run->len, builder->number});
    builder->number = run->len = 0;
}

static inline const char *add_element(struct rdb_builder *builder, struct element element)
{
    if (!rdb_may_grow(builder, element.size))
        return RDB_DOES_NOT_FIT;
    if (builder->held_texts.len + element.size > ELEMENT_RUN_BYTES_MAX)
        put_held_run(builder);
    element_write(buffer_extend(&builder->held_texts, element.size), &element);
    builder->number++;
    return NULL;
}

static void read_element(struct rdb_builder *builder, struct rdb_input *input)
{
    struct slice text = rdb_take_string(input, &builder->name_room);
    if (rdb_is_ok(input))
        rdb_refuse(input, add_element(builder, element_of(text)));
    rdb_count_part(builder, input);
}

static inline const char *unpack_element(struct rdb_builder *builder, struct unpacker *unpacker)
{
    struct packed_item item = unpacker_take(unpacker);
    return rdb_is_ok(&unpacker->input) ? add_element(builder, element_of_item(item)) : NULL;
}

static void read_node(struct rdb_builder *builder, struct rdb_input *input)
{
    bool is_listpack = builder->code == RDB_LIST_LISTPACKS;
    uint64_t kind = is_listpack ? rdb_take_length(input) : NODE_PACKED;
    if (kind == NODE_PACKED)
        rdb_read_packed(builder, input, is_listpack ? PACKING_LISTPACK : PACKING_ZIPLIST, NULL,
                        unpack_element);
    else if (kind == NODE_PLAIN)
        read_element(builder, input);
    else
        rdb_refuse(input, "a list node of an unknown kind");
}

static void end_list(struct rdb_builder *builder, struct rdb_input *input)
{
    put_held_run(builder);
    rdb_end_collection(builder, input);
}

static void read_list(struct rdb_builder *builder, struct rdb_input *input)
{
    uint64_t count = builder->code == RDB_LIST_ZIPLIST ? 1 : rdb_take_length(input);
    buffer_reserve(&builder->held_texts, RDB_HELD_ROOM_BYTES);
    rdb_begin_parts(builder, input, count, builder->code == RDB_LIST ? read_element : read_node,
                    end_list);
}

/* Neighbours in a listpack are compressed together. Returns how many elements it took. */
static size_t write_node(struct rdb_writer *writer, struct list_iterator *iterator, size_t left)
{
    struct slice element = list_next_encoded(iterator);
    if (element.len >= NODE_BYTES) {
        rdb_put_length(writer->out, NODE_PLAIN);
        rdb_write_string(writer, element_text(element.data, element.len, iterator->room));
        return 1;
    }
    rdb_put_length(writer->out, NODE_PACKED);
    listpack_begin(writer->packed);
    size_t count = 0;
    do
        listpack_add_element(writer->packed, element.data);
    while (++count < left && writer->packed->len < NODE_BYTES &&
           (element = list_next_encoded(iterator)).len < NODE_BYTES);
    listpack_end(writer->packed, count);
    rdb_write_string(writer, buffer_slice(writer->packed));
    return count;
}

static bool write_nodes(struct rdb_dump *dump)
{
    uint64_t *index = &dump->cursor.position[0];
    uint64_t *node_count = &dump->cursor.position[1];
    if (!dump->cursor.has_begun) {
        rdb_dump_listpack_head(dump, RDB_LIST_LISTPACKS);
        rdb_open_count(dump->writer);
    }
    size_t length = list_length(dump->entry);
    do {
        struct list_iterator iterator;
        list_seek(&iterator, dump->entry, *index);
        *index += write_node(dump->writer, &iterator, length - *index);
        ++*node_count;
    } while (*index < length && !rdb_dump_is_full(dump));
    if (*index == length)
        rdb_close_count(dump->writer, (uint32_t)*node_count);
    return *index == length;
}

static bool write_elements(struct rdb_dump *dump)
{
    uint64_t *index = &dump->cursor.position[0];
    size_t length = list_length(dump->entry);
    if (!dump->cursor.has_begun) {
        rdb_dump_head(dump, RDB_LIST);
        rdb_put_length(dump->writer->out, length);
    }
    struct list_iterator iterator;
    list_seek(&iterator, dump->entry, *index);
    do
        rdb_write_string(dump->writer, list_next(&iterator));
    while (++*index < length && !rdb_dump_is_full(dump));
    return *index == length;
}

static bool write_list(struct rdb_dump *dump)
{
    return dump->writer->packed != NULL ? write_nodes(dump) : write_elements(dump);
}

const struct rdb_form list_rdb_form = {
    .codes = RDB_CODE_BIT(RDB_LIST) | RDB_CODE_BIT(RDB_LIST_ZIPLIST) |
             RDB_CODE_BIT(RDB_LIST_ZIPLISTS) | RDB_CODE_BIT(RDB_LIST_LISTPACKS),
    .read = read_list,
    .write = write_list,
};
