/* Needs only the commands of Redis 7.0. What they cannot say has the whole stream sent. Later ones
 * go in a script, where a replica that lacks them passes over them. */
#include "node/types/stream/translate.h"

#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/storage/edit.h"

#define RUN_IF_KNOWN "redis.pcall(ARGV[1],KEYS[1],unpack(ARGV,2))"
/* Without XNACK the entry goes to a consumer with no name, as it does in an older RDB. */
#define RELEASE_OR_CLAIM                                                                         \
    "if type(redis.pcall('XNACK',KEYS[1],ARGV[1],'FAIL','IDS',1,unpack(ARGV,2)))=='table' then " \
    "redis.pcall('XCLAIM',KEYS[1],ARGV[1],'',0,ARGV[2],'TIME',0,'JUSTID',unpack(ARGV,3)) end"

static const char LACKS_PRODUCERS[] =
    "A stream remembers its producers for XADD IDMP, which Valkey "
    "and a replica before Redis 8.6 cannot hold";
static const char LACKS_RELEASED[] =
    "XNACK has released an entry. On Valkey and on a replica before "
    "Redis 8.8 it is pending for a consumer with an empty name";
static const char DELETE[] = "XDEL";

static void begin_script(struct translation *translation, const char *script,
                         const struct key_ref *ref, struct slice first_argument)
{
    translation_begin_script(translation, script, ref->key);
    translation_add(translation, first_argument);
}

static void add_id(struct translation *translation, struct stream_id id)
{
    char room[STREAM_ID_TEXT_MAX];
    translation_add(translation, stream_id_format(room, id));
}

static void add_option(struct translation *translation, const char *name, int64_t value)
{
    translation_add(translation, slice_of(name));
    translation_add_integer(translation, value);
}

static void add_entry(struct translation *translation, const struct key_ref *ref,
                      const struct stream_edit *edit)
{
    size_t count;
    element_check_run(edit->text, &count);
    struct element_run run = {edit->text.data, edit->text.len, count};
    const char *names = run.start;
    const char *values = run.start + element_seek(run, (struct element_place){0}, count / 2);
    translation_begin_on(translation, "XADD", ref->key);
    add_id(translation, edit->id);
    char room[NUMBER_TEXT_MAX];
    for (size_t i = 0; i < count; i++)
        translation_add(translation, stream_take_text(i % 2 == 0 ? &names : &values, room));
}

/* With no entry and no group, nothing may have made the key yet. */
static bool may_be_absent(const struct stream *stream)
{
    return stream->entries.count + stream->groups.count == 0;
}

static bool configure(struct translation *translation, const struct key_ref *ref,
                      const struct stream_edit *edit)
{
    if (may_be_absent(stream_of(ref->entry)))
        return false;
    begin_script(translation, RUN_IF_KNOWN, ref, SLICE("XCFGSET"));
    add_option(translation, "IDMP-DURATION", (int64_t)edit->numbers[0]);
    add_option(translation, "IDMP-MAXSIZE", (int64_t)edit->numbers[1]);
    return true;
}

/* Only a trim with ACKED deletes entries and leaves no highest deleted id, which XSETID cannot
 * clear. A replica that has such a trim runs it, and then finds nothing to delete. */
static void trim_before_deleting(struct translation *translation, const struct key_ref *ref)
{
    struct stream_id kept = {translation->last.notes[0], translation->last.notes[1]};
    if (!stream_id_increment(&kept))
        return;
    struct translation trim = {0};
    begin_script(&trim, RUN_IF_KNOWN, ref, SLICE("XTRIM"));
    translation_add(&trim, SLICE("MINID"));
    add_id(&trim, kept);
    translation_add(&trim, SLICE("ACKED"));
    translation_prepend(translation, &trim);
    buffer_free(&trim.out.bytes);
}

static bool set_counters(struct translation *translation, const struct key_ref *ref,
                         uint64_t entries_added)
{
    const struct stream *stream = stream_of(ref->entry);
    const struct stream_counters *counters = &stream->counters;
    if (may_be_absent(stream) || entries_added > INT64_MAX ||
        entries_added < stream->entries.count ||
        stream_id_before(counters->last_id, counters->max_deleted_id))
        return false;
    if (stream_id_is_zero(counters->max_deleted_id) &&
        translation_is_at(translation, DELETE, ref->key))
        trim_before_deleting(translation, ref);
    translation_begin_on(translation, "XSETID", ref->key);
    add_id(translation, counters->last_id);
    add_option(translation, "ENTRIESADDED", (int64_t)entries_added);
    translation_add(translation, SLICE("MAXDELETEDID"));
    add_id(translation, counters->max_deleted_id);
    return true;
}

static void begin_on_group(struct translation *translation, const char *subcommand,
                           const struct key_ref *ref, const struct stream_edit *edit)
{
    translation_begin_on(translation, "XGROUP", slice_of(subcommand));
    translation_add(translation, ref->key);
    translation_add(translation, edit->group);
}

static bool place_group(struct translation *translation, const struct key_ref *ref,
                        const struct stream_edit *edit, bool is_new)
{
    int64_t entries_read = (int64_t)edit->numbers[0];
    uint64_t entries_added = stream_of(ref->entry)->counters.entries_added;
    /* XSETID can leave a group with more read than were added, which Redis 8 would not set. */
    bool is_beyond = entries_read > 0 && (uint64_t)entries_read > entries_added;
    if (entries_read < STREAM_READ_UNKNOWN ||
        (is_beyond && (is_new || !set_counters(translation, ref, (uint64_t)entries_read))))
        return false;
    begin_on_group(translation, is_new ? "CREATE" : "SETID", ref, edit);
    add_id(translation, edit->id);
    if (is_new)
        translation_add(translation, SLICE("MKSTREAM"));
    add_option(translation, "ENTRIESREAD", entries_read);
    return !is_beyond || set_counters(translation, ref, entries_added);
}

static void claim(struct translation *translation, const struct key_ref *ref,
                  const struct stream_edit *edit, uint64_t time_ms, uint64_t delivery_count)
{
    translation_begin_on(translation, "XCLAIM", ref->key);
    translation_add(translation, edit->group);
    translation_add(translation, edit->text);
    translation_add_integer(translation, 0);
    add_id(translation, edit->id);
    add_option(translation, "TIME", date_from_time(ref->store, (int64_t)time_ms));
    add_option(translation, "RETRYCOUNT", (int64_t)delivery_count);
    translation_add(translation, SLICE("FORCE"));
    translation_add(translation, SLICE("JUSTID"));
}

/* An entry that has been deleted cannot be claimed. */
static bool set_pending(struct translation *translation, const struct key_ref *ref,
                        const struct stream_edit *edit)
{
    struct stream_entry entry;
    if (edit->kind == STREAM_RELEASE)
        translation_warn(translation, LACKS_RELEASED);
    if (edit->numbers[1] > INT64_MAX ||
        !stream_find(&stream_of(ref->entry)->entries, edit->id, &entry))
        return false;
    if (edit->kind == STREAM_PENDING) {
        claim(translation, ref, edit, edit->numbers[0], edit->numbers[1]);
        return true;
    }
    begin_script(translation, RELEASE_OR_CLAIM, ref, edit->group);
    add_id(translation, edit->id);
    add_option(translation, "RETRYCOUNT", (int64_t)edit->numbers[1]);
    translation_add(translation, SLICE("FORCE"));
    return true;
}

static bool translate_for_group(struct translation *translation, const struct key_ref *ref,
                                const struct stream_edit *edit)
{
    switch (edit->kind) {
    case STREAM_GROUP:
        return place_group(translation, ref, edit, edit->numbers[2] != 0);
    case STREAM_DROP_GROUP:
        begin_on_group(translation, "DESTROY", ref, edit);
        return true;
    case STREAM_CONSUMER:
    case STREAM_DROP_CONSUMER:
        /* On some replicas the released entries would go with it. */
        if (edit->kind == STREAM_DROP_CONSUMER && edit->text.len == 0 &&
            stream_find_group(stream_of(ref->entry), edit->group)->released_count > 0)
            return false;
        begin_on_group(translation,
                       edit->kind == STREAM_CONSUMER ? "CREATECONSUMER" : "DELCONSUMER", ref, edit);
        translation_add(translation, edit->text);
        return true;
    case STREAM_PENDING:
    case STREAM_RELEASE:
        return set_pending(translation, ref, edit);
    case STREAM_ACKNOWLEDGE:
        translation_begin_on(translation, "XACK", ref->key);
        translation_add(translation, edit->group);
        add_id(translation, edit->id);
        return true;
    case STREAM_DELIVER:
        if (!place_group(translation, ref, edit, false))
            return false;
        if (edit->numbers[2] != 0)
            claim(translation, ref, edit, edit->numbers[1], 1);
        return true;
    default:
        return false;
    }
}

bool stream_translate(struct translation *translation, const struct key_ref *ref,
                      const struct change *change)
{
    struct stream_edit edit;
    if (!stream_edit_read(change, &edit))
        return change->kind == CHANGE_CREATE;
    switch (edit.kind) {
    case STREAM_ADD:
        add_entry(translation, ref, &edit);
        return true;
    case STREAM_COUNTERS:
        return set_counters(translation, ref, edit.numbers[0]);
    case STREAM_TRIM:
        translation_begin_on(translation, "XTRIM", ref->key);
        add_option(translation, "MAXLEN", (int64_t)stream_of(ref->entry)->entries.count);
        return true;
    case STREAM_DELETE:
        translation_extend_on(translation, DELETE, ref->key);
        add_id(translation, edit.id);
        translation->last.notes[0] = edit.id.ms;
        translation->last.notes[1] = edit.id.sequence;
        return true;
    case STREAM_IDEMPOTENCE:
        return configure(translation, ref, &edit);
    case STREAM_REMEMBER:
        translation_warn(translation, LACKS_PRODUCERS);
        begin_script(translation, RUN_IF_KNOWN, ref, SLICE("XIDMPRECORD"));
        translation_add(translation, edit.group);
        translation_add(translation, edit.text);
        add_id(translation, edit.id);
        return true;
    case STREAM_FORGET: /* Redis expires records on each node by itself */
        return true;
    default:
        return translate_for_group(translation, ref, &edit);
    }
}
