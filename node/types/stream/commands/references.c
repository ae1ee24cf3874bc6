#include "node/types/stream/commands/references.h"

bool references_parse(struct slice word, enum reference_rule *rule)
{
    if (*rule != REFERENCES_UNSAID)
        return false;
    *rule = slice_is(word, "keepref")  ? REFERENCES_STAY
            : slice_is(word, "delref") ? REFERENCES_GO
            : slice_is(word, "acked")  ? REFERENCES_PROTECT
                                       : REFERENCES_UNSAID;
    return *rule != REFERENCES_UNSAID;
}

struct stream_id references_delivered_to_all(const struct stream *stream)
{
    struct stream_id lowest = STREAM_ID_MAX;
    for (size_t rank = 0; rank < stream->groups.count; rank++) {
        struct stream_id last = stream_group_at(stream, rank)->position.last_id;
        lowest = stream_id_before(last, lowest) ? last : lowest;
    }
    return lowest;
}

bool references_exist(const struct stream *stream, struct stream_id id)
{
    for (size_t rank = 0; rank < stream->groups.count; rank++) {
        const struct stream_group *group = stream_group_at(stream, rank);
        if (stream_id_before(group->position.last_id, id) || stream_find_pending(group, id) != NULL)
            return true;
    }
    return false;
}

void references_drop(struct key_ref *ref, struct stream_id id)
{
    const struct stream *stream = stream_of(ref->entry);
    for (size_t rank = 0; rank < stream->groups.count; rank++)
        stream_acknowledge(ref, stream_group_at(stream, rank), id);
}

void references_drop_up_to(struct key_ref *ref, struct stream_id last)
{
    const struct stream *stream = stream_of(ref->entry);
    for (size_t rank = 0; rank < stream->groups.count; rank++) {
        struct stream_group *group = stream_group_at(stream, rank);
        struct ordered_place place = stream_seek_pending(group, NULL, stream->entries.first_id);
        for (const struct stream_pending *each;
             (each = stream_next_pending(group, NULL, &place)) != NULL &&
             !stream_id_before(last, each->id);) {
            struct stream_entry entry;
            if (!stream_find(&stream->entries, each->id, &entry))
                continue;
            stream_acknowledge(ref, group, entry.id);
            place = stream_seek_pending(group, NULL, entry.id);
        }
    }
}
