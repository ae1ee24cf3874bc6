#include "node/types/members/rdb/small.h"

#include "node/types/members/storage/records_draft.h"

static inline struct cell cell_of_item(struct packed_item item)
{
    return item.text != NULL ? cell_of_text((struct slice){item.text, (size_t)item.number})
                             : cell_of_scaled(item.number, 0);
}

static inline bool parse_score(struct packed_item item, double *score)
{
    *score = (double)item.number;
    return item.text == NULL ||
           number_parse_double((struct slice){item.text, (size_t)item.number}, score);
}

static inline __attribute__((always_inline)) bool
draft_pairs(struct records_draft *draft, enum value_type type, struct unpacker *unpacker)
{
    records_draft_start(draft, type, false);
    while (unpacker_has_more(unpacker)) {
        struct packed_item name = unpacker_take(unpacker);
        struct packed_item detail = unpacker_take(unpacker);
        char room[NUMBER_TEXT_MAX];
        double score = 0;
        if (type == TYPE_ZSET && !parse_score(detail, &score))
            return false;
        if (!records_draft_add_name(draft, packed_text(name, room), cell_of_item(name), score) ||
            !records_draft_add_cell(draft, type == TYPE_ZSET ? cell_of_double(score + 0.0)
                                                             : cell_of_item(detail)))
            return false;
    }
    return unpacker_problem(unpacker) == NULL;
}

static bool store_draft(const struct records_draft *draft, struct key_ref *ref)
{
    records_draft_store(draft, ref, NO_DEADLINE);
    members_emit_all(ref, EVENT_NONE);
    return true;
}

bool small_rdb_fill_pairs(struct key_ref *ref, struct unpacker unpacker)
{
    struct records_draft draft;
    bool is_sound = ref->entry->type == TYPE_ZSET ? draft_pairs(&draft, TYPE_ZSET, &unpacker)
                                                  : draft_pairs(&draft, TYPE_HASH, &unpacker);
    return is_sound && store_draft(&draft, ref);
}

static bool fill_integers(struct key_ref *ref, struct unpacker unpacker)
{
    struct integer_set set;
    for (set.count = 0; unpacker_has_more(&unpacker); set.count++) {
        struct packed_item item = unpacker_take(&unpacker);
        if (item.text != NULL || set.count == SET_INTEGERS_MAX ||
            (set.count > 0 && item.number <= set.items[set.count - 1]))
            return false;
        set.items[set.count] = item.number;
    }
    if (set.count == 0 || unpacker_problem(&unpacker) != NULL)
        return false;
    set_fill_integers(ref, &set, EVENT_NONE);
    return true;
}

bool small_rdb_fill_set(struct key_ref *ref, struct unpacker unpacker)
{
    if (fill_integers(ref, unpacker))
        return true;
    struct records_draft draft;
    records_draft_start(&draft, TYPE_SET, false);
    bool has_text = false;
    while (unpacker_has_more(&unpacker)) {
        struct packed_item name = unpacker_take(&unpacker);
        struct cell cell = cell_of_item(name);
        char room[NUMBER_TEXT_MAX];
        has_text |= cell.head < CELL_TINY;
        if (!records_draft_add_name(&draft, packed_text(name, room), cell, 0))
            return false;
    }
    /* Integers alone have a form of their own, in whatever order they come. */
    return has_text && unpacker_problem(&unpacker) == NULL && store_draft(&draft, ref);
}

bool small_rdb_write_pairs(const struct rdb_dump *dump, enum rdb_code code)
{
    struct buffer *listpack = dump->writer->packed;
    if (listpack == NULL || dump->entry->indirect || dump->entry->timed_members)
        return false;
    /* Redis goes on using a packed form that it loads, so it gets only what it would pack itself.
     */
    struct records records = records_of(dump->entry);
    if (records.have_long)
        return false;
    listpack_begin(listpack);
    const char *body = records.bodies;
    for (size_t i = 0; i < 2 * records.count; i++) {
        struct cell cell = cell_read(records.heads[i], &body);
        char room[NUMBER_TEXT_MAX];
        if (cell.head < CELL_TINY)
            listpack_add_text(listpack, cell.text);
        else if (cell_scale(cell) == 0)
            listpack_add_integer(listpack, cell.integer);
        else
            listpack_add_text(listpack, number_format_double(room, cell_double(cell)));
    }
    listpack_end(listpack, 2 * records.count);
    rdb_dump_listpack_head(dump, code);
    rdb_write_string(dump->writer, buffer_slice(listpack));
    return true;
}

bool small_rdb_write_integers(const struct rdb_dump *dump)
{
    struct buffer *intset = dump->writer->packed;
    struct integer_set set;
    if (intset == NULL || !set_read_integers(dump->entry, &set))
        return false;
    intset_write(intset, set.items, set.count);
    rdb_dump_head(dump, RDB_SET_INTSET);
    rdb_write_string(dump->writer, buffer_slice(intset));
    return true;
}
