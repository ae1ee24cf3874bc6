#include "node/persist/redis/snapshot.h"

#include "node/scripting/run/shebang.h"
#include "node/store/keyspace/date.h"
#include "node/store/keyspace/slot_state.h"
#include "proto/number.h"
#include "proto/words.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    SHOWN_KEY_BYTES = 64,
    HELD_STRING_BYTES_MAX = 1024,
};

#define KEY_TWICE "a name that is there twice"

static const char *check_database(struct redis_snapshot *snapshot, uint64_t database)
{
    if (database < snapshot->store->database_count)
        return NULL;
    snapshot->text.len = 0;
    buffer_printf(&snapshot->text, "database %" PRIu64 ", and this node has %u: raise `databases`",
                  database, snapshot->store->database_count);
    return snapshot->text.data;
}

static const char *put_held_strings(struct redis_snapshot *snapshot)
{
    struct key_hint hints[PREFETCH_WINDOW];
    size_t count = snapshot->held_count;
    const char *text = snapshot->held_texts.data;
    for (size_t i = 0; i < count; i++) {
        const struct held_string *held = &snapshot->held[i];
        hints[i] = (struct key_hint){.database = held->database, .key = {text, held->name_len}};
        text += held->name_len + held->value_len;
    }
    snapshot->held_count = snapshot->held_texts.len = 0;
    if (count > 0)
        store_prefetch(snapshot->store, hints, count);
    for (size_t i = 0; i < count; i++) {
        struct key_ref ref = key_find_stored(snapshot->store, hints[i].database, hints[i].key);
        if (ref.entry != NULL) {
            snapshot->repeated_key = ref.key;
            return KEY_TWICE;
        }
        key_set_string(&ref,
                       (struct slice){ref.key.data + ref.key.len, snapshot->held[i].value_len},
                       snapshot->held[i].deadline_ms, EVENT_NONE);
    }
    return NULL;
}

static bool claim_key(struct redis_snapshot *snapshot)
{
    struct key_ref *ref = &snapshot->builder.ref;
    *ref = key_find_stored(snapshot->store, ref->database, ref->key);
    return ref->entry == NULL;
}

static bool is_left_out(const struct redis_snapshot *snapshot)
{
    struct slice key = snapshot->builder.ref.key;
    return snapshot->is_trial || (snapshot->only_slots != NULL &&
                                  (!slot_set_has(snapshot->only_slots, slot_of_key(key)) ||
                                   store_hides(snapshot->store, key)));
}

/* Short strings go in by the window, so that the cache misses of their lookups overlap. */
static const char *take_string(struct redis_snapshot *snapshot, struct slice value)
{
    const struct key_ref *ref = &snapshot->builder.ref;
    if (is_left_out(snapshot))
        return NULL;
    if (ref->key.len + value.len > HELD_STRING_BYTES_MAX)
        return claim_key(snapshot) ? rdb_build_plain(&snapshot->builder, value) : KEY_TWICE;
    snapshot->held[snapshot->held_count++] =
        (struct held_string){ref->database, ref->key.len, value.len, snapshot->builder.deadline_ms};
    buffer_append(&snapshot->held_texts, ref->key);
    buffer_append(&snapshot->held_texts, value);
    return snapshot->held_count == PREFETCH_WINDOW ? put_held_strings(snapshot) : NULL;
}

static const char *note_key(void *context, const struct rdb_key *key)
{
    struct redis_snapshot *snapshot = context;
    struct rdb_builder *builder = &snapshot->builder;
    builder->ref.database = (unsigned)key->database;
    builder->ref.key = key->name;
    builder->deadline_ms = date_to_deadline(snapshot->store, key->deadline_ms);
    const char *problem = rdb_builder_expect(builder, key->code, key->version);
    if (problem == NULL)
        problem = check_database(snapshot, key->database);
    return problem != NULL || builder->type == TYPE_PLAIN || claim_key(snapshot) ? problem
                                                                                 : KEY_TWICE;
}

static bool read_value(void *context, struct rdb_input *input)
{
    struct redis_snapshot *snapshot = context;
    if (snapshot->builder.type != TYPE_PLAIN) {
        bool is_whole = rdb_builder_step(&snapshot->builder, input);
        if (is_whole && is_left_out(snapshot) && !claim_key(snapshot))
            key_delete(&snapshot->builder.ref, EVENT_NONE);
        return is_whole;
    }
    struct slice value = rdb_take_string(input, &snapshot->builder.value_room);
    if (rdb_is_ok(input))
        rdb_refuse(input, take_string(snapshot, value));
    return rdb_is_ok(input);
}

static const char *add_library(void *context, struct slice source)
{
    struct redis_snapshot *snapshot = context;
    struct buffer name = {0};
    snapshot->text.len = 0;
    buffer_printf(&snapshot->text, "a function library that lapse cannot take: ");
    bool is_named = shebang_library_name(source, &name, &snapshot->text);
    if (is_named)
        store_set_function(snapshot->store, buffer_slice(&name), source);
    buffer_free(&name);
    buffer_append_byte(&snapshot->text, '\0');
    return is_named ? NULL : snapshot->text.data;
}

static const char *take_note(void *context, struct slice name, struct slice value)
{
    struct redis_snapshot *snapshot = context;
    uint64_t database;
    if (slice_is(name, "redis-ver") && value.len > 1)
        snapshot->is_from_redis_8 = value.data[0] >= '8' || value.data[1] != '.';
    if (slice_is(name, SLOT_STATE_NOTE) && !store_apply_slot_state(snapshot->store, value))
        return "a damaged list of its slots";
    if (!slice_is(name, "repl-stream-db") || !number_parse_unsigned(value, &database))
        return NULL;
    snapshot->stream_database = (unsigned)database;
    return check_database(snapshot, database);
}

static void reserve(void *context, uint64_t database, uint64_t key_count)
{
    struct redis_snapshot *snapshot = context;
    if (database >= snapshot->store->database_count || key_count == 0 ||
        key_count > snapshot->reservable_count)
        return;
    struct table *keys = &snapshot->store->databases[database].keys;
    snapshot->reservable_count -= key_count;
    if (keys->routes == NULL)
        table_reserve(keys, key_count);
}

void redis_snapshot_open(struct redis_snapshot *snapshot, struct store *store)
{
    static const struct rdb_visitor visitor = {note_key, read_value, add_library, take_note,
                                               reserve};
    *snapshot = (struct redis_snapshot){.store = store};
    snapshot->reader = rdb_reader_create(&visitor, snapshot);
}

enum rdb_status redis_snapshot_read(struct redis_snapshot *snapshot, struct slice *bytes)
{
    enum rdb_status status = rdb_read_file(snapshot->reader, bytes);
    return status == RDB_OK && put_held_strings(snapshot) != NULL ? RDB_BAD : status;
}

void redis_snapshot_explain(const struct redis_snapshot *snapshot, struct buffer *cause)
{
    struct slice key = snapshot->repeated_key;
    bool is_repeated = key.data != NULL;
    if (is_repeated || rdb_reader_key(snapshot->reader, &key)) {
        buffer_printf(cause, "key ");
        words_quote(cause, (struct slice){key.data, MIN(key.len, SHOWN_KEY_BYTES)});
    } else {
        buffer_printf(cause, "the snapshot");
    }
    buffer_printf(cause, " has %s", is_repeated ? KEY_TWICE : rdb_reader_problem(snapshot->reader));
}

void redis_snapshot_close(struct redis_snapshot *snapshot)
{
    if (snapshot->reader != NULL)
        rdb_reader_destroy(snapshot->reader);
    snapshot->reader = NULL;
    rdb_builder_free(&snapshot->builder);
    buffer_free(&snapshot->held_texts);
    buffer_free(&snapshot->text);
}
