#include "node/types/members/storage/member_form.h"

#include <assert.h>
#include <math.h>

size_t members_count(const struct entry *entry, int64_t hiding_ms)
{
    const struct member_form *form = form_of(entry);
    size_t count = form->count(entry);
    return hiding_ms > entry_members_deadline(entry) ? count - form->count_due(entry, hiding_ms)
                                                     : count;
}

bool members_are_none(const struct entry *entry)
{
    if (!entry->indirect && entry_value(entry).len > SMALL_EMPTY_BYTES_MAX)
        return false;
    return members_count_stored(entry) == 0;
}

static inline void find_place(const struct entry *entry, struct member *member)
{
    member->form = form_of(entry);
    member->form->find(entry, member);
}

bool members_find(const struct entry *entry, struct slice name, struct member *member)
{
    member->name = name;
    member_blank(member, false);
    find_place(entry, member);
    return member->is_stored;
}

bool members_get(const struct key_ref *ref, struct slice name, struct member *member)
{
    return ref->entry != NULL && members_find(ref->entry, name, member) &&
           member->deadline_ms >= key_hiding_time(ref->store);
}

void members_each(const struct entry *entry, int64_t hiding_ms, member_fn *visit, void *context)
{
    form_of(entry)->each(entry, hiding_ms, visit, context);
}

void members_visit_name(void *name_visitor, const struct member *member)
{
    const struct name_visitor *visitor = name_visitor;
    visitor->visit(visitor->context, member->name);
}

size_t members_count_stored(const struct entry *entry)
{
    return form_of(entry)->count(entry);
}

static void add_record(void *ref, const struct member *integer)
{
    struct member member;
    members_find(((struct key_ref *)ref)->entry, integer->name, &member);
    bool fits = records_form.put(ref, &member);
    assert(fits);
}

static void turn_integers_into_records(struct key_ref *ref)
{
    struct entry *integers = entry_clone(ref->store->heap, ref->entry, SLICE(""));
    key_resize_value(ref, 0);
    members_each(integers, HIDE_NOTHING, add_record, ref);
    entry_free(ref->store->heap, integers);
}

static __attribute__((noinline)) void move_to_next_form(struct key_ref *ref, struct member *member)
{
    if (members_are_integers(ref->entry) && integers_form.count(ref->entry) < FEW_MEMBERS_MAX)
        turn_integers_into_records(ref);
    else
        member_table_adopt(ref, members_count(ref->entry, HIDE_NOTHING) + 1);
    struct member place;
    members_find(ref->entry, member->name, &place);
    member->form = place.form;
    member->index = place.index;
    member->offset = place.offset;
    member->hash = place.hash;
    member->node = place.node;
}

static inline bool lies_inside(const struct entry *entry, struct slice text)
{
    struct slice bytes = entry_value(entry);
    return (uintptr_t)text.data - (uintptr_t)bytes.data < bytes.len;
}

/* A change to a small form moves its bytes, so a text that it has lent must be copied first. */
static inline void copy_out(const struct entry *entry, struct slice *text, char *room)
{
    if (text->len == 0) {
        *text = SLICE("");
    } else if (lies_inside(entry, *text)) {
        slice_copy_to(room, *text);
        text->data = room;
    }
}

void members_put_announcing(struct key_ref *ref, struct member *member, enum event event)
{
    key_before_edit(ref);
    char room[SMALL_TEXT_MAX];
    copy_out(ref->entry, &member->value, room);
    /* The forms must agree, and records cannot tell -0 from 0. */
    member->score += 0.0;
    int64_t integer;
    if (member->form == &records_form && ref->entry->type == TYPE_SET &&
        entry_value(ref->entry).len == 0 && number_parse_integer(member->name, &integer)) {
        integers_form.put(ref, member);
    } else {
        while (!member->form->put(ref, member))
            move_to_next_form(ref, member);
    }
    key_emit(ref, member_put_change(ref->entry->type, member, event));
    member->value = SLICE("");
}

void members_remove_announcing(struct key_ref *ref, struct member *member, enum event event)
{
    key_before_edit(ref);
    char room[SMALL_TEXT_MAX];
    struct slice name = member->name;
    copy_out(ref->entry, &name, room);
    form_of(ref->entry)->remove(ref, member);
    key_emit(ref, (struct change){.kind = CHANGE_REMOVE, .event = event, .member = name});
    if (ref->entry->indirect)
        entry_free(ref->store->heap, member->node);
}

void members_put(struct key_ref *ref, struct member *member)
{
    members_put_announcing(ref, member, EVENT_NONE);
}

void members_remove(struct key_ref *ref, struct member *member)
{
    members_remove_announcing(ref, member, EVENT_NONE);
}

struct emitting {
    const struct key_ref *ref;
    size_t left;
    enum event event;
};

static void emit_member(void *context, const struct member *member)
{
    struct emitting *emitting = context;
    enum event event = --emitting->left == 0 ? emitting->event : EVENT_NONE;
    key_emit(emitting->ref, member_put_change(emitting->ref->entry->type, member, event));
}

void members_emit_all(const struct key_ref *ref, enum event event)
{
    size_t count = members_count(ref->entry, HIDE_NOTHING);
    if (store_wants_contents(ref->store)) {
        members_each(ref->entry, HIDE_NOTHING, emit_member, &(struct emitting){ref, count, event});
        return;
    }
    ref->store->change_count += count;
    if (event != EVENT_NONE)
        key_announce(ref, event);
}

static bool put_each(struct key_ref *ref, struct member_list list, enum event event)
{
    for (size_t i = 0; i < list.count; i++) {
        struct member member;
        member_list_read(list, i, &member);
        find_place(ref->entry, &member);
        if (member.is_stored)
            return false;
        members_put_announcing(ref, &member, i + 1 == list.count ? event : EVENT_NONE);
    }
    return true;
}

bool members_fill(struct key_ref *ref, struct member_list list, enum event event)
{
    if ((ref->entry->type == TYPE_SET && integers_fill(ref, list)) || records_fill(ref, list)) {
        members_emit_all(ref, event);
        return true;
    }
    if (list.count > records_count_max(ref->entry->type))
        return member_table_fill(ref, list, event);
    return put_each(ref, list, event);
}

bool members_apply(struct key_ref *ref, const struct change *change)
{
    if (change->kind != CHANGE_PUT && change->kind != CHANGE_REMOVE)
        return false;
    struct member member;
    members_find(ref->entry, change->member, &member);
    if (change->kind == CHANGE_REMOVE) {
        if (!member.is_stored)
            return ref->store->loading;
        members_remove_announcing(ref, &member, change->event);
        return true;
    }
    if (ref->entry->type == TYPE_HASH) {
        member.value = change->value;
        member.deadline_ms = change->number;
    } else if (ref->entry->type == TYPE_ZSET) {
        memcpy(&member.score, &change->number, sizeof member.score);
    }
    if (isnan(member.score) ||
        (member.deadline_ms != NO_DEADLINE && (uint64_t)member.deadline_ms > UINT48_MAX))
        return false;
    members_put_announcing(ref, &member, change->event);
    return true;
}

struct sending {
    enum value_type type;
    struct walk_sink *sink;
};

static void send_member(void *context, const struct member *member)
{
    const struct sending *sending = context;
    walk_send(sending->sink, member_put_change(sending->type, member, EVENT_NONE));
}

bool members_walk(const struct entry *entry, struct value_cursor *cursor, struct walk_sink *sink)
{
    struct sending sending = {entry->type, sink};
    uint64_t *position = &cursor->position[0];
    do {
        *position = members_scan_little(entry, *position, HIDE_NOTHING, send_member, &sending);
    } while (*position != 0 && sink->bytes_left > 0);
    return *position == 0;
}
