#include "node/clients/keys/expired_stream.h"

#include "node/store/keyspace/date.h"
#include "node/store/keyspace/slot_state.h"
#include "node/store/keyspace/usage.h"
#include "node/types/stream/storage/stream.h"

enum {
    KEPT_CAPACITY = 64 * 1024
};

/* The key and a string's value follow it. */
struct note {
    unsigned database;
    enum value_type type;
    int64_t deadline_ms;
    size_t key_len;
    size_t value_len;
};

void expired_stream_note(void *context, unsigned database, const struct entry *entry)
{
    struct expiry_notes *expiries = context;
    if (expiries->clients->config->expired_stream.max_length == 0)
        return;
    struct slice key = entry_key(entry);
    struct slice value = entry->type == TYPE_STRING ? entry_value(entry) : SLICE("");
    struct note note = {database, entry->type, entry_deadline(entry), key.len, value.len};
    buffer_append(&expiries->notes, (struct slice){(const char *)&note, sizeof note});
    buffer_append(&expiries->notes, key);
    buffer_append(&expiries->notes, value);
}

/* Takes one note off the front. Returns why it has no entry, or NULL. */
static const char *add_entry(struct key_ref *ref, struct slice *notes)
{
    struct note note;
    memcpy(&note, notes->data, sizeof note);
    const char *key = notes->data + sizeof note;
    *notes = slice_after(*notes, sizeof note + note.key_len + note.value_len);
    if (ref->entry->type != TYPE_STREAM)
        return "its key holds a value that is not a stream";
    struct stream_id last_id = stream_of(ref->entry)->counters.last_id;
    if (stream_id_equal(last_id, STREAM_ID_MAX))
        return "the stream has used the last possible id";

    char database_room[NUMBER_TEXT_MAX];
    char deadline_room[NUMBER_TEXT_MAX];
    // clang-format off
    struct slice fields[] = {
        SLICE("key"), {key, note.key_len},
        SLICE("db"), number_format_unsigned(database_room, note.database),
        SLICE("type"), slice_of(value_ops_of(note.type)->name),
        SLICE("deadline"), number_format_integer(deadline_room, date_from_time(ref->store, note.deadline_ms)),
        SLICE("value"), {key + note.key_len, note.value_len},
    };
    // clang-format on
    size_t count = COUNT_OF(fields) / 2;
    if (note.type != TYPE_STRING || !stream_fields_fit(fields, count))
        count--;
    if (!stream_fields_fit(fields, count))
        return "a key is too long for a stream entry";
    stream_add(ref, stream_id_following(last_id, date_now(ref->store)), fields, count, EVENT_XADD);
    return NULL;
}

static void cap(struct key_ref *ref, size_t max_length)
{
    size_t length = ref->entry->type == TYPE_STREAM ? stream_of(ref->entry)->entries.count : 0;
    if (length > max_length)
        stream_trim(ref, length - max_length, EVENT_XTRIM);
}

static bool is_served(const struct store *store, struct slice key)
{
    return store_slot_state(store)->cluster_id == 0 ||
           (slot_set_has(&store_slot_state(store)->owned, slot_of_key(key)) &&
            !store_freezes(store, key));
}

static void note_problem(struct expiry_notes *expiries, const char *problem)
{
    if (problem != NULL && !expiries->is_losing)
        log_warning(expiries->clients->log, "expired-stream is missing expiries: %s", problem);
    expiries->is_losing = problem != NULL;
}

void expired_stream_write_noted(struct expiry_notes *expiries)
{
    const struct expired_stream *setting = &expiries->clients->config->expired_stream;
    if (!is_served(expiries->clients->store, buffer_slice(&setting->key))) {
        note_problem(expiries, "its key is in a slot that this shard does not serve");
        expiries->notes.len = 0;
        return;
    }
    /* This may add a note, if the stream itself has expired. */
    struct key_ref ref = key_find(expiries->clients->store, 0, buffer_slice(&setting->key));
    if (ref.entry == NULL)
        key_create(&ref, TYPE_STREAM, NO_DEADLINE);
    usage_touch(expiries->clients->store, ref.entry, true);
    for (struct slice notes = buffer_slice(&expiries->notes); notes.len > 0;)
        note_problem(expiries, add_entry(&ref, &notes));
    cap(&ref, (size_t)setting->max_length);
    expiries->notes.len = 0;
    if (expiries->notes.capacity > KEPT_CAPACITY)
        buffer_free(&expiries->notes);
}
