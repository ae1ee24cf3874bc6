#include "node/types/descriptor/descriptor.h"
#include "node/types/stream/commands/commands.h"
#include "node/types/stream/rdb/form.h"
#include "node/types/stream/storage/edit.h"
#include "node/types/stream/translate.h"

static const char *stream_encoding(const struct entry *entry)
{
    (void)entry;
    return "stream";
}

static size_t stream_indirect_bytes(const struct entry *entry, size_t samples)
{
    const struct stream *stream = stream_of(entry);
    return heap_rounded_size(sizeof *stream) +
           stream_entries_memory_bytes(&stream->entries, samples) +
           stream_groups_memory_bytes(stream, samples) +
           stream_producers_memory_bytes(stream, samples);
}

static void stream_duplicate(struct heap *heap, struct entry *entry)
{
    const struct stream *original = stream_of(entry);
    struct stream *copy = heap_allocate(heap, sizeof *copy);
    *copy = *original;
    copy->entries = stream_entries_copy(&original->entries, heap);
    copy->groups = stream_groups_copy(original, heap);
    copy->producers = stream_producers_copy(original->producers, heap);
    entry_set_pointer(entry, copy);
}

static bool stream_release(struct heap *heap, struct entry *entry, size_t *steps)
{
    struct stream *stream = entry_pointer(entry);
    if (!stream_entries_release(&stream->entries, heap, steps) ||
        !stream_groups_release(stream, heap, steps) ||
        !stream_producers_release(stream, heap, steps))
        return false;
    heap_free(heap, stream, sizeof *stream);
    return true;
}

static bool stream_compact(struct heap *heap, struct entry *entry, struct value_cursor *cursor,
                           size_t *steps)
{
    struct stream *stream = heap_relocate(heap, entry_pointer(entry), sizeof *stream);
    entry_set_pointer(entry, stream);
    return stream_entries_compact(&stream->entries, heap, &cursor->position[0], steps) &&
           stream_groups_compact(stream, heap, &cursor->position[1], steps) &&
           stream_producers_compact(stream, heap, &cursor->position[4], steps);
}

/* Producers' records are timed members that nobody sees, and the stream outlives them. */
static size_t count_as_one(const struct entry *entry, int64_t now_ms)
{
    (void)entry, (void)now_ms;
    return 1;
}

static size_t expire_records(struct key_ref *ref)
{
    stream_forget_due(ref);
    return 0;
}

/* As in Redis, so that a consumer can read a stream that it watches. */
static bool alters_entries(const struct change *change)
{
    return change->kind == CHANGE_EDIT &&
           (change->detail == STREAM_ADD || change->detail == STREAM_TRIM ||
            change->detail == STREAM_DELETE);
}

/* Whether a reader that found nothing might now get entries, or an error. Otherwise each delivery
 * and acknowledgement would run every idle consumer's command. */
static bool concerns_readers(const struct change *change)
{
    return change->detail == STREAM_ADD || change->detail == STREAM_GROUP ||
           change->detail == STREAM_DROP_GROUP || change->detail == STREAM_RELEASE;
}

const struct command_group GROUP_STREAM = {"stream", "stream", .type = TYPE_STREAM};

static const struct command_family *const FAMILIES[] = {
    &stream_commands,         &stream_claim_commands,       &stream_deletion_commands,
    &stream_group_commands,   &stream_idempotence_commands, &stream_info_commands,
    &stream_pending_commands, &stream_read_commands,        NULL,
};

const struct type_descriptor stream_type = {
    .ops =
        {
            .name = "stream",
            .encoding = stream_encoding,
            .apply = stream_apply,
            .walk = stream_walk,
            .follow = stream_follow,
            .indirect_bytes = stream_indirect_bytes,
            .duplicate = stream_duplicate,
            .release = stream_release,
            .compact = stream_compact,
            .count_live_members = count_as_one,
            .expire_members = expire_records,
        },
    .rdb = &stream_rdb_form,
    .families = FAMILIES,
    .translate = stream_translate,
    .breaks_watch = alters_entries,
    .wakes_blocked = concerns_readers,
    .shift_times = stream_edit_shift_times,
};
