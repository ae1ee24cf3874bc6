/* Changing records. */
#include "node/types/members/storage/records.h"

struct record {
    uint8_t tag;
    struct cell cells[RECORD_CELLS_MAX];
    size_t bodies_len;
    bool has_long;
};

/* Where the parts of one record lie in the value's bytes, and where those end. */
struct spots {
    size_t tag;
    size_t heads;
    size_t bodies;
    size_t end;
};

static inline struct spots spots_of(const struct entry *entry, const struct records *records,
                                    size_t index, size_t offset)
{
    size_t tags = records_header_offset(entry) + RECORDS_HEADER_BYTES;
    size_t bodies = tags + records->count * (1 + records->width);
    return (struct spots){tags + index, tags + records->count + index * records->width,
                          bodies + offset, bodies + (size_t)(records->end - records->bodies)};
}

static inline void write_cells(const struct record *record, size_t width, char *heads, char *bodies)
{
    for (size_t i = 0; i < width; i++) {
        heads[i] = (char)record->cells[i].head;
        bodies = cell_write_body(record->cells[i], bodies);
    }
}

static inline struct record_place place_of(const struct records *records,
                                           const struct member *member)
{
    return (struct record_place){member->index, records->bodies + member->offset};
}

static inline size_t stored_bodies_len(const struct records *records, const struct member *member)
{
    struct record_place place = place_of(records, member);
    return (size_t)(records_advance(records, place, place.index + 1).body - place.body);
}

static void insert(struct key_ref *ref, const struct records *records, struct record_place place,
                   const struct record *record)
{
    struct spots at =
        spots_of(ref->entry, records, place.index, (size_t)(place.body - records->bodies));
    size_t fixed_len = 1 + records->width;
    size_t added_len = fixed_len + record->bodies_len;
    char *bytes = key_resize_value(ref, at.end + added_len);
    memmove(bytes + at.bodies + added_len, bytes + at.bodies, at.end - at.bodies);
    memmove(bytes + at.heads + fixed_len, bytes + at.heads, at.bodies - at.heads);
    memmove(bytes + at.tag + 1, bytes + at.tag, at.heads - at.tag);
    bytes[at.tag] = (char)record->tag;
    write_cells(record, records->width, bytes + at.heads + 1, bytes + at.bodies + fixed_len);
    records_write_header(ref->entry, records->count + 1, records->have_long || record->has_long);
}

static inline void erase_run(struct key_ref *ref, const struct records *records,
                             struct record_place place, size_t count)
{
    struct spots at =
        spots_of(ref->entry, records, place.index, (size_t)(place.body - records->bodies));
    size_t heads_len = count * records->width;
    size_t bodies_len =
        (size_t)(records_advance(records, place, place.index + count).body - place.body);
    char *bytes = entry_value_bytes(ref->entry);
    memmove(bytes + at.tag, bytes + at.tag + count, at.heads - at.tag - count);
    memmove(bytes + at.heads - count, bytes + at.heads + heads_len,
            at.bodies - at.heads - heads_len);
    memmove(bytes + at.bodies - count - heads_len, bytes + at.bodies + bodies_len,
            at.end - at.bodies - bodies_len);
    records_write_header(ref->entry, records->count - count, records->have_long);
    key_resize_value(ref, at.end - count - heads_len - bodies_len);
}

static void erase(struct key_ref *ref, const struct records *records, const struct member *member)
{
    erase_run(ref, records, place_of(records, member), 1);
}

static void replace(struct key_ref *ref, const struct records *records, const struct member *member,
                    const struct record *record)
{
    struct spots at = spots_of(ref->entry, records, member->index, member->offset);
    char *bodies =
        key_splice_value(ref, at.bodies, stored_bodies_len(records, member), record->bodies_len);
    write_cells(record, records->width, bodies - at.bodies + at.heads, bodies);
    records_write_header(ref->entry, records->count, records->have_long || record->has_long);
}

/* The new cells all say "none", which takes no body. */
static void add_deadline_cells(struct key_ref *ref)
{
    struct records old = records_of(ref->entry);
    struct spots at = spots_of(ref->entry, &old, 0, 0);
    size_t shift = sizeof(int64_t);
    char *bytes = key_resize_value(ref, at.end + shift + old.count);
    memmove(bytes + at.bodies + shift + old.count, bytes + at.bodies, at.end - at.bodies);
    for (size_t i = old.count; i-- > 0;) {
        char heads[RECORD_CELLS_MAX] = {bytes[at.heads + 2 * i], bytes[at.heads + 2 * i + 1],
                                        (char)CELL_TINY};
        memcpy(bytes + at.heads + shift + sizeof heads * i, heads, sizeof heads);
    }
    memmove(bytes + at.tag + shift, bytes + at.tag, old.count);
    key_set_members_bound(ref, NO_DEADLINE);
    records_write_header(ref->entry, old.count, old.have_long);
}

/* After a deadline went from old_ms to new_ms. */
static void follow_deadline(struct key_ref *ref, int64_t old_ms, int64_t new_ms)
{
    int64_t bound_ms = entry_members_deadline(ref->entry);
    if (new_ms < bound_ms) {
        key_set_members_bound(ref, new_ms);
    } else if (old_ms == bound_ms && new_ms != old_ms) {
        struct records records = records_of(ref->entry);
        struct record_place place = records_first(&records);
        int64_t earliest_ms = NO_DEADLINE;
        while (place.index < records.count && earliest_ms != bound_ms) {
            int64_t deadline_ms = records_take_deadline(&records, &place);
            earliest_ms = deadline_ms < earliest_ms ? deadline_ms : earliest_ms;
        }
        key_set_members_bound(ref, earliest_ms);
    }
}

static inline int64_t stored_deadline(const struct records *records, const struct member *member)
{
    if (records->width < RECORD_CELLS_MAX || !member->is_stored)
        return NO_DEADLINE;
    struct record_place place = place_of(records, member);
    return records_take_deadline(records, &place);
}

static inline __attribute__((always_inline)) void
encode(enum value_type type, const struct member *member, struct record *record)
{
    struct cell name = cell_of_text(member->name);
    struct cell detail = record_detail_cell(type, member);
    struct cell deadline = record_deadline_cell(member->deadline_ms);
    record->cells[0] = name;
    record->cells[1] = detail;
    record->cells[2] = deadline;
    record->bodies_len = cell_body_len(name) + cell_body_len(detail) + cell_body_len(deadline);
    record->has_long = name.head == CELL_LONG || detail.head == CELL_LONG;
}

/* Long texts are skipped one by one, so they get less room. */
static inline bool has_room(const struct records *records, const struct member *member,
                            const struct record *record)
{
    if (records->count + !member->is_stored > records_count_max(records->type))
        return false;
    if (!records->have_long && !record->has_long)
        return true;
    if (records->type != TYPE_HASH && records->count + !member->is_stored > LONG_MEMBERS_MAX)
        return false;
    size_t freed_len = member->is_stored ? stored_bodies_len(records, member) : 0;
    return (size_t)(records->end - records->bodies) - freed_len + record->bodies_len <=
           SMALL_TEXT_MAX;
}

static void put_in_order(struct key_ref *ref, struct records *records, const struct member *member,
                         const struct record *record)
{
    struct probe probe = {
        .kind = PROBE_SCORE_THEN_NAME, .score = member->score, .name = member->name};
    struct record_place place = records_search(records, &probe);
    if (member->is_stored) {
        if (place.index == member->index || place.index == member->index + 1) {
            replace(ref, records, member, record);
            return;
        }
        size_t offset = (size_t)(place.body - records->bodies);
        if (place.index > member->index) {
            offset -= stored_bodies_len(records, member);
            place.index--;
        }
        erase(ref, records, member);
        *records = records_of(ref->entry);
        place.body = records->bodies + offset;
    }
    insert(ref, records, place, record);
}

bool records_put(struct key_ref *ref, struct member *member)
{
    struct records records = records_of(ref->entry);
    struct record record;
    encode(records.type, member, &record);
    record.tag = (uint8_t)member->hash;
    if (!has_room(&records, member, &record))
        return false;
    if (member->deadline_ms != NO_DEADLINE && !ref->entry->timed_members) {
        add_deadline_cells(ref);
        records = records_of(ref->entry);
    }
    int64_t old_ms = stored_deadline(&records, member);
    if (records.type == TYPE_ZSET)
        put_in_order(ref, &records, member, &record);
    else if (member->is_stored)
        replace(ref, &records, member, &record);
    else
        insert(ref, &records, place_of(&records, member), &record);
    follow_deadline(ref, old_ms, member->deadline_ms);
    return true;
}

void records_remove(struct key_ref *ref, const struct member *member)
{
    struct records records = records_of(ref->entry);
    int64_t old_ms = stored_deadline(&records, member);
    erase(ref, &records, member);
    follow_deadline(ref, old_ms, NO_DEADLINE);
}

void records_remove_ranked(struct key_ref *ref, size_t first, size_t count)
{
    struct records records = records_of(ref->entry);
    erase_run(ref, &records, records_advance(&records, records_first(&records), first), count);
}
