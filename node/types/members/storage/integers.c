/* The form of a small set of integers: a byte with FEW_MEMBERS_MAX plus their width, then all of
 * them, ascending. */
#include "node/types/containers/cell.h"
#include "node/types/members/storage/member_form.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>

struct integers {
    const char *items;
    size_t width;
    size_t count;
};

static inline struct integers integers_of(const struct entry *entry)
{
    struct slice bytes = entry_value(entry);
    if (bytes.len == 0)
        return (struct integers){bytes.data, 0, 0};
    uint8_t width = (uint8_t)(bytes.data[0] - FEW_MEMBERS_MAX);
    return (struct integers){bytes.data + 1, width, (uint32_t)(bytes.len - 1) / width};
}

/* One load of the eight bytes that end with the item. The entry's header and the width come before
 * the first item, and make up the seven that this may need. */
static inline int64_t item_at(struct integers integers, size_t index)
{
    uint64_t bits;
    memcpy(&bits, integers.items + (index + 1) * integers.width - sizeof bits, sizeof bits);
    return (int64_t)le64toh(bits) >> (64 - 8 * integers.width);
}

static size_t count_integers(const struct entry *entry)
{
    return integers_of(entry).count;
}

static void find_integer(const struct entry *entry, struct member *member)
{
    struct integers integers = integers_of(entry);
    int64_t wanted;
    member->index = 0;
    if (integers.count == 0 || !number_parse_integer(member->name, &wanted))
        return;
    size_t index = 0;
    for (size_t left = integers.count; left > 1; left -= left / 2)
        index += item_at(integers, index + left / 2) <= wanted ? left / 2 : 0;
    member->is_stored = item_at(integers, index) == wanted;
    member->index = index + (item_at(integers, index) < wanted);
}

static inline void read_member(struct integers integers, size_t index, struct member *member)
{
    member_blank(member, true);
    member->index = index;
    member->name = number_format_integer(member->name_room, item_at(integers, index));
}

static void integer_at(const struct entry *entry, size_t rank, struct member *member)
{
    read_member(integers_of(entry), rank, member);
}

static void each_integer(const struct entry *entry, int64_t hiding_ms, member_fn *visit,
                         void *context)
{
    (void)hiding_ms;
    struct integers integers = integers_of(entry);
    for (size_t index = 0; index < integers.count; index++) {
        struct member member;
        read_member(integers, index, &member);
        visit(context, &member);
    }
}

static void widen(struct key_ref *ref, struct integers old, size_t width)
{
    char *bytes = key_resize_value(ref, 1 + old.count * width);
    old.items = bytes + 1;
    for (size_t index = old.count; index-- > 0;)
        integer_store(bytes + 1 + index * width, width, item_at(old, index));
    bytes[0] = (char)(FEW_MEMBERS_MAX + width);
}

static bool put_integer(struct key_ref *ref, struct member *member)
{
    if (member->is_stored)
        return true;
    struct integers integers = integers_of(ref->entry);
    int64_t integer;
    if (integers.count == SET_INTEGERS_MAX || !number_parse_integer(member->name, &integer))
        return false;
    size_t width = integers.width;
    if (integer_width(integer) > width) {
        width = integer_width(integer);
        widen(ref, integers, width);
    }
    integer_store(key_splice_value(ref, 1 + member->index * width, 0, width), width, integer);
    return true;
}

static void remove_integer(struct key_ref *ref, const struct member *member)
{
    size_t width = integers_of(ref->entry).width;
    key_splice_value(ref, 1 + member->index * width, width, 0);
}

bool set_read_integers(const struct entry *entry, struct integer_set *set)
{
    set->count = 0;
    if (entry == NULL || form_of(entry) != &integers_form)
        return entry == NULL;
    struct integers integers = integers_of(entry);
    for (size_t index = 0; index < integers.count; index++)
        set->items[index] = item_at(integers, index);
    set->count = integers.count;
    return true;
}

static void pack(struct key_ref *ref, const struct integer_set *set)
{
    size_t width = MAX(integer_width(set->items[0]), integer_width(set->items[set->count - 1]));
    char *bytes = key_resize_value(ref, 1 + set->count * width);
    bytes[0] = (char)(FEW_MEMBERS_MAX + width);
    for (size_t index = 0; index < set->count; index++)
        integer_store(bytes + 1 + index * width, width, set->items[index]);
}

void set_fill_integers(struct key_ref *ref, const struct integer_set *set, enum event event)
{
    pack(ref, set);
    members_emit_all(ref, event);
}

static int compare_integers(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

static bool rises(const struct integer_set *set)
{
    for (size_t index = 1; index < set->count; index++) {
        if (set->items[index - 1] >= set->items[index])
            return false;
    }
    return true;
}

bool integers_fill(struct key_ref *ref, struct member_list list)
{
    if (list.count == 0 || list.count > SET_INTEGERS_MAX)
        return false;
    struct integer_set set;
    for (set.count = 0; set.count < list.count; set.count++) {
        struct member member;
        member_list_read(list, set.count, &member);
        if (!number_parse_integer(member.name, &set.items[set.count]))
            return false;
    }
    if (!rises(&set))
        qsort(set.items, set.count, sizeof *set.items, compare_integers);
    if (!rises(&set))
        return false;
    pack(ref, &set);
    return true;
}

const struct member_form integers_form = {
    .count = count_integers,
    .find = find_integer,
    .each = each_integer,
    .at = integer_at,
    .put = put_integer,
    .remove = remove_integer,
};
