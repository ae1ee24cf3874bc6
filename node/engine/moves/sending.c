#include "node/engine/moves/sending.h"

#include <sys/param.h>

enum {
    CHUNK_BYTES = 32 << 10
};

void sending_give_up(struct export *export, const char *format, ...)
{
    if (export->error.len > 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&export->error, format, arguments);
    va_end(arguments);
}

static int64_t cluster_now_us(const struct export *export)
{
    return sync_now_us(&export->engine->sync);
}

/* Answers */

static struct clock_gap take_gap(const struct export *export, struct binary_reader *reader)
{
    int64_t target_us = (int64_t)binary_take(reader);
    reader->has_failed |= target_us < 0 || target_us > INT64_MAX / 4;
    return clock_gap_measured(export->asked_at_us, reader->has_failed ? 0 : target_us,
                              cluster_now_us(export));
}

static void take_time(struct export *export, struct binary_reader *reader)
{
    export->gap = clock_gap_better(export->gap, take_gap(export, reader));
    uint64_t same_dates_ms = (uint64_t) export->engine->store->date_offset_ms - binary_take(reader);
    export->shift_ms = clock_gap_shift_ms(export->gap, (int64_t)same_dates_ms);
    export->time_answer_count++;
    export->asked_at_us = 0;
}

static void take_ready(struct export *export, struct binary_reader *reader)
{
    if (clock_gap_has_changed(export->gap, take_gap(export, reader),
                              export->engine->state.now_us - export->began_at_us))
        sending_give_up(export, "the clock of one of the two primaries was stepped meanwhile");
    export->target_revision = (int64_t)binary_take(reader);
    export->tally = key_tally_take(reader);
    export->tally.deadline_sum_ms -= (__int128)export->shift_ms * export->tally.deadline_count;
}

static bool receive(struct move_link *link, struct slice message)
{
    struct export *export = CONTAINER_OF(link, struct export, link);
    struct binary_reader reader = {.rest = message};
    uint64_t kind = binary_take(&reader);
    if (kind == MOVE_ACCEPT && export->phase == EXPORT_ASKING) {
        export->phase = EXPORT_TIMING;
    } else if (kind == MOVE_TIME && export->phase == EXPORT_TIMING) {
        take_time(export, &reader);
    } else if (kind == MOVE_CONFIRM) {
        export->confirmed_bytes = binary_take(&reader);
        reader.has_failed |= export->confirmed_bytes > link->sent_bytes;
    } else if (kind == MOVE_SAVING && export->phase == EXPORT_SETTLING) {
        export->is_target_saving = true;
    } else if (kind == MOVE_SETTLED && export->phase == EXPORT_SETTLING) {
        log_notice(export->engine->log, "Shard '%s' has a copy of the slots", export->target->name);
        export->is_target_saving = false;
        export->settled_at_us = export->engine->state.now_us;
    } else if (kind == MOVE_READY && export->phase == EXPORT_FINISHING) {
        take_ready(export, &reader);
    } else if (kind == MOVE_REFUSE) {
        struct slice reason = binary_take_text(&reader);
        sending_give_up(export, "shard '%s' %.*s", export->target->name, SLICE_FORMAT(reason));
    } else {
        reader.has_failed = true;
    }
    if (reader.has_failed)
        sending_give_up(export, "shard '%s' sent a malformed message", export->target->name);
    return !reader.has_failed;
}

/* Opening */

void sending_dial(struct export *export)
{
    struct slice host;
    int port;
    struct address address;
    member_name_split(slice_of(record_primary(&export->target->record)->name), &host, &port);
    address_set(&address, host, port);
    export->link.receive = receive;
    move_link_dial(&export->link, &export->engine->sync.replication, &address);
}

static void put_library(void *message, struct entry *library)
{
    binary_put_text(message, entry_value(library));
}

static void send_libraries(struct export *export, bool installs)
{
    const struct store *store = export->engine->store;
    struct buffer *message = move_link_begin(&export->link, MOVE_LIBRARIES);
    binary_put(message, installs);
    table_each(&store->functions, put_library, message);
    move_link_send(&export->link);
    export->functions_version = store->functions_version;
}

void sending_begin(struct export *export)
{
    struct buffer *message = move_link_begin(&export->link, MOVE_BEGIN);
    binary_put(message, export->target->record.cluster_id);
    binary_put_text(message, slice_of(export->engine->config->shard));
    binary_put_text(message, slice_of(export->target->name));
    binary_put_slots(message, &export->slots);
    move_link_send(&export->link);
    /* So that a conflict shows before anything is copied. */
    send_libraries(export, false);
}

void sending_ask_time(struct export *export)
{
    export->asked_at_us = cluster_now_us(export);
    move_link_begin(&export->link, MOVE_ASK_TIME);
    move_link_send(&export->link);
}

/* Changes */

void sending_flush(struct export *export)
{
    if (batch_is_empty(&export->batch))
        return;
    struct buffer *message = move_link_begin(&export->link, MOVE_CHANGES);
    binary_put(message, (uint64_t) export->shift_ms);
    frame_encode(&(struct frame){FRAME_CHUNK, .changes.batch = batch_view(&export->batch)},
                 message);
    export->largest_bytes = MAX(export->largest_bytes, message->len);
    move_link_send(&export->link);
    batch_clear(&export->batch);
}

static bool is_moving(const struct export *export, uint64_t database, struct slice key)
{
    return database == 0 && slot_set_has(&export->slots, slot_of_key(key));
}

static void pass_on(void *context, const struct change *change)
{
    struct export *export = context;
    if (change->kind == CHANGE_FLUSH || change->kind == CHANGE_SWAP)
        sending_give_up(export, "this shard's data was flushed");
    if (change->kind > CHANGE_COPY || export->error.len > 0)
        return;
    bool is_wanted = is_moving(export, change->database, change->key);
    if (change->kind >= CHANGE_RENAME &&
        is_wanted != is_moving(export, change->detail, change->member))
        sending_give_up(export, "a key was renamed or copied across the edge of the slots");
    if (is_wanted && export->phase >= EXPORT_FINISHING)
        sending_give_up(export, "a key changed after the last change was sent");
    if (!is_wanted || export->error.len > 0)
        return;
    batch_add(&export->batch, change);
    /* From the walk's end the target may save between any two messages, so none ends in a command.
     */
    if (export->phase == EXPORT_COPYING && batch_size(&export->batch) >= CHUNK_BYTES)
        sending_flush(export);
}

void sending_start_copy(struct export *export)
{
    struct store *store = export->engine->store;
    export->walk = walk_start_in_slots(store, &export->slots);
    export->observer = (struct store_observer){.on_change = pass_on, .context = export};
    store_observe(store, &export->observer);
}

static void add_to_batch(void *batch, const struct change *change)
{
    batch_add(batch, change);
}

bool sending_has_room(const struct export *export)
{
    return export->chunk_ends[export->chunk_count % EXPORT_WINDOW_CHUNKS] <=
           export->confirmed_bytes;
}

enum walk_status sending_copy_some(struct export *export)
{
    size_t bytes = MIN(export->engine->sync.replication.frame_bytes, (size_t)CHUNK_BYTES);
    enum walk_status status = walk_step(export->walk, bytes, add_to_batch, &export->batch);
    if (batch_size(&export->batch) >= bytes / 2) {
        sending_flush(export);
        export->chunk_ends[export->chunk_count++ % EXPORT_WINDOW_CHUNKS] = export->link.sent_bytes;
    }
    struct walk_counts counts = walk_counts(export->walk);
    double share = (double)counts.taken / (double)MAX(counts.visited, 1);
    uint64_t expected = (uint64_t)(share * (double)export->engine->store->databases[0].keys.count);
    export->keys_sent = counts.taken;
    export->keys_total = status == WALK_DONE ? counts.taken : MAX(expected, counts.taken);
    return status;
}

/* Closing */

void sending_settle(struct export *export)
{
    sending_flush(export);
    send_libraries(export, true);
    move_link_begin(&export->link, MOVE_SETTLE);
    move_link_send(&export->link);
}

void sending_finish(struct export *export)
{
    sending_flush(export);
    if (export->functions_version != export->engine->store->functions_version)
        send_libraries(export, true);
    export->target_revision = 0;
    export->asked_at_us = cluster_now_us(export);
    move_link_begin(&export->link, MOVE_FINISH);
    move_link_send(&export->link);
}

void sending_stop(struct export *export)
{
    if (export->walk != NULL) {
        store_unobserve(export->engine->store, &export->observer);
        walk_destroy(export->walk);
    }
    export->walk = NULL;
    batch_free(&export->batch);
    move_link_close(&export->link);
}
