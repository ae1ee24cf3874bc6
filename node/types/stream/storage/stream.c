#include "node/types/stream/storage/stream.h"

#include "node/store/heap/scratch.h"
#include "node/types/containers/indirect.h"
#include "node/types/stream/storage/edit.h"

static const struct stream EMPTY_STREAM = {.groups = {.item_size = sizeof(struct stream_group *)}};

const struct stream *stream_of(const struct entry *entry)
{
    return entry != NULL && entry->indirect ? entry_pointer(entry) : &EMPTY_STREAM;
}

static struct stream *store_stream(struct heap *heap, const struct stream *stream)
{
    return memcpy(heap_allocate(heap, sizeof *stream), stream, sizeof *stream);
}

struct stream *stream_claim(struct key_ref *ref)
{
    key_before_edit(ref);
    if (!ref->entry->indirect)
        indirect_install(ref, store_stream(ref->store->heap, &EMPTY_STREAM));
    return entry_pointer(ref->entry);
}

void stream_reclaim(struct store *store, struct stream parts)
{
    indirect_reclaim(store, TYPE_STREAM, store_stream(store->heap, &parts));
}

void stream_append(struct key_ref *ref, const struct stream_edit *edit, size_t field_count,
                   size_t names_size)
{
    struct stream *stream = stream_claim(ref);
    struct stream_entry entry = {
        edit->id, field_count, {edit->text.data, names_size}, edit->text.data + names_size};
    stream_entries_append(&stream->entries, ref->store->heap, &entry, edit->text.len - names_size);
    stream->counters.last_id = edit->id;
    stream->counters.entries_added++;
    stream->is_filling = edit->kind == STREAM_FILL;
    stream_edit_emit(ref, edit);
}

static inline size_t encoded_size_bound(const struct slice *texts, size_t field_count)
{
    size_t size = 0;
    for (size_t i = 0; i < 2 * field_count; i++)
        size += texts[i].len + ELEMENT_OVERHEAD_MAX;
    return size;
}

bool stream_fields_fit(const struct slice *texts, size_t field_count)
{
    return encoded_size_bound(texts, field_count) <= STREAM_ENTRY_BYTES_MAX;
}

static inline char *write_every_other(char *at, const struct slice *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct element element = element_of(texts[2 * i]);
        at = element_write(at, &element);
    }
    return at;
}

void stream_add(struct key_ref *ref, struct stream_id id, const struct slice *texts,
                size_t field_count, enum event event)
{
    struct scratch scratch;
    char *names = scratch_open(&scratch, encoded_size_bound(texts, field_count));
    char *values = write_every_other(names, texts, field_count);
    char *end = write_every_other(values, texts + 1, field_count);
    struct stream_edit edit = {STREAM_ADD, event, id, .text = {names, (size_t)(end - names)}};
    stream_append(ref, &edit, field_count, (size_t)(values - names));
    scratch_close(&scratch);
}

bool stream_delete(struct key_ref *ref, struct stream_id id)
{
    struct stream *stream = stream_claim(ref);
    if (!stream_entries_remove(&stream->entries, ref->store->heap, id))
        return false;
    if (stream_id_before(stream->counters.max_deleted_id, id))
        stream->counters.max_deleted_id = id;
    stream_edit_emit(ref, &(struct stream_edit){STREAM_DELETE, .id = id});
    return true;
}

void stream_trim(struct key_ref *ref, size_t count, enum event event)
{
    if (count == 0)
        return;
    struct stream_entries cut;
    struct stream_id last_gone =
        stream_entries_trim(&stream_claim(ref)->entries, ref->store->heap, count, &cut);
    if (cut.blocks.count > 0)
        stream_reclaim(ref->store, (struct stream){.entries = cut});
    stream_edit_emit(ref, &(struct stream_edit){STREAM_TRIM, event, .id = last_gone});
}

void stream_set_counters(struct key_ref *ref, struct stream_counters counters)
{
    stream_claim(ref)->counters = counters;
    struct stream_edit edit = stream_edit_counters(counters);
    stream_edit_emit(ref, &edit);
}
