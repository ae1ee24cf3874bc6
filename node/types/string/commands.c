/* Whole strings and their ranges. */
#include "node/types/string/commands.h"
#include "node/types/call/call.h"
#include "node/types/call/time_form.h"
#include "node/types/string/comparison.h"
#include "node/types/string/string_value.h"

enum ttl_option {
    TTL_NONE,
    TTL_GIVEN,
    TTL_KEEP,
    TTL_PERSIST
};

struct string_options {
    bool only_if_absent;
    bool only_if_present;
    bool replies_old;
    enum ttl_option ttl;
    enum time_form form;
    size_t time_position;
    enum comparison comparison;
    size_t operand_position;
};

enum option_set {
    OPTIONS_OF_SET,
    OPTIONS_OF_MSETEX,
    OPTIONS_OF_GETEX
};

static bool read_comparison(const struct call *call, size_t *at, struct string_options *options)
{
    enum comparison comparison = comparison_named(call->argv[*at]);
    if (comparison == COMPARE_NOTHING || *at + 1 == call->argc || options->only_if_absent ||
        options->only_if_present ||
        (options->comparison != COMPARE_NOTHING && options->comparison != comparison))
        return false;
    options->comparison = comparison;
    options->operand_position = ++*at;
    return true;
}

/* An option may be repeated, but not contradicted. Of a repeated time, Redis turns only the last
 * into a date before it passes MSETEX on. */
static inline bool read_options(struct call *call, size_t first, enum option_set set,
                                struct string_options *options)
{
    bool stores = set != OPTIONS_OF_GETEX;
    for (size_t i = first; i < call->argc; i++) {
        struct slice word = call->argv[i];
        enum time_form form = time_form_of(word);
        if (form != TIME_FORM_COUNT && i + 1 < call->argc &&
            (options->ttl == TTL_NONE ||
             (options->ttl == TTL_GIVEN && (options->form == form || call->is_replayed)))) {
            options->ttl = TTL_GIVEN;
            options->form = form;
            options->time_position = ++i;
        } else if (stores && !options->only_if_present && slice_is(word, "nx")) {
            options->only_if_absent = true;
        } else if (stores && !options->only_if_absent && slice_is(word, "xx")) {
            options->only_if_present = true;
        } else if (set == OPTIONS_OF_SET && slice_is(word, "get")) {
            options->replies_old = true;
        } else if (options->ttl != TTL_GIVEN && slice_is(word, stores ? "keepttl" : "persist")) {
            options->ttl = stores ? TTL_KEEP : TTL_PERSIST;
        } else if (set != OPTIONS_OF_SET || !read_comparison(call, &i, options)) {
            return call_fail(call, ERR_SYNTAX);
        }
    }
    return true;
}

static inline bool read_deadline(struct call *call, const struct string_options *options,
                                 int64_t *deadline_ms)
{
    *deadline_ms = NO_DEADLINE;
    return options->ttl != TTL_GIVEN ||
           time_form_read(call, options->time_position, options->form, 1, deadline_ms);
}

static inline void reply_string(struct reply *reply, const struct entry *entry)
{
    if (entry != NULL && entry->type == TYPE_STRING)
        reply_bulk(reply, entry_value(entry));
    else
        reply_null(reply);
}

static inline bool condition_holds(const struct string_options *options, bool exists)
{
    return exists ? !options->only_if_absent : !options->only_if_present;
}

static inline bool check_conditions(struct call *call, const struct string_options *options,
                                    const struct entry *entry, bool *is_allowed)
{
    *is_allowed = condition_holds(options, entry != NULL);
    if (options->replies_old && entry != NULL && entry->type != TYPE_STRING)
        return call_fail(call, ERR_WRONG_TYPE);
    return options->comparison == COMPARE_NOTHING || !*is_allowed ||
           comparison_make(call, options->comparison, entry, call->argv[options->operand_position],
                           is_allowed);
}

static inline void store_with(struct key_ref *ref, struct slice value,
                              const struct string_options *options, int64_t deadline_ms)
{
    if (ref->entry != NULL && options->ttl == TTL_KEEP)
        deadline_ms = entry_deadline(ref->entry);
    key_set_string(ref, value, deadline_ms,
                   options->ttl == TTL_GIVEN ? EVENT_SET_AND_EXPIRE : EVENT_SET);
}

static inline void set_with(struct call *call, struct slice value,
                            const struct string_options *options)
{
    int64_t deadline_ms;
    if (!read_deadline(call, options, &deadline_ms))
        return;
    struct key_ref ref = call_find(call, call->argv[1]);
    bool is_allowed;
    if (!check_conditions(call, options, ref.entry, &is_allowed))
        return;
    if (options->replies_old)
        reply_string(call->reply, ref.entry);
    else if (is_allowed)
        reply_ok(call->reply);
    else
        reply_null(call->reply);
    if (!is_allowed)
        return;
    if (options->ttl != TTL_GIVEN || deadline_ms > key_hiding_time(call->store))
        store_with(&ref, value, options, deadline_ms);
    else if (ref.entry != NULL)
        key_delete(&ref, EVENT_DEL);
}

static void cmd_set(struct call *call)
{
    struct string_options options = {0};
    if (read_options(call, 3, OPTIONS_OF_SET, &options))
        set_with(call, call->argv[2], &options);
}

static bool is_absent_or_string(struct call *call)
{
    const struct entry *entry = key_find(call->store, call->database, call->argv[1]).entry;
    return entry == NULL || entry->type == TYPE_STRING;
}

static bool would_set(struct call *call)
{
    struct string_options options = {0};
    int64_t deadline_ms;
    bool is_allowed;
    return read_options(call, 3, OPTIONS_OF_SET, &options) &&
           read_deadline(call, &options, &deadline_ms) &&
           check_conditions(call, &options,
                            key_find(call->store, call->database, call->argv[1]).entry,
                            &is_allowed) &&
           is_allowed;
}

static void set_for(struct call *call, enum time_form form)
{
    set_with(call, call->argv[3],
             &(struct string_options){.ttl = TTL_GIVEN, .form = form, .time_position = 2});
}

static void cmd_setex(struct call *call)
{
    set_for(call, TIME_SECONDS);
}

static void cmd_psetex(struct call *call)
{
    set_for(call, TIME_MILLISECONDS);
}

static void cmd_getset(struct call *call)
{
    set_with(call, call->argv[2], &(struct string_options){.replies_old = true});
}

static bool has_pairs(struct call *call)
{
    return call->argc % 2 == 1 || call_fail_arity(call);
}

static void set_pairs(struct call *call)
{
    for (size_t i = 1; i < call->argc; i += 2) {
        call_look_ahead(call, i, 2);
        struct key_ref ref = call_find(call, call->argv[i]);
        key_set_string(&ref, call->argv[i + 1], NO_DEADLINE, EVENT_SET);
    }
}

static void cmd_mset(struct call *call)
{
    if (!has_pairs(call))
        return;
    set_pairs(call);
    reply_ok(call->reply);
}

static bool keys_are_absent(struct call *call)
{
    for (size_t i = 1; i < call->argc; i += 2) {
        if (call_has_key(call, i))
            return false;
    }
    return true;
}

static void cmd_msetnx(struct call *call)
{
    if (!has_pairs(call))
        return;
    bool are_absent = true;
    for (size_t i = 1; i < call->argc && are_absent; i += 2) {
        call_look_ahead(call, i, 2);
        are_absent = call_find(call, call->argv[i]).entry == NULL;
    }
    if (are_absent)
        set_pairs(call);
    reply_integer(call->reply, are_absent);
}

struct timed_pairs {
    size_t end; /* they start at argument 2 */
    struct string_options options;
    int64_t deadline_ms;
};

static bool read_timed_pairs(struct call *call, struct timed_pairs *pairs)
{
    int64_t count;
    if (!call_integer_in(call, 1, 1, INT32_MAX, "ERR invalid numkeys value", &count))
        return false;
    *pairs = (struct timed_pairs){.end = 2 + 2 * (size_t)count};
    return (pairs->end <= call->argc || call_fail(call, "ERR wrong number of key-value pairs")) &&
           read_options(call, pairs->end, OPTIONS_OF_MSETEX, &pairs->options) &&
           read_deadline(call, &pairs->options, &pairs->deadline_ms);
}

static bool all_pairs_are_allowed(struct call *call, const struct timed_pairs *pairs)
{
    bool has_condition = pairs->options.only_if_absent || pairs->options.only_if_present;
    for (size_t i = 2; has_condition && i < pairs->end; i += 2) {
        if (!condition_holds(&pairs->options, call_has_key(call, i)))
            return false;
    }
    return true;
}

static bool would_set_timed_pairs(struct call *call)
{
    struct timed_pairs pairs;
    return read_timed_pairs(call, &pairs) && all_pairs_are_allowed(call, &pairs);
}

static void cmd_msetex(struct call *call)
{
    struct timed_pairs pairs;
    if (!read_timed_pairs(call, &pairs))
        return;
    bool is_allowed = all_pairs_are_allowed(call, &pairs);
    for (size_t i = 2; is_allowed && i < pairs.end; i += 2) {
        call_look_ahead(call, i, 2);
        struct key_ref ref = call_find(call, call->argv[i]);
        store_with(&ref, call->argv[i + 1], &pairs.options, pairs.deadline_ms);
    }
    reply_integer(call->reply, is_allowed);
}

/* From this length on, a copy into the reply costs more than a system call of its own. */
enum {
    UNCOPIED_LEN_MIN = 64 * 1024
};

static void cmd_get(struct call *call)
{
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    if (ref.entry != NULL && entry_value(ref.entry).len >= UNCOPIED_LEN_MIN &&
        call->origin == ORIGIN_CLIENT) {
        call->outcome = OUTCOME_STRING;
        call->host->result.string = entry_value(ref.entry);
    } else {
        reply_string(call->reply, ref.entry);
    }
}

static void cmd_mget(struct call *call)
{
    reply_array(call->reply, call->argc - 1);
    for (size_t i = 1; i < call->argc; i++) {
        call_look_ahead(call, i, 1);
        reply_string(call->reply, call_find(call, call->argv[i]).entry);
    }
}

static void cmd_getdel(struct call *call)
{
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    reply_string(call->reply, ref.entry);
    if (ref.entry != NULL)
        key_delete(&ref, EVENT_DEL);
}

static void cmd_getex(struct call *call)
{
    struct string_options options = {0};
    struct key_ref ref;
    int64_t deadline_ms;
    if (!read_options(call, 2, OPTIONS_OF_GETEX, &options) ||
        !call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    if (ref.entry == NULL) {
        reply_null(call->reply);
        return;
    }
    if (!read_deadline(call, &options, &deadline_ms))
        return;
    reply_string(call->reply, ref.entry);
    if (options.ttl == TTL_GIVEN)
        key_expire_at(&ref, deadline_ms);
    else if (options.ttl == TTL_PERSIST && ref.entry->has_deadline)
        key_set_deadline(&ref, NO_DEADLINE, EVENT_PERSIST);
}

static void reply_length(struct call *call, const struct key_ref *ref)
{
    reply_integer(call->reply, (int64_t)string_or_empty(ref->entry).len);
}

static void cmd_strlen(struct call *call)
{
    struct key_ref ref;
    if (call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        reply_length(call, &ref);
}

static void write_at(struct call *call, struct key_ref *ref, size_t offset, struct slice bytes,
                     enum event event)
{
    if (offset + bytes.len > call->host->config->proto_max_bulk_len) {
        reply_error(call->reply, "ERR string exceeds maximum allowed size (proto-max-bulk-len)");
        return;
    }
    size_t old_len = string_or_empty(ref->entry).len;
    if (!call_fits_maxmemory(call, offset + bytes.len) ||
        (offset > old_len && !call_allows_growth(call, old_len, offset + bytes.len)))
        return;
    if (ref->entry == NULL)
        key_set_string(ref, SLICE(""), NO_DEADLINE, EVENT_NONE);
    string_patch(ref, offset, bytes, event);
    reply_length(call, ref);
}

static void cmd_append(struct call *call)
{
    struct key_ref ref;
    if (call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        write_at(call, &ref, string_or_empty(ref.entry).len, call->argv[2], EVENT_APPEND);
}

static void cmd_setrange(struct call *call)
{
    int64_t offset;
    struct key_ref ref;
    if (!call_integer(call, 2, &offset))
        return;
    if (offset < 0) {
        reply_error(call->reply, "ERR offset is out of range");
        return;
    }
    if (!call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    if (call->argv[3].len == 0)
        reply_length(call, &ref);
    else
        write_at(call, &ref, (size_t)offset, call->argv[3], EVENT_SETRANGE);
}

static int64_t from_start(int64_t index, int64_t len)
{
    return index >= 0 ? index : index + len > 0 ? index + len : 0;
}

static void cmd_getrange(struct call *call)
{
    int64_t first, last;
    struct key_ref ref;
    if (!call_integer(call, 2, &first) || !call_integer(call, 3, &last) ||
        !call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    struct slice string = string_or_empty(ref.entry);
    int64_t len = (int64_t)string.len;
    bool is_reversed = first < 0 && last < first;
    first = from_start(first, len);
    last = from_start(last, len) < len ? from_start(last, len) : len - 1;
    if (is_reversed || first > last)
        reply_bulk(call->reply, SLICE(""));
    else
        reply_bulk(call->reply, (struct slice){string.data + first, (size_t)(last - first + 1)});
}

#define STORES (CMD_WRITE | CMD_GROWS)

static enum key_access set_access(const struct slice *argv, size_t argc)
{
    enum key_access access = KEY_OVERWRITE;
    for (size_t i = 3; i < argc; i++) {
        if (slice_is(argv[i], "get"))
            return KEY_READ_WRITE;
        if (comparison_named(argv[i]) != COMPARE_NOTHING) {
            access = KEY_WRITE;
            i++;
        }
    }
    return access;
}

// clang-format off
static const struct command rows[] = {
    {"get", cmd_get, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ),
     .syntax = "key", .summary = "Returns a string."},
    {"set", cmd_set, -3, STORES | CMD_BRIEF, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key value [NX|XX|" COMPARISON_SYNTAX "] [GET] [" TIME_FORM_SYNTAX "|KEEPTTL]",
     .summary = "Stores a string, whatever the key held.", .access_for = set_access,
     .would_store = would_set},
    {"setnx", cmd_msetnx, 3, STORES | CMD_FAST, ONE_KEY(KEY_CREATE),
     .syntax = "key value", .summary = "Stores a string if the key is absent.",
     .would_store = keys_are_absent},
    {"setex", cmd_setex, 4, STORES | CMD_BRIEF, ONE_KEY(KEY_OVERWRITE),
     .syntax = "key seconds value", .summary = "Stores a string for so many seconds."},
    {"psetex", cmd_psetex, 4, STORES | CMD_BRIEF, ONE_KEY(KEY_OVERWRITE),
     .syntax = "key milliseconds value", .summary = "Stores a string for so many milliseconds."},
    {"getset", cmd_getset, 3, STORES | CMD_FAST | CMD_FETCHES, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key value", .summary = "Stores a string and returns the one before.",
     .would_store = is_absent_or_string},
    {"getdel", cmd_getdel, 2, CMD_WRITE | CMD_FAST | CMD_FETCHES, ONE_KEY(KEY_TAKE),
     .syntax = "key", .summary = "Returns a string and deletes it."},
    {"getex", cmd_getex, -2, CMD_WRITE | CMD_FAST | CMD_FETCHES, ONE_KEY(KEY_READ_WRITE),
     .syntax = "key [" TIME_FORM_SYNTAX "|PERSIST]",
     .summary = "Returns a string and changes its deadline."},
    {"mget", cmd_mget, -2, CMD_READ | CMD_FAST, ALL_KEYS(KEY_READ),
     .syntax = "key [key ...]", .summary = "Returns several strings."},
    {"mset", cmd_mset, -3, STORES | CMD_BRIEF, {{1, -1, 2, KEY_OVERWRITE}},
     .syntax = "key value [key value ...]", .summary = "Stores several strings."},
    {"msetnx", cmd_msetnx, -3, STORES | CMD_BRIEF, {{1, -1, 2, KEY_CREATE}},
     .syntax = "key value [key value ...]",
     .summary = "Stores several strings if all their keys are absent.",
     .would_store = keys_are_absent},
    {"msetex", cmd_msetex, -4, STORES | CMD_BRIEF, {{1, 0, 2, KEY_OVERWRITE}},
     .syntax = "numkeys key value [key value ...] [NX|XX] [" TIME_FORM_SYNTAX "|KEEPTTL]",
     .summary = "Stores several strings with one deadline.", .would_store = would_set_timed_pairs},
    {"strlen", cmd_strlen, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK),
     .syntax = "key", .summary = "Returns a string's length."},
    {"append", cmd_append, 3, STORES | CMD_FAST, ONE_KEY(KEY_INSERT),
     .syntax = "key value", .summary = "Adds to the end of a string.",
     .would_store = is_absent_or_string},
    {"setrange", cmd_setrange, 4, STORES, ONE_KEY(KEY_WRITE),
     .syntax = "key offset value", .summary = "Overwrites part of a string.",
     .would_store = is_absent_or_string},
    {"getrange", cmd_getrange, 4, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     .syntax = "key start end", .summary = "Returns part of a string."},
    {"substr", cmd_getrange, 4, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     .syntax = "key start end", .summary = "Returns part of a string."},
    {0},
};
// clang-format on

const struct command_family string_commands = {&GROUP_STRING, rows};
