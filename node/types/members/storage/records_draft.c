#include "node/types/members/storage/records_draft.h"

#include <sys/param.h>

static inline struct slice name_at(const struct records_draft *draft, size_t index, char *room)
{
    const char *body = draft->bodies + draft->offsets[index];
    return cell_text(cell_read(draft->heads[index * draft->width], &body), room);
}

bool records_draft_has_name(const struct records_draft *draft, uint8_t tag, struct slice name)
{
    const uint8_t *end = draft->tags + draft->count;
    for (const uint8_t *at = draft->tags; (at = memchr(at, tag, (size_t)(end - at))) != NULL;
         at++) {
        char room[NUMBER_TEXT_MAX];
        if (slice_equal(name_at(draft, (size_t)(at - draft->tags), room), name))
            return true;
    }
    return false;
}

bool records_draft_ends_before(const struct records_draft *draft, struct slice name)
{
    char room[NUMBER_TEXT_MAX];
    return draft->count == 0 || slice_compare(name_at(draft, draft->count - 1, room), name) < 0;
}

void records_draft_store(const struct records_draft *draft, struct key_ref *ref,
                         int64_t earliest_ms)
{
    bool is_timed = earliest_ms != NO_DEADLINE;
    size_t tags_at = (is_timed ? sizeof(int64_t) : 0) + RECORDS_HEADER_BYTES;
    char *tags =
        key_resize_value(ref, tags_at + draft->count + draft->cell_count + draft->bodies_len) +
        tags_at;
    if (is_timed)
        key_set_members_bound(ref, earliest_ms);
    records_write_header(ref->entry, draft->count, draft->have_long);
    memcpy(tags, draft->tags, draft->count);
    memcpy(tags + draft->count, draft->heads, draft->cell_count);
    memcpy(tags + draft->count + draft->cell_count, draft->bodies, draft->bodies_len);
}

static int64_t earliest_deadline(struct member_list list)
{
    int64_t earliest_ms = NO_DEADLINE;
    for (size_t i = 0; i < list.count; i++) {
        struct member member;
        member_list_read(list, i, &member);
        earliest_ms = MIN(earliest_ms, member.deadline_ms);
    }
    return earliest_ms;
}

bool records_fill(struct key_ref *ref, struct member_list list)
{
    enum value_type type = ref->entry->type;
    if (list.count > records_count_max(type))
        return false;
    int64_t earliest_ms = type == TYPE_HASH ? earliest_deadline(list) : NO_DEADLINE;
    bool is_timed = earliest_ms != NO_DEADLINE;
    struct records_draft draft;
    records_draft_start(&draft, type, is_timed);
    for (size_t i = 0; i < list.count; i++) {
        struct member member;
        member_list_read(list, i, &member);
        if (!records_draft_add_name(&draft, member.name, cell_of_text(member.name), member.score) ||
            (type != TYPE_SET &&
             !records_draft_add_cell(&draft, record_detail_cell(type, &member))) ||
            (is_timed && !records_draft_add_cell(&draft, record_deadline_cell(member.deadline_ms))))
            return false;
    }
    records_draft_store(&draft, ref, earliest_ms);
    return true;
}
