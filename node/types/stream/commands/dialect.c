/* What does not fit the form or the data goes to lapse's commands as it is, to be refused there. */
#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/commands.h"

static bool find_stream(struct rephrasing *rephrasing, struct slice key, struct key_ref *ref)
{
    *ref = key_find_stored(rephrasing->store, rephrasing->database, key);
    return ref->entry != NULL && ref->entry->type == TYPE_STREAM;
}

/* What deleting an entry means for the groups that still refer to it. */
static bool is_mode(struct slice word)
{
    return slice_is(word, "keepref") || slice_is(word, "delref") || slice_is(word, "acked");
}

static bool is_still_wanted(const struct stream *stream, struct stream_id id)
{
    for (size_t rank = 0; rank < stream->groups.count; rank++) {
        const struct stream_group *group = stream_group_at(stream, rank);
        if (stream_id_before(group->position.last_id, id) || stream_find_pending(group, id) != NULL)
            return true;
    }
    return false;
}

static bool delete_entry(struct key_ref *ref, struct stream_id id, struct slice mode)
{
    const struct stream *stream = stream_of(ref->entry);
    for (size_t rank = 0; slice_is(mode, "delref") && rank < stream->groups.count; rank++)
        stream_acknowledge(ref, stream_group_at(stream, rank), id);
    return !(slice_is(mode, "acked") && is_still_wanted(stream, id)) && stream_delete(ref, id);
}

/* XADD and XTRIM */

struct trim {
    struct slice kind; /* empty for no trim */
    struct slice threshold;
    struct slice mode;
};

/* Returns where the options end. Redis has made a rough trim exact, yet leaves its LIMIT in. */
static size_t read_trim(const struct slice *argv, size_t argc, struct trim *trim)
{
    *trim = (struct trim){0};
    size_t at = 2;
    while (at < argc) {
        struct slice word = argv[at];
        if (at + 1 < argc && (slice_is(word, "maxlen") || slice_is(word, "minid"))) {
            at += at + 2 < argc && is_symbol(argv[at + 1], '=') ? 3 : 2;
            trim->kind = word;
            trim->threshold = argv[at - 1];
        } else if (is_mode(word)) {
            trim->mode = argv[at++];
        } else if (slice_is(word, "nomkstream")) {
            at++;
        } else if (at + 1 < argc && (slice_is(word, "limit") || slice_is(word, "idmpauto"))) {
            at += 2;
        } else if (at + 2 < argc && slice_is(word, "idmp")) {
            at += 3;
        } else {
            break;
        }
    }
    return at;
}

/* Unlike a deletion, a trim leaves the highest deleted ID as it was. */
static void trim_one_by_one(struct key_ref *ref, struct slice mode, uint64_t length,
                            struct stream_id last)
{
    const struct stream *stream = stream_of(ref->entry);
    struct stream_counters counters = stream->counters;
    bool has_deleted = false;
    struct stream_entry entry = {.id = STREAM_ID_MIN};
    while (stream->entries.count > length) {
        struct stream_iterator iterator = stream_seek_after(&stream->entries, entry.id);
        if (!stream_next(&iterator, &entry) || stream_id_before(last, entry.id))
            break;
        has_deleted |= delete_entry(ref, entry.id, mode);
    }
    if (has_deleted) {
        stream_set_counters(ref, counters);
        key_announce(ref, EVENT_XTRIM);
    }
}

static bool run_xtrim(struct rephrasing *rephrasing, struct slice key, const struct trim *trim)
{
    struct key_ref ref;
    uint64_t length;
    struct stream_id id;
    bool minds_groups = trim->mode.len > 0 && !slice_is(trim->mode, "keepref") &&
                        find_stream(rephrasing, key, &ref);
    bool is_to_length = slice_is(trim->kind, "maxlen");
    if (minds_groups && is_to_length && number_parse_unsigned(trim->threshold, &length))
        trim_one_by_one(&ref, trim->mode, length, STREAM_ID_MAX);
    else if (minds_groups && !is_to_length && stream_id_parse(trim->threshold, 0, &id) &&
             stream_id_decrement(&id))
        trim_one_by_one(&ref, trim->mode, 0, id);
    else
        return rephrasing_run(
            rephrasing, (struct slice[]){SLICE("XTRIM"), key, trim->kind, trim->threshold}, 4);
    return true;
}

static bool rephrase_xadd(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    struct trim trim;
    size_t id_at = read_trim(argv, argc, &trim);
    rephrasing_add(rephrasing, argv, 2);
    rephrasing_add(rephrasing, argv + id_at, argc - id_at);
    return rephrasing_finish(rephrasing) &&
           (trim.kind.len == 0 || run_xtrim(rephrasing, argv[1], &trim));
}

static bool rephrase_xtrim(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    struct trim trim;
    if (read_trim(argv, argc, &trim) < argc || trim.kind.len == 0)
        return rephrasing_run(rephrasing, argv, argc);
    return run_xtrim(rephrasing, argv[1], &trim);
}

/* XDELEX, XACKDEL and XNACK: a key, but for the first a group, and the rest in any order. */

struct selection {
    struct key_ref ref;
    struct stream_group *group;
    struct slice mode;
    const struct slice *ids;
    uint64_t id_count;
    int64_t delivery_count; /* -1 if not given */
    bool is_forced;
};

static bool read_selection(struct rephrasing *rephrasing, const struct slice *argv, size_t argc,
                           struct selection *selection)
{
    *selection = (struct selection){.delivery_count = -1};
    bool has_group = !slice_is(argv[0], "xdelex");
    if (!find_stream(rephrasing, argv[1], &selection->ref))
        return false;
    if (has_group)
        selection->group = stream_find_group(stream_of(selection->ref.entry), argv[2]);
    for (size_t at = 2U + has_group; at < argc; at++) {
        if (at + 1 < argc && slice_is(argv[at], "ids")) {
            if (!number_parse_unsigned(argv[++at], &selection->id_count) ||
                selection->id_count >= argc - at)
                return false;
            selection->ids = argv + at + 1;
            at += selection->id_count;
        } else if (at + 1 < argc && slice_is(argv[at], "retrycount")) {
            if (!number_parse_integer(argv[++at], &selection->delivery_count))
                return false;
        } else if (slice_is(argv[at], "force")) {
            selection->is_forced = true;
        } else {
            selection->mode = argv[at];
        }
    }
    return !has_group || selection->group != NULL;
}

static bool rephrase_xdelex(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    struct selection chosen;
    if (!read_selection(rephrasing, argv, argc, &chosen))
        return rephrasing_run(rephrasing, argv, argc);
    bool has_deleted = false;
    for (size_t i = 0; i < chosen.id_count; i++) {
        struct stream_id id;
        if (!stream_id_parse(chosen.ids[i], 0, &id))
            return rephrasing_run(rephrasing, argv, argc);
        if (chosen.group == NULL || stream_acknowledge(&chosen.ref, chosen.group, id))
            has_deleted |= delete_entry(&chosen.ref, id, chosen.mode);
    }
    if (has_deleted)
        key_announce(&chosen.ref, EVENT_XDEL);
    return true;
}

static uint64_t count_after_release(const struct selection *chosen, uint64_t count)
{
    if (chosen->delivery_count >= 0)
        return (uint64_t)chosen->delivery_count;
    if (slice_is(chosen->mode, "fatal"))
        return INT64_MAX;
    return count - (count > 0 && slice_is(chosen->mode, "silent"));
}

static bool rephrase_xnack(struct rephrasing *rephrasing, const struct slice *argv, size_t argc)
{
    struct selection chosen;
    if (!read_selection(rephrasing, argv, argc, &chosen))
        return rephrasing_run(rephrasing, argv, argc);
    for (size_t i = 0; i < chosen.id_count; i++) {
        struct stream_id id;
        struct stream_entry entry;
        if (!stream_id_parse(chosen.ids[i], 0, &id))
            return rephrasing_run(rephrasing, argv, argc);
        const struct stream_pending *pending = stream_find_pending(chosen.group, id);
        if (pending == NULL &&
            !(chosen.is_forced && stream_find(&stream_of(chosen.ref.entry)->entries, id, &entry)))
            continue;
        uint64_t count =
            count_after_release(&chosen, pending != NULL ? pending->delivery_count : 0);
        struct stream_consumer *nobody = stream_nameless_consumer(&chosen.ref, chosen.group);
        stream_put_pending(
            &chosen.ref, chosen.group,
            (struct stream_pending){id, nobody, date_to_time(rephrasing->store, 0), count});
    }
    return true;
}

const struct phrase stream_dialect[] = {
    PHRASE("xadd", 6, .rephrase = rephrase_xadd),
    PHRASE("xtrim", 4, .rephrase = rephrase_xtrim),
    PHRASE("xdelex", 5, .rephrase = rephrase_xdelex),
    PHRASE("xackdel", 6, .rephrase = rephrase_xdelex),
    PHRASE("xnack", 7, .rephrase = rephrase_xnack),
    PHRASE("xcfgset", 1, .rephrase = rephrase_as_nothing),
    PHRASE("xidmprecord", 1, .rephrase = rephrase_as_nothing),
    {.rephrase = NULL},
};
