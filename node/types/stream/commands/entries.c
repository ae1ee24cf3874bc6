/* Commands that add, trim and list a stream's entries. */
#include "node/types/stream/commands/commands.h"
#include "node/types/stream/commands/idempotence.h"
#include "node/types/stream/commands/trim.h"

#include <sys/param.h>

static void cmd_xtrim(struct call *call)
{
    struct trim trim = NO_TRIM;
    for (size_t at = 2; at < call->argc; at++) {
        if (trim_is_option(call, at) ? !trim_parse_option(call, &at, &trim)
                                     : !references_parse(call->argv[at], &trim.references) &&
                                           !call_fail(call, ERR_SYNTAX))
            return;
    }
    struct key_ref ref;
    if (trim_check(call, &trim, true) && call_find_typed(call, call->argv[1], TYPE_STREAM, &ref))
        reply_integer(call->reply, (int64_t)trim_apply(call, &ref, &trim));
}

struct addition {
    struct trim trim;
    struct idempotence idempotence;
    bool needs_key;
    enum {
        GIVEN_NOTHING,
        GIVEN_MS,
        GIVEN_ID
    } given;
    struct stream_id id;
    size_t fields_at;
};

static bool parse_new_id(struct call *call, struct slice text, struct addition *addition)
{
    if (text.len > 2 && memcmp(text.data + text.len - 2, "-*", 2) == 0) {
        addition->given = GIVEN_MS;
        text.len -= 2;
        return number_parse_unsigned(text, &addition->id.ms) || call_fail(call, ERR_STREAM_ID);
    }
    addition->given = GIVEN_ID;
    return stream_id_parse(text, 0, &addition->id) || call_fail(call, ERR_STREAM_ID);
}

static bool parse_addition(struct call *call, struct addition *addition)
{
    *addition = (struct addition){.trim = NO_TRIM};
    size_t at = 2;
    for (; at < call->argc && !is_symbol(call->argv[at], '*'); at++) {
        if (trim_is_option(call, at)) {
            if (!trim_parse_option(call, &at, &addition->trim))
                return false;
        } else if (slice_is(call->argv[at], "nomkstream")) {
            addition->needs_key = true;
        } else if (idempotence_is_option(call, at)) {
            if (!idempotence_parse_option(call, &at, &addition->idempotence))
                return false;
        } else if (!references_parse(call->argv[at], &addition->trim.references)) {
            if (!parse_new_id(call, call->argv[at], addition))
                return false;
            break;
        }
    }
    if (addition->idempotence.producer.len > 0 && addition->given != GIVEN_NOTHING &&
        !call->is_replayed)
        return call_fail(
            call, "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
    addition->fields_at = at + 1;
    if (!trim_check(call, &addition->trim, false))
        return false;
    if (addition->fields_at >= call->argc || (call->argc - addition->fields_at) % 2 != 0)
        return call_fail_arity(call);
    return addition->given != GIVEN_ID || !stream_id_is_zero(addition->id) ||
           call_fail(call, "ERR The ID specified in XADD must be greater than 0-0");
}

static bool choose_id(struct call *call, struct stream_id last, struct addition *addition)
{
    if (stream_id_equal(last, STREAM_ID_MAX))
        return call_fail(
            call, "ERR The stream has exhausted the last possible ID, unable to add more items");
    if (addition->given == GIVEN_NOTHING)
        addition->id = stream_id_following(last, date_now(call->store));
    else if (addition->given == GIVEN_MS && addition->id.ms == last.ms)
        addition->id.sequence = last.sequence + 1;
    return stream_id_before(last, addition->id) ||
           call_fail(call, "ERR The ID specified in XADD is equal or smaller than the target "
                           "stream top item");
}

/* Redis passes on the id of an entry that it added, and leaves the star in a repeat. */
static bool is_repeat(struct call *call, struct key_ref *ref, const struct addition *addition)
{
    return addition->given == GIVEN_NOTHING &&
           (idempotence_answer_repeat(call, ref, &addition->idempotence) || call->is_replayed);
}

static void cmd_xadd(struct call *call)
{
    struct addition addition;
    struct key_ref ref;
    if (!parse_addition(call, &addition) ||
        !call_find_typed(call, call->argv[1], TYPE_STREAM, &ref))
        return;
    if (ref.entry == NULL && addition.needs_key) {
        reply_null(call->reply);
        return;
    }
    const struct slice *fields = call->argv + addition.fields_at;
    size_t field_count = (call->argc - addition.fields_at) / 2;
    if (!stream_fields_fit(fields, field_count)) {
        call_fail(call, "ERR Elements are too large to be stored");
        return;
    }
    bool has_producer = addition.idempotence.producer.len > 0;
    if (has_producer)
        idempotence_settle_name(&addition.idempotence, fields, field_count);
    if ((has_producer && is_repeat(call, &ref, &addition)) ||
        !choose_id(call, stream_of(ref.entry)->counters.last_id, &addition))
        return;
    if (ref.entry == NULL)
        call_create_stream(call, &ref);
    stream_add(&ref, addition.id, fields, field_count, EVENT_XADD);
    if (has_producer)
        idempotence_remember(call, &ref, &addition.idempotence, addition.id);
    if (addition.trim.kind != TRIM_NOTHING)
        trim_apply(call, &ref, &addition.trim);
    reply_stream_id(call->reply, addition.id);
}

static void cmd_xlen(struct call *call)
{
    struct key_ref ref;
    if (call_find_typed(call, call->argv[1], TYPE_STREAM, &ref))
        reply_integer(call->reply, (int64_t)stream_of(ref.entry)->entries.count);
}

static void list_range(struct call *call, bool is_reversed)
{
    struct stream_range range = {.limit = SIZE_MAX, .is_reversed = is_reversed};
    if (!call_stream_start(call, is_reversed ? 3 : 2, &range.start) ||
        !call_stream_end(call, is_reversed ? 2 : 3, &range.end))
        return;
    for (size_t at = 4; at < call->argc; at += 2) {
        int64_t count;
        if (at + 1 == call->argc || !slice_is(call->argv[at], "count")) {
            call_fail(call, ERR_SYNTAX);
            return;
        }
        if (!call_integer(call, at + 1, &count))
            return;
        range.limit = (size_t)MAX(count, 0);
    }
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_STREAM, &ref))
        return;
    if (ref.entry != NULL && range.limit == 0)
        reply_null_array(call->reply);
    else
        reply_stream_range(call->reply, stream_of(ref.entry), range);
}

static void cmd_xrange(struct call *call)
{
    list_range(call, false);
}

static void cmd_xrevrange(struct call *call)
{
    list_range(call, true);
}

#define ERR_XSETID_BELOW "ERR The ID specified in XSETID is smaller than "
#define NOT_GIVEN UINT64_MAX

static bool parse_counter(struct call *call, size_t at, struct stream_counters *given)
{
    struct slice option = at + 1 < call->argc ? call->argv[at] : SLICE("");
    if (slice_is(option, "maxdeletedid"))
        return call_stream_id(call, at + 1, &given->max_deleted_id) &&
               (!stream_id_before(given->last_id, given->max_deleted_id) ||
                call_fail(call, ERR_XSETID_BELOW "the provided max_deleted_entry_id"));
    int64_t added;
    if (!slice_is(option, "entriesadded"))
        return call_fail(call, ERR_SYNTAX);
    if (!call_stream_amount(call, at + 1, "ERR entries_added must be positive", &added))
        return false;
    given->entries_added = (uint64_t)added;
    return true;
}

static const char *problem_with_counters(const struct entry *entry, struct stream_counters given)
{
    const struct stream *stream = stream_of(entry);
    if (entry == NULL)
        return ERR_NO_SUCH_KEY;
    if (stream_id_before(given.last_id, stream->counters.max_deleted_id))
        return ERR_XSETID_BELOW "current max_deleted_entry_id";
    if (stream_id_before(given.last_id, stream_top_id(&stream->entries)))
        return ERR_XSETID_BELOW "the target stream top item";
    if (given.entries_added < stream->entries.count)
        return "ERR The entries_added specified in XSETID is smaller than the target stream length";
    return NULL;
}

static void cmd_xsetid(struct call *call)
{
    struct stream_counters given = {.entries_added = NOT_GIVEN};
    if (!call_stream_id(call, 2, &given.last_id))
        return;
    for (size_t at = 3; at < call->argc; at += 2) {
        if (!parse_counter(call, at, &given))
            return;
    }
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_STREAM, &ref))
        return;
    const char *problem = problem_with_counters(ref.entry, given);
    if (problem != NULL) {
        call_fail(call, problem);
        return;
    }
    const struct stream_counters *present = &stream_of(ref.entry)->counters;
    if (given.entries_added == NOT_GIVEN)
        given.entries_added = present->entries_added;
    if (stream_id_is_zero(given.max_deleted_id))
        given.max_deleted_id = present->max_deleted_id;
    stream_set_counters(&ref, given);
    key_announce(&ref, EVENT_XSETID);
    reply_ok(call->reply);
}

static const struct command rows[] = {
    {"xadd", cmd_xadd, -5, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key [NOMKSTREAM] " REFERENCES_SYNTAX " " IDEMPOTENCE_SYNTAX " [" TRIM_SYNTAX
     "] <*|id> field value [field value ...]",
     .summary = "Adds an entry to a stream."},
    {"xtrim", cmd_xtrim, -4, CMD_WRITE, ONE_KEY(KEY_DELETE),
     "key " TRIM_SYNTAX " " REFERENCES_SYNTAX, .summary = "Removes a stream's oldest entries."},
    {"xlen", cmd_xlen, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK), "key",
     .summary = "Counts the entries of a stream."},
    {"xrange", cmd_xrange, -4, CMD_READ, ONE_KEY(KEY_READ), "key start end [COUNT count]",
     .summary = "Reads the entries between two ids."},
    {"xrevrange", cmd_xrevrange, -4, CMD_READ, ONE_KEY(KEY_READ), "key end start [COUNT count]",
     .summary = "Reads the entries between two ids, newest first."},
    {"xsetid", cmd_xsetid, -3, CMD_WRITE | CMD_GROWS | CMD_FAST, ONE_KEY(KEY_WRITE),
     "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
     .summary = "Sets a stream's last id and its counters."},
    {0},
};

const struct command_family stream_commands = {&GROUP_STREAM, rows};
