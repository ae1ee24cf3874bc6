#include "node/types/zset/rdb.h"

#include "node/types/members/rdb/members.h"
#include "node/types/members/rdb/small.h"
#include "node/types/zset/zset.h"

#include <math.h>
#include <sys/param.h>

enum {
    SCORE_NAN = 253,
    SCORE_INFINITY = 254,
    SCORE_MINUS_INFINITY = 255,
    RUN_MEMBERS = 128,
};

static inline const char *add_member(struct rdb_builder *builder, struct slice name, double score)
{
    if (isnan(score))
        return "a score that is not a number";
    return members_rdb_add(builder, name, SLICE(""), score, NO_DEADLINE);
}

static double parse_score(struct slice text)
{
    double score;
    return number_parse_double(text, &score) ? score : NAN;
}

static inline double take_score(const struct rdb_builder *builder, struct rdb_input *input)
{
    if (builder->code == RDB_ZSET) {
        uint64_t bits = rdb_take_unsigned(input, sizeof bits);
        double score;
        memcpy(&score, &bits, sizeof score);
        return score;
    }
    unsigned len = rdb_take_byte(input);
    if (len < SCORE_NAN)
        return parse_score(rdb_take(input, len));
    return len == SCORE_INFINITY ? INFINITY : len == SCORE_MINUS_INFINITY ? -INFINITY : NAN;
}

static void read_member(struct rdb_builder *builder, struct rdb_input *input)
{
    struct slice name = rdb_take_string(input, &builder->name_room);
    double score = take_score(builder, input);
    if (rdb_is_ok(input))
        rdb_refuse(input, add_member(builder, name, score));
    rdb_count_part(builder, input);
}

static inline const char *unpack_member(struct rdb_builder *builder, struct unpacker *unpacker)
{
    char name_room[NUMBER_TEXT_MAX];
    char score_room[NUMBER_TEXT_MAX];
    struct slice name = packed_text(unpacker_take(unpacker), name_room);
    struct packed_item item = unpacker_take(unpacker);
    double score =
        item.text != NULL ? parse_score(packed_text(item, score_room)) : (double)item.number;
    return rdb_is_ok(&unpacker->input) ? add_member(builder, name, score) : NULL;
}

static void read_packed(struct rdb_builder *builder, struct rdb_input *input)
{
    enum packing packing = builder->code == RDB_ZSET_ZIPLIST ? PACKING_ZIPLIST : PACKING_LISTPACK;
    rdb_read_packed(builder, input, packing, small_rdb_fill_pairs, unpack_member);
}

static void read_zset(struct rdb_builder *builder, struct rdb_input *input)
{
    if (builder->code == RDB_ZSET || builder->code == RDB_ZSET_TEXT)
        members_rdb_begin(builder, input, rdb_take_length(input), read_member);
    else
        members_rdb_begin(builder, input, 1, read_packed);
}

static void write_member(void *context, const struct member *member)
{
    struct rdb_writer *writer = context;
    uint64_t bits;
    memcpy(&bits, &member->score, sizeof bits);
    rdb_write_string(writer, member->name);
    rdb_put_unsigned(writer->out, bits, sizeof bits);
}

/* In order, since that is the quickest to load. */
static bool write_zset(struct rdb_dump *dump)
{
    if (small_rdb_write_pairs(dump, RDB_ZSET_LISTPACK))
        return true;
    size_t count = members_count_stored(dump->entry);
    size_t run_max = members_are_large(dump->entry) ? 1 : RUN_MEMBERS;
    uint64_t *rank = &dump->cursor.position[0];
    if (!dump->cursor.has_begun)
        members_rdb_write_head(dump, RDB_ZSET);
    do {
        size_t run = dump->entry->indirect ? MIN(count - *rank, run_max) : count;
        zset_each(dump->entry, (struct rank_range){.first = *rank, .count = run}, write_member,
                  dump->writer);
        *rank += run;
    } while (*rank < count && !rdb_dump_is_full(dump));
    return *rank == count;
}

const struct rdb_form zset_rdb_form = {
    .codes = RDB_CODE_BIT(RDB_ZSET) | RDB_CODE_BIT(RDB_ZSET_TEXT) | RDB_CODE_BIT(RDB_ZSET_ZIPLIST) |
             RDB_CODE_BIT(RDB_ZSET_LISTPACK),
    .read = read_zset,
    .write = write_zset,
};
