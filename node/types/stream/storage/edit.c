/* The change's detail is the kind, its number the id's first half, and its value the text. Its
 * member is the id's second half and the numbers, as varints, and then the group. */
#include "node/types/stream/storage/edit.h"

#include "node/store/heap/scratch.h"
#include "node/types/containers/varint.h"

static inline struct change encode(const struct stream_edit *edit, struct scratch *scratch)
{
    char *member =
        scratch_open(scratch, (1 + COUNT_OF(edit->numbers)) * VARINT_BYTES_MAX + edit->group.len);
    char *end = varint_write(member, edit->id.sequence);
    for (size_t i = 0; i < COUNT_OF(edit->numbers); i++)
        end = varint_write(end, edit->numbers[i]);
    return (struct change){.kind = CHANGE_EDIT,
                           .event = edit->event,
                           .member = {member, (size_t)(slice_copy_to(end, edit->group) - member)},
                           .value = edit->text,
                           .number = (int64_t)edit->id.ms,
                           .detail = edit->kind};
}

void stream_edit_emit(const struct key_ref *ref, const struct stream_edit *edit)
{
    /* Spares a store that is being loaded the encoding. */
    if (ref->store->observers == NULL)
        return;
    struct scratch scratch;
    key_emit(ref, encode(edit, &scratch));
    scratch_close(&scratch);
}

void stream_edit_send(struct walk_sink *sink, const struct stream_edit *edit)
{
    struct scratch scratch;
    walk_send(sink, encode(edit, &scratch));
    scratch_close(&scratch);
}

bool stream_edit_read(const struct change *change, struct stream_edit *edit)
{
    if (change->kind != CHANGE_EDIT || change->detail >= STREAM_EDIT_KINDS)
        return false;
    *edit = (struct stream_edit){(enum stream_edit_kind)change->detail, change->event,
                                 .id = {.ms = (uint64_t)change->number}, .group = change->member,
                                 .text = change->value};
    bool is_whole = varint_take(&edit->group, &edit->id.sequence);
    for (size_t i = 0; i < COUNT_OF(edit->numbers); i++)
        is_whole = is_whole && varint_take(&edit->group, &edit->numbers[i]);
    return is_whole;
}

void stream_edit_shift_times(struct change *change, int64_t shift_ms, struct buffer *room)
{
    struct stream_edit edit;
    if (!stream_edit_read(change, &edit))
        return;
    if (edit.kind == STREAM_CONSUMER || edit.kind == STREAM_PENDING)
        edit.numbers[0] += (uint64_t)shift_ms;
    if (edit.kind == STREAM_DELIVER ||
        (edit.kind == STREAM_CONSUMER && (int64_t)edit.numbers[1] != STREAM_NEVER_ACTIVE))
        edit.numbers[1] += (uint64_t)shift_ms;
    struct scratch scratch;
    room->len = 0;
    buffer_append(room, encode(&edit, &scratch).member);
    scratch_close(&scratch);
    change->member = buffer_slice(room);
}
