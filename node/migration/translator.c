#include "node/migration/translator.h"

#include "node/types/descriptor/descriptor.h"
#include "node/types/rdb/dump.h"

#include <limits.h>

#define NO_DATABASE UINT_MAX
#define RESTORE_LAST_THAT_LOADS                                                      \
    "if redis.pcall('RESTORE',KEYS[1],ARGV[1],ARGV[3],'REPLACE','ABSTTL').err then " \
    "redis.call('RESTORE',KEYS[1],ARGV[1],ARGV[2],'REPLACE','ABSTTL') end"

static const char UNLINK[] = "UNLINK";

void translator_init(struct translator *translator, struct store *store, struct slice placeholder)
{
    *translator = (struct translator){
        .store = store, .translation.placeholder = placeholder, .database = NO_DATABASE};
}

void translator_free(struct translator *translator)
{
    buffer_free(&translator->translation.out.bytes);
    buffer_free(&translator->translation.warnings);
    buffer_free(&translator->date_option.bytes);
    buffer_free(&translator->vacant.name);
    buffer_free(&translator->stale.name);
}

void translator_forget_database(struct translator *translator)
{
    translator->database = NO_DATABASE;
}

static void note_key(struct noted_key *noted, const struct change *change)
{
    noted->is_set = true;
    noted->database = change->database;
    noted->name.len = 0;
    buffer_append(&noted->name, change->key);
}

static bool is_about(const struct change *change, const struct noted_key *noted)
{
    return noted->is_set && change->kind < CHANGE_EVENT && noted->database == change->database &&
           slice_equal(buffer_slice(&noted->name), change->key);
}

/* Returns where to write a command for that database. */
static inline struct translation *in_database(struct translator *translator, unsigned database)
{
    struct translation *translation = &translator->translation;
    if (translator->database != database) {
        translator->database = database;
        translation_begin(translation, "SELECT");
        translation_add_integer(translation, database);
        translation->command_count--; /* it needs no transaction */
    }
    return translation;
}

/* Whole keys */

static void delete_key(struct translator *translator, const struct change *change)
{
    struct translation *translation = in_database(translator, change->database);
    translation_extend(translation, UNLINK);
    translation_add(translation, change->key);
}

static struct slice date_option(struct translator *translator, int64_t date_ms)
{
    struct reply *option = &translator->date_option;
    if (date_ms != translator->option_date_ms) {
        translator->option_date_ms = date_ms;
        option->bytes.len = 0;
        reply_bulk(option, SLICE("PXAT"));
        reply_bulk_integer(option, date_ms);
    }
    return buffer_slice(&option->bytes);
}

/* The commonest command is written in few pieces, and never left open. */
static void set_string(struct translator *translator, const struct change *change)
{
    struct translation *translation = in_database(translator, change->database);
    struct reply *out = &translation->out;
    bool has_deadline = change->number != NO_DEADLINE;
    translation_close(translation);
    translation->command_count++;
    buffer_append(&out->bytes,
                  has_deadline ? SLICE("*5\r\n$3\r\nSET\r\n") : SLICE("*3\r\n$3\r\nSET\r\n"));
    reply_bulk(out, change->key);
    reply_bulk(out, change->value);
    if (has_deadline)
        buffer_append(&out->bytes,
                      date_option(translator, translation_date(translator->store, change->number)));
}

static void set_deadline(struct translator *translator, const struct change *change,
                         int64_t deadline_ms)
{
    struct translation *translation = in_database(translator, change->database);
    translation_begin_on(translation, deadline_ms == NO_DEADLINE ? "PERSIST" : "PEXPIREAT",
                         change->key);
    if (deadline_ms != NO_DEADLINE)
        translation_add_integer(translation, translation_date(translator->store, deadline_ms));
}

static void add_payload(struct translator *translator, const struct entry *entry, bool is_portable)
{
    struct reply *out = &translator->translation.out;
    size_t mark = out->bytes.len;
    if (is_portable)
        rdb_dump_portable_payload(&out->bytes, translator->store, entry);
    else
        rdb_dump_payload(&out->bytes, translator->store, entry, INT64_MIN);
    reply_bulk_at(out, mark);
    translator->translation.last.word_count++;
}

static void send_whole(struct translator *translator, unsigned database, struct slice key)
{
    const struct entry *entry = key_find_stored(translator->store, database, key).entry;
    if (entry == NULL)
        return;
    int64_t deadline_ms = entry_deadline(entry);
    bool has_newer_form = rdb_version_for(entry, RDB_VERSION_REDIS_MAX) > RDB_VERSION_FIELD_TTLS;
    struct translation *translation = in_database(translator, database);
    if (has_newer_form)
        translation_begin_script(translation, RESTORE_LAST_THAT_LOADS, key);
    else
        translation_begin_on(translation, "RESTORE", key);
    translation_add_integer(translation, deadline_ms != NO_DEADLINE
                                             ? translation_date(translator->store, deadline_ms)
                                             : 0);
    add_payload(translator, entry, true);
    if (has_newer_form) {
        add_payload(translator, entry, false);
    } else {
        translation_add(translation, SLICE("REPLACE"));
        translation_add(translation, SLICE("ABSTTL"));
    }
}

static void transfer(struct translator *translator, const struct change *change)
{
    struct translation *translation = in_database(translator, change->database);
    bool keeps_source = change->kind == CHANGE_COPY;
    if (!keeps_source && change->detail == change->database) {
        translation_begin_on(translation, "RENAME", change->key);
        translation_add(translation, change->member);
    } else if (!keeps_source && slice_equal(change->key, change->member)) {
        translation_begin_on(translation, "MOVE", change->key);
        translation_add_integer(translation, (int64_t)change->detail);
    } else {
        translation_begin_on(translation, "COPY", change->key);
        translation_add(translation, change->member);
        translation_add(translation, SLICE("DB"));
        translation_add_integer(translation, (int64_t)change->detail);
        translation_add(translation, SLICE("REPLACE"));
        if (!keeps_source)
            delete_key(translator, change);
    }
}

/* Inside a value */

static void edit_value(struct translator *translator, const struct change *change)
{
    struct key_ref ref = key_find_stored(translator->store, change->database, change->key);
    const struct type_descriptor *type = type_descriptor_of(ref.entry->type);
    bool was_vacant = is_about(change, &translator->vacant);
    translator->vacant.is_set &= !was_vacant;
    if (!type->translate(in_database(translator, change->database), &ref, change))
        note_key(&translator->stale, change);
    else if (change->kind == CHANGE_CREATE ||
             (type->ops.is_empty != NULL && type->ops.is_empty(ref.entry)))
        note_key(&translator->vacant, change);
    else if (was_vacant && entry_deadline(ref.entry) != NO_DEADLINE)
        set_deadline(translator, change, entry_deadline(ref.entry));
}

/* No key */

static void flush(struct translator *translator, const struct change *change)
{
    translation_begin_on(in_database(translator, change->database),
                         change->detail != 0 ? "FLUSHALL" : "FLUSHDB", SLICE("ASYNC"));
}

static void set_functions(struct translation *translation, const struct change *change)
{
    translation_begin(translation, "FUNCTION");
    if (change->key.len == 0) {
        translation_add(translation, SLICE("FLUSH"));
    } else if (change->value.len == 0) {
        translation_add(translation, SLICE("DELETE"));
        translation_add(translation, change->key);
    } else {
        translation_add(translation, SLICE("LOAD"));
        translation_add(translation, SLICE("REPLACE"));
        translation_add(translation, change->value);
    }
}

static void translate(struct translator *translator, const struct change *change)
{
    struct translation *translation = &translator->translation;
    switch (change->kind) {
    case CHANGE_SET:
        set_string(translator, change);
        break;
    case CHANGE_CREATE:
        if (!change->adds_key)
            delete_key(translator, change);
        edit_value(translator, change);
        break;
    case CHANGE_DELETE:
        if (is_about(change, &translator->vacant))
            translator->vacant.is_set = false;
        else
            delete_key(translator, change);
        break;
    case CHANGE_DEADLINE:
        set_deadline(translator, change, change->number);
        break;
    case CHANGE_RENAME:
    case CHANGE_COPY:
        transfer(translator, change);
        break;
    case CHANGE_FLUSH:
        flush(translator, change);
        break;
    case CHANGE_SWAP:
        translation_begin(translation, "SWAPDB");
        translation_add_integer(translation, change->database);
        translation_add_integer(translation, (int64_t)change->detail);
        break;
    case CHANGE_PUBLISH:
        translation_begin_on(translation, change->detail != 0 ? "SPUBLISH" : "PUBLISH",
                             change->key);
        translation_add(translation, change->value);
        break;
    case CHANGE_FUNCTIONS:
        set_functions(translation, change);
        break;
    default:
        edit_value(translator, change);
    }
}

/* A stale key is sent once its run of changes has ended */

static void refresh(struct translator *translator)
{
    translator->stale.is_set = false;
    send_whole(translator, translator->stale.database, buffer_slice(&translator->stale.name));
}

static void translate_on_stale_key(struct translator *translator, const struct change *change)
{
    if (change->kind == CHANGE_RENAME || change->kind == CHANGE_COPY) {
        if (change->kind == CHANGE_RENAME)
            delete_key(translator, change);
        refresh(translator);
        send_whole(translator, (unsigned)change->detail, change->member);
    } else if (change->kind <= CHANGE_DELETE) {
        translator->stale.is_set = false;
        translate(translator, change);
    }
}

static void translate_past_stale_key(struct translator *translator, const struct change *change)
{
    struct noted_key *stale = &translator->stale;
    if ((change->kind == CHANGE_RENAME || change->kind == CHANGE_COPY) &&
        change->detail == stale->database &&
        slice_equal(change->member, buffer_slice(&stale->name))) {
        stale->is_set = false;
    } else if (change->kind != CHANGE_SWAP) {
        refresh(translator);
    } else if (stale->database == change->database) {
        stale->database = (unsigned)change->detail;
    } else if (stale->database == change->detail) {
        stale->database = change->database;
    }
    translate(translator, change);
}

void translator_add(struct translator *translator, const struct change *change)
{
    if (change->kind == CHANGE_EVENT)
        return;
    if (!translator->stale.is_set)
        translate(translator, change);
    else if (is_about(change, &translator->stale))
        translate_on_stale_key(translator, change);
    else
        translate_past_stale_key(translator, change);
}

/* Units */

static void open_transaction(struct translator *translator)
{
    if (!translator->is_in_transaction)
        buffer_insert(&translator->translation.out.bytes, translator->unit_at,
                      SLICE("*1\r\n$5\r\nMULTI\r\n"));
    translator->is_in_transaction = true;
}

void translator_end_unit(struct translator *translator)
{
    struct translation *translation = &translator->translation;
    if (translator->stale.is_set)
        refresh(translator);
    translation_close(translation);
    if (translation->command_count > 1 || translator->is_in_transaction) {
        open_transaction(translator);
        buffer_append(&translation->out.bytes, SLICE("*1\r\n$4\r\nEXEC\r\n"));
    }
    translation->command_count = 0;
    translator->is_in_transaction = translator->vacant.is_set = false;
    translator->unit_at = translation->out.bytes.len;
}

struct slice translator_take(struct translator *translator)
{
    struct translation *translation = &translator->translation;
    translation_close(translation);
    if (translation->command_count > 0)
        open_transaction(translator);
    struct slice commands = buffer_slice(&translation->out.bytes);
    translation->out.bytes.len = translator->unit_at = 0;
    return commands;
}
