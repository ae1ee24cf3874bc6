/* The packed form of a small hash, set or sorted set. Only its own files and its RDB form
 * include this.
 *
 * A record is one to three cells: a name; a value or score; a deadline, where the hash has
 * timed_members, with 0 for none. Sorted sets keep their order, the others that of insertion.
 *
 *   [bound]  header  a tag for each record  all heads  all bodies
 *
 * A tag is one byte of the name's hash, so a search reads the tags, and then one record. */
#pragma once

#include "node/types/containers/cell.h"
#include "node/types/members/storage/member_form.h"

#include <endian.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    RECORD_CELLS_MAX = 3,
    RECORDS_HEADER_BYTES = 2,
    RECORDS_HAVE_LONG = 0x8000, /* in the header, beside the count */
};

struct records {
    enum value_type type;
    size_t width; /* cells in a record */
    size_t count;
    bool have_long;
    const uint8_t *tags;
    const uint8_t *heads;
    const char *bodies;
    const char *end;
};

struct record_place {
    size_t index;
    const char *body;
};

static inline uint8_t record_tag(struct slice name)
{
    return (uint8_t)XXH3_64bits(name.data, name.len);
}

static inline size_t records_width(enum value_type type, bool is_timed)
{
    return 1U + (type != TYPE_SET) + is_timed;
}

static inline size_t records_header_offset(const struct entry *entry)
{
    return entry->timed_members ? sizeof(int64_t) : 0;
}

static inline struct records records_of(const struct entry *entry)
{
    struct slice bytes = slice_after(entry_value(entry), records_header_offset(entry));
    uint16_t header = 0;
    if (bytes.len > 0) {
        memcpy(&header, bytes.data, sizeof header);
        header = le16toh(header);
        bytes = slice_after(bytes, sizeof header);
    }
    size_t width = records_width(entry->type, entry->timed_members);
    size_t count = header & (RECORDS_HAVE_LONG - 1);
    return (struct records){.type = entry->type,
                            .width = width,
                            .count = count,
                            .have_long = header >= RECORDS_HAVE_LONG,
                            .tags = (const uint8_t *)bytes.data,
                            .heads = (const uint8_t *)bytes.data + count,
                            .bodies = bytes.data + count * (1 + width),
                            .end = bytes.data + bytes.len};
}

static inline void records_write_header(struct entry *entry, size_t count, bool have_long)
{
    uint16_t header = htole16((uint16_t)(count | (have_long ? RECORDS_HAVE_LONG : 0)));
    memcpy(entry_value_bytes(entry) + records_header_offset(entry), &header, sizeof header);
}

static inline __attribute__((always_inline)) struct cell
record_detail_cell(enum value_type type, const struct member *member)
{
    return type == TYPE_ZSET ? cell_of_double(member->score) : cell_of_text(member->value);
}

static inline struct cell record_deadline_cell(int64_t deadline_ms)
{
    return cell_of_scaled(deadline_ms == NO_DEADLINE ? 0 : deadline_ms + 1, 0);
}

static inline struct record_place records_first(const struct records *records)
{
    return (struct record_place){0, records->bodies};
}

/* Moves forward to the record with that index. */
struct record_place records_advance(const struct records *records, struct record_place from,
                                    size_t index);
/* The first record that the probe does not lie after. */
struct record_place records_search(const struct records *records, const struct probe *probe);
/* Reads the deadline and moves on to the next record. */
int64_t records_take_deadline(const struct records *records, struct record_place *place);

/* From records_edit.c. */
bool records_put(struct key_ref *ref, struct member *member);
void records_remove(struct key_ref *ref, const struct member *member);
void records_remove_ranked(struct key_ref *ref, size_t first, size_t count);
