#include "node/engine/moves/staging.h"

#include "node/scripting/commands.h"
#include "node/scripting/run/shebang.h"
#include "node/store/keyspace/apply.h"
#include "node/store/keyspace/slot_state.h"
#include "node/store/table/index.h"
#include "node/sync/replay.h"
#include "node/sync/shift.h"

struct vacancy {
    uint64_t type;
    int64_t deadline_ms;
};

void staging_init(struct staging *staging, struct store *store)
{
    *staging = (struct staging){.store = store};
    table_init(&staging->vacant, store->heap, store->seed);
}

void staging_free(struct staging *staging)
{
    frame_decoder_free(&staging->decoder);
    buffer_free(&staging->room);
    reclaim_table(staging->store->reclaimer, &staging->vacant);
}

/* Keys */

static void vacate_if_empty(struct staging *staging, struct slice key)
{
    const struct entry *entry = key_find_stored(staging->store, 0, key).entry;
    if (entry == NULL || value_ops_of(entry->type)->is_empty == NULL ||
        !value_ops_of(entry->type)->is_empty(entry))
        return;
    struct vacancy vacancy = {entry->type, entry_deadline(entry)};
    index_add(&staging->vacant, key, (struct slice){(const char *)&vacancy, sizeof vacancy});
    store_apply(staging->store, &(struct change){.kind = CHANGE_DELETE, .key = key});
}

static void restore_if_vacant(struct staging *staging, struct slice key)
{
    const struct entry *name = index_find_entry(&staging->vacant, key);
    if (name == NULL)
        return;
    struct vacancy vacancy;
    memcpy(&vacancy, entry_value(name).data, sizeof vacancy);
    index_remove(&staging->vacant, key);
    store_apply(staging->store, &(struct change){.kind = CHANGE_CREATE,
                                                 .key = key,
                                                 .number = vacancy.deadline_ms,
                                                 .detail = vacancy.type});
}

static bool is_arriving(const struct staging *staging, uint64_t database, struct slice key)
{
    return database == 0 &&
           slot_set_has(&staging->store->slots->state.arriving.slots, slot_of_key(key));
}

/* `ends_run` is false if the next change is known to be to the same key. */
static const char *take_change(struct staging *staging, struct change *change, int64_t shift_ms,
                               bool ends_run)
{
    bool has_target = change->kind == CHANGE_RENAME || change->kind == CHANGE_COPY;
    if (change->kind > CHANGE_COPY || !is_arriving(staging, change->database, change->key) ||
        (has_target && !is_arriving(staging, change->detail, change->member)))
        return "a change outside the slots of the move";
    restore_if_vacant(staging, change->key);
    if (has_target)
        restore_if_vacant(staging, change->member);
    change->event = EVENT_NONE;
    if (shift_ms != 0)
        change_shift_times(staging->store, change, shift_ms, &staging->room);
    if (!store_apply(staging->store, change))
        return "a change that does not fit the data";
    if (has_target)
        vacate_if_empty(staging, change->member);
    if (ends_run && change->kind != CHANGE_SET)
        vacate_if_empty(staging, change->key);
    return NULL;
}

const char *staging_take_changes(struct staging *staging, struct binary_reader *reader)
{
    int64_t shift_ms = (int64_t)binary_take(reader);
    struct frame frame;
    size_t size;
    if (frame_decode(&staging->decoder, reader->rest, &frame, &size) != FRAME_OK ||
        frame.type != FRAME_CHUNK)
        return "a malformed frame";
    const char *problem = batch_check(&frame.changes.batch, 1);
    struct batch_reader batch = {.rest = frame.changes.batch};
    struct change changes[PREFETCH_WINDOW];
    for (size_t count;
         problem == NULL && (count = replay_read_window(staging->store, &batch, changes)) > 0;) {
        for (size_t i = 0; i < count && problem == NULL; i++)
            problem =
                take_change(staging, &changes[i], shift_ms,
                            i + 1 == count || changes[i + 1].key.data != changes[i].key.data ||
                                changes[i + 1].key.len != changes[i].key.len);
    }
    return problem;
}

/* Libraries */

static bool note_if_new(const struct libraries *libraries, struct slice source,
                        struct buffer *sources, struct buffer *error)
{
    struct buffer name = {0};
    struct buffer unused = {0};
    bool fits = shebang_library_name(source, &name, &unused);
    struct slice present = libraries_source(libraries, buffer_slice(&name));
    if (!fits) {
        buffer_printf(error, "was sent a function library without a name");
    } else if (present.data == NULL) {
        *BUFFER_PUSH(sources, struct slice) = source;
    } else if (!slice_equal(present, source)) {
        buffer_printf(error,
                      "has other code in function library '%.*s': load the same on both shards",
                      SLICE_FORMAT(buffer_slice(&name)));
        fits = false;
    }
    buffer_free(&name);
    buffer_free(&unused);
    return fits;
}

static bool install(struct libraries *libraries, const struct buffer *sources, struct buffer *error)
{
    struct buffer cause = {0};
    bool fits = libraries_install(libraries, BUFFER_ITEMS(sources, struct slice),
                                  BUFFER_COUNT(sources, struct slice), INSTALL_APPEND, &cause);
    if (!fits)
        buffer_printf(error, "cannot take the function libraries: %s", cause.data);
    buffer_free(&cause);
    return fits;
}

bool staging_take_libraries(struct engine *engine, struct binary_reader *reader,
                            struct buffer *error)
{
    struct libraries *libraries = &engine->scripting->libraries;
    struct buffer sources = {0};
    bool installs = binary_take(reader) != 0;
    bool fits = true;
    while (fits && reader->rest.len > 0)
        fits = note_if_new(libraries, binary_take_text(reader), &sources, error);
    fits = fits && (!installs || sources.len == 0 || install(libraries, &sources, error));
    buffer_free(&sources);
    return fits;
}
