/* Reading records. */
#include "node/types/members/storage/records.h"

static inline size_t sum_body_lens(const uint8_t *heads, size_t count)
{
    enum {
        BLOCK = 16
    };
    size_t total = 0;
    for (; count >= BLOCK; count -= BLOCK, heads += BLOCK) {
        uint16_t block_total = 0;
        for (size_t i = 0; i < BLOCK; i++)
            block_total += cell_body_len_by_head(heads[i]);
        total += block_total;
    }
    for (size_t i = 0; i < count; i++)
        total += cell_body_len_by_head(heads[i]);
    return total;
}

static inline const char *skip_cells(const struct records *records, const uint8_t *heads,
                                     const char *body, size_t count)
{
    if (!records->have_long)
        return body + sum_body_lens(heads, count);
    for (size_t i = 0; i < count; i++)
        cell_read(heads[i], &body);
    return body;
}

static inline const uint8_t *heads_at(const struct records *records, struct record_place place)
{
    return records->heads + place.index * records->width;
}

struct record_place records_advance(const struct records *records, struct record_place from,
                                    size_t index)
{
    return (struct record_place){index, skip_cells(records, heads_at(records, from), from.body,
                                                   (index - from.index) * records->width)};
}

static inline int64_t read_deadline(uint8_t head, const char **body)
{
    int64_t stored = cell_read(head, body).integer;
    return stored == 0 ? NO_DEADLINE : stored - 1;
}

int64_t records_take_deadline(const struct records *records, struct record_place *place)
{
    const uint8_t *heads = heads_at(records, *place);
    place->body = skip_cells(records, heads, place->body, 2);
    place->index++;
    return read_deadline(heads[2], &place->body);
}

/* Reads all but the name, which it returns, and moves on to the next record. */
static inline __attribute__((always_inline)) struct cell
take_record(const struct records *records, struct record_place *place, struct member *member)
{
    const uint8_t *heads = heads_at(records, *place);
    member->index = place->index++;
    member->offset = (size_t)(place->body - records->bodies);
    struct cell name = cell_read(heads[0], &place->body);
    if (records->type == TYPE_HASH)
        member->value = cell_text(cell_read(heads[1], &place->body), member->value_room);
    else if (records->type == TYPE_ZSET)
        member->score = cell_double(cell_read(heads[1], &place->body));
    if (records->width == RECORD_CELLS_MAX)
        member->deadline_ms = read_deadline(heads[2], &place->body);
    return name;
}

static inline __attribute__((always_inline)) void
take_member(const struct records *records, struct record_place *place, struct member *member)
{
    member->name = cell_text(take_record(records, place, member), member->name_room);
}

static size_t count_records(const struct entry *entry)
{
    return records_of(entry).count;
}

bool records_have_long_text(const struct entry *entry)
{
    return records_of(entry).have_long;
}

static void find_record(const struct entry *entry, struct member *member)
{
    struct records records = records_of(entry);
    uint8_t tag = record_tag(member->name);
    member->hash = tag;
    struct cell name = cell_of_text(member->name);
    struct record_place place = records_first(&records);
    for (size_t index = 0; index < records.count; index++) {
        const uint8_t *match = memchr(records.tags + index, tag, records.count - index);
        if (match == NULL)
            break;
        index = (size_t)(match - records.tags);
        if (records.heads[index * records.width] != name.head)
            continue;
        place = records_advance(&records, place, index);
        const char *body = place.body;
        if (cell_equal(cell_read(name.head, &body), name)) {
            take_record(&records, &place, member);
            member->is_stored = true;
            return;
        }
    }
    member->index = records.count;
    member->offset = (size_t)(records.end - records.bodies);
}

static void each_record(const struct entry *entry, int64_t hiding_ms, member_fn *visit,
                        void *context)
{
    struct records records = records_of(entry);
    struct member member;
    member_blank(&member, true);
    for (struct record_place place = records_first(&records); place.index < records.count;) {
        take_member(&records, &place, &member);
        if (member.deadline_ms >= hiding_ms)
            visit(context, &member);
    }
}

static void record_at(const struct entry *entry, size_t rank, struct member *member)
{
    struct records records = records_of(entry);
    struct record_place place = records_advance(&records, records_first(&records), rank);
    member_blank(member, true);
    take_member(&records, &place, member);
}

static void each_ranked_record(const struct entry *entry, struct rank_range range, member_fn *visit,
                               void *context)
{
    struct records records = records_of(entry);
    struct record_place place = records_advance(&records, records_first(&records), range.first);
    /* Records can only be skipped forwards. */
    const char *bodies[SMALL_MEMBERS_MAX];
    for (size_t i = 0; range.is_reversed && i < range.count; i++) {
        bodies[i] = place.body;
        place = records_advance(&records, place, place.index + 1);
    }
    struct member member;
    member_blank(&member, true);
    for (size_t left = range.count; left > 0; left--) {
        if (range.is_reversed)
            place = (struct record_place){range.first + left - 1, bodies[left - 1]};
        take_member(&records, &place, &member);
        visit(context, &member);
    }
}

/* Moves on to the next record. */
static inline int compare_with_probe(const struct records *records, struct record_place *place,
                                     const struct probe *probe)
{
    const uint8_t *heads = heads_at(records, *place);
    struct cell name = cell_read(heads[0], &place->body);
    double score = cell_double(cell_read(heads[1], &place->body));
    place->index++;
    if (probe->kind != PROBE_NAME && score != probe->score)
        return score < probe->score ? -1 : 1;
    char room[NUMBER_TEXT_MAX];
    return probe->kind == PROBE_SCORE ? 0 : slice_compare(cell_text(name, room), probe->name);
}

struct record_place records_search(const struct records *records, const struct probe *probe)
{
    struct record_place low = records_first(records);
    for (size_t high = records->count; low.index < high;) {
        size_t middle = (low.index + high) / 2;
        struct record_place place = records_advance(records, low, middle);
        if (probe_is_after(probe, compare_with_probe(records, &place, probe)))
            low = place;
        else
            high = middle;
    }
    return low;
}

static size_t count_records_before(const struct entry *entry, const struct probe *probe)
{
    struct records records = records_of(entry);
    return records_search(&records, probe).index;
}

static size_t count_due_records(const struct entry *entry, int64_t now_ms)
{
    struct records records = records_of(entry);
    size_t count = 0;
    for (struct record_place place = records_first(&records); place.index < records.count;)
        count += records_take_deadline(&records, &place) < now_ms;
    return count;
}

static bool next_due_record(const struct entry *entry, int64_t now_ms, struct member *member)
{
    struct records records = records_of(entry);
    struct record_place place = records_advance(&records, records_first(&records), member->index);
    while (place.index < records.count) {
        struct record_place start = place;
        if (records_take_deadline(&records, &place) < now_ms) {
            member_blank(member, true);
            take_member(&records, &start, member);
            return true;
        }
    }
    return false;
}

const struct member_form records_form = {
    .count = count_records,
    .find = find_record,
    .each = each_record,
    .at = record_at,
    .put = records_put,
    .remove = records_remove,
    .remove_ranked = records_remove_ranked,
    .count_before = count_records_before,
    .each_ranked = each_ranked_record,
    .count_due = count_due_records,
    .next_due = next_due_record,
};
