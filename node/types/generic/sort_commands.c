/* SORT. Every text is copied, since looking up further keys can expire and so move what was read.
 */
#include "node/types/call/call.h"
#include "node/types/descriptor/descriptor.h"
#include "node/types/generic/commands.h"
#include "node/types/generic/sort_order.h"
#include "node/types/list/commands.h"
#include "node/types/list/list.h"
#include "node/types/members/storage/members.h"
#include "proto/slots.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* "#", or a key with a star where the element goes, and perhaps "->" and a field after it. */
struct pattern {
    bool is_element;
    bool has_star;
    struct slice prefix;
    struct slice suffix;
    struct slice field;
};

struct sorting {
    struct call *call;
    bool is_alphabetic;
    bool keeps_order;
    struct pattern by;
    struct buffer gets; /* struct pattern */
    int64_t offset;
    int64_t count;
    size_t target_at; /* 0 without STORE */

    struct sort_order order;
    struct buffer items;   /* struct sort_item */
    struct buffer results; /* for STORE: places in the texts */
    struct buffer names;
    /* Patterns can fetch one large value for every element. */
    size_t weight_bytes;
    size_t stored_bytes;
};

static struct pattern pattern_of(struct slice text)
{
    const char *star = text.len > 0 ? memchr(text.data, '*', text.len) : NULL;
    if (star == NULL)
        return (struct pattern){.is_element = slice_equal(text, SLICE("#"))};
    struct pattern pattern = {.has_star = true, .prefix = {text.data, (size_t)(star - text.data)}};
    struct slice rest = pattern.suffix = slice_after(text, pattern.prefix.len + 1);
    const char *arrow = memmem(rest.data, rest.len, "->", 2);
    if (arrow != NULL && arrow + 2 < rest.data + rest.len) {
        pattern.suffix.len = (size_t)(arrow - rest.data);
        pattern.field = slice_after(rest, pattern.suffix.len + 2);
    }
    return pattern;
}

static bool may_follow(struct call *call, struct pattern pattern, const char *option)
{
    if (!pattern.has_star || call->host->may_read_every_key(call))
        return true;
    reply_errorf(call->reply, "ERR %s option of SORT denied due to insufficient ACL permissions.",
                 option);
    return false;
}

/* Redis takes the pattern for a glob, and trusts only a hash tag that comes before any wildcard. */
static bool stays_in_slot(struct call *call, struct slice pattern, const char *option)
{
    static const char WILDCARDS[] = {'*', '?', '[', '\\'};
    if (!call_is_in_cluster(call))
        return true;
    struct slice literal = {pattern.data, 0};
    while (literal.len < pattern.len &&
           memchr(WILDCARDS, pattern.data[literal.len], sizeof WILDCARDS) == NULL)
        literal.len++;
    if ((literal.len == pattern.len || key_hash_tag(literal).len > 0) &&
        slot_of_key(literal) == slot_of_key(call->argv[1]))
        return true;
    reply_errorf(call->reply,
                 "ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may "
                 "be in different slots.",
                 option);
    return false;
}

/* Moves *at to the option's last argument. */
static bool parse_option(struct sorting *sorting, size_t *at)
{
    struct call *call = sorting->call;
    struct slice option = call->argv[*at];
    size_t following = call->argc - *at - 1;
    if (following >= 2 && slice_is(option, "limit"))
        return call_integer(call, ++*at, &sorting->offset) &&
               call_integer(call, ++*at, &sorting->count);
    if (following >= 1 && slice_is(option, "by")) {
        sorting->by = pattern_of(call->argv[++*at]);
        sorting->keeps_order |= !sorting->by.has_star;
        return (!sorting->by.has_star || stays_in_slot(call, call->argv[*at], "BY")) &&
               may_follow(call, sorting->by, "BY");
    }
    if (following >= 1 && slice_is(option, "get")) {
        struct pattern pattern = pattern_of(call->argv[++*at]);
        *BUFFER_PUSH(&sorting->gets, struct pattern) = pattern;
        return (pattern.is_element || stays_in_slot(call, call->argv[*at], "GET")) &&
               may_follow(call, pattern, "GET");
    }
    if (following >= 1 && slice_is(option, "store") && (call->command->flags & CMD_WRITE) != 0)
        sorting->target_at = ++*at;
    else if (slice_is(option, "asc") || slice_is(option, "desc"))
        sorting->order.is_descending = slice_is(option, "desc");
    else if (slice_is(option, "alpha"))
        sorting->is_alphabetic = true;
    else
        return call_fail(call, ERR_SYNTAX);
    return true;
}

static void add_element(void *context, struct slice text)
{
    struct sorting *sorting = context;
    *BUFFER_PUSH(&sorting->items, struct sort_item) =
        (struct sort_item){.element = sort_keep_text(&sorting->order, text)};
}

static void append_name(struct sorting *sorting, const struct pattern *pattern,
                        const struct sort_item *item)
{
    buffer_append(&sorting->names, pattern->prefix);
    buffer_append(&sorting->names, sort_text(&sorting->order, item->element));
    buffer_append(&sorting->names, pattern->suffix);
}

static void prefetch(struct sorting *sorting, const struct pattern *pattern,
                     const struct sort_item *items, size_t left)
{
    enum {
        /* Copying and hashing a longer one twice would cost more than the cache miss. */
        PREFETCHED_ELEMENT_MAX = 256
    };
    struct key_hint hints[PREFETCH_WINDOW];
    size_t count = pattern->has_star ? MIN(left, COUNT_OF(hints)) : 0;
    size_t starts[PREFETCH_WINDOW + 1] = {0};
    sorting->names.len = 0;
    for (size_t i = 0; i < count; i++) {
        if (sort_text(&sorting->order, items[i].element).len <= PREFETCHED_ELEMENT_MAX)
            append_name(sorting, pattern, &items[i]);
        starts[i + 1] = sorting->names.len;
    }
    for (size_t i = 0; i < count; i++)
        hints[i] = (struct key_hint){sorting->call->database,
                                     {sorting->names.data + starts[i], starts[i + 1] - starts[i]},
                                     .member = pattern->field};
    store_prefetch(sorting->call->store, hints, count);
}

/* Gives what a pattern with a star names as found->value, or returns false. */
static bool look_up(struct sorting *sorting, const struct pattern *pattern,
                    const struct sort_item *item, struct member *found)
{
    if (!pattern->has_star)
        return false;
    sorting->names.len = 0;
    append_name(sorting, pattern, item);
    struct key_ref ref = call_find(sorting->call, buffer_slice(&sorting->names));
    if (ref.entry == NULL || ref.entry->type != (pattern->field.len > 0 ? TYPE_HASH : TYPE_STRING))
        return false;
    if (pattern->field.len > 0)
        return members_find(ref.entry, pattern->field, found) &&
               found->deadline_ms >= key_hiding_time(ref.store);
    found->value = entry_value(ref.entry);
    return true;
}

/* SORT is more lenient than other commands: it takes an empty text and leading spaces. */
static bool parse_weight(struct slice terminated, double *number)
{
    int64_t integer;
    if (number_parse_integer(terminated, &integer)) {
        *number = (double)integer;
        return true;
    }
    char *end;
    errno = 0;
    *number = strtod(terminated.data, &end);
    return *end == '\0' && errno != ERANGE && !isnan(*number);
}

static bool weigh(struct sorting *sorting, struct sort_item *item)
{
    struct member found;
    if (!sorting->by.has_star) {
        item->weight = item->element;
    } else if (look_up(sorting, &sorting->by, item, &found)) {
        sorting->weight_bytes += found.value.len;
        if (!call_fits_maxmemory(sorting->call, sorting->weight_bytes))
            return false;
        item->weight = sort_keep_text(&sorting->order, found.value);
    } else {
        item->rank = sorting->is_alphabetic ? 0 : sort_rank_of_number(0);
        return true;
    }
    struct slice weight = sort_text(&sorting->order, item->weight);
    double number = 0;
    if (!sorting->is_alphabetic && !parse_weight(weight, &number))
        return call_fail(sorting->call, "ERR One or more scores can't be converted into double");
    item->rank = sorting->is_alphabetic ? sort_rank_of_text(weight) : sort_rank_of_number(number);
    return true;
}

/* Leaves the answer at this range of the items. */
static bool arrange(struct sorting *sorting, const struct entry *entry, struct rank_range *answer)
{
    const struct sortable *sortable = &type_descriptor_of(entry->type)->sortable;
    size_t length = sortable->count(entry);
    answer->first = MIN((size_t)MAX(sorting->offset, 0), length);
    answer->count = MIN((size_t)sorting->count, length - answer->first);
    if (sorting->keeps_order && sortable->has_order) {
        bool is_reversed = sorting->order.is_descending;
        size_t first = is_reversed ? length - answer->first - answer->count : answer->first;
        if (answer->count > 0)
            sortable->each(entry, (struct rank_range){first, answer->count, is_reversed},
                           add_element, sorting);
        answer->first = 0;
        return true;
    }
    sortable->each(entry, (struct rank_range){.count = length}, add_element, sorting);
    if (sorting->keeps_order) {
        if (sorting->target_at == 0 && sorting->call->origin != ORIGIN_SCRIPT)
            return true;
        /* What is stored, or what a script sees, must not depend on a set's chance order. */
        sorting->is_alphabetic = true;
        sorting->by.has_star = false;
    }
    struct sort_item *items = BUFFER_ITEMS(&sorting->items, struct sort_item);
    for (size_t i = 0; i < length; i++) {
        if (i % PREFETCH_WINDOW == 0)
            prefetch(sorting, &sorting->by, &items[i], length - i);
        if (!weigh(sorting, &items[i]))
            return false;
    }
    sorting->order.compares_weights = sorting->is_alphabetic && sorting->by.has_star;
    /* Redis passes SORT ... STORE on as it is, so a follower must settle ties as it does: the C
     * library's merge sort serves it for a whole answer, and a quicksort for a part. */
    sorting->order.is_stable = sorting->order.compares_weights && answer->count == length;
    sort_items(&sorting->order, items, length, answer->first, answer->first + answer->count);
    return true;
}

/* False if there is no use in going on. */
static bool put_result(struct sorting *sorting, const struct pattern *pattern,
                       const struct sort_item *item)
{
    struct member found;
    if (pattern->is_element)
        found.value = sort_text(&sorting->order, item->element);
    bool exists = pattern->is_element || look_up(sorting, pattern, item, &found);
    if (sorting->target_at == 0) {
        if (exists)
            reply_bulk(sorting->call->reply, found.value);
        else
            reply_null(sorting->call->reply);
        return !call_reply_is_too_long(sorting->call);
    }
    struct slice text = exists ? found.value : SLICE("");
    *BUFFER_PUSH(&sorting->results, size_t) =
        pattern->is_element ? item->element : sort_keep_text(&sorting->order, text);
    sorting->stored_bytes += element_of(text).size;
    return call_fits_maxmemory(sorting->call, sorting->stored_bytes);
}

static void store_results(struct sorting *sorting)
{
    struct call *call = sorting->call;
    size_t count = BUFFER_COUNT(&sorting->results, size_t);
    struct key_ref target = call_find(call, call->argv[sorting->target_at]);
    if (count > 0)
        key_create(&target, TYPE_LIST, NO_DEADLINE);
    else if (target.entry != NULL)
        key_delete(&target, EVENT_DEL);
    for (size_t i = 0; i < count; i++)
        list_insert(&target, i,
                    sort_text(&sorting->order, BUFFER_ITEMS(&sorting->results, size_t)[i]),
                    i + 1 == count ? EVENT_SORTSTORE : EVENT_NONE);
    reply_integer(call->reply, (int64_t)count);
}

static void put_results(struct sorting *sorting, struct rank_range answer)
{
    static const struct pattern ELEMENT = {.is_element = true};
    size_t get_count = MAX(BUFFER_COUNT(&sorting->gets, struct pattern), 1);
    const struct pattern *gets =
        sorting->gets.len > 0 ? BUFFER_ITEMS(&sorting->gets, struct pattern) : &ELEMENT;
    if (sorting->target_at == 0)
        reply_array(sorting->call->reply, answer.count * get_count);
    for (size_t i = 0; i < answer.count; i++) {
        const struct sort_item *item =
            &BUFFER_ITEMS(&sorting->items, struct sort_item)[answer.first + i];
        for (size_t get = 0; get < get_count; get++) {
            if (i % PREFETCH_WINDOW == 0)
                prefetch(sorting, &gets[get], item, answer.count - i);
            if (!put_result(sorting, &gets[get], item))
                return;
        }
    }
    if (sorting->target_at > 0)
        store_results(sorting);
}

static void sort(struct sorting *sorting)
{
    struct call *call = sorting->call;
    for (size_t at = 2; at < call->argc; at++) {
        if (!parse_option(sorting, &at))
            return;
    }
    const struct entry *entry = call_find(call, call->argv[1]).entry;
    struct rank_range answer = {0};
    if (entry != NULL && type_descriptor_of(entry->type)->sortable.each == NULL)
        call_fail(call, ERR_WRONG_TYPE);
    else if (entry == NULL || arrange(sorting, entry, &answer))
        put_results(sorting, answer);
}

static void cmd_sort(struct call *call)
{
    struct sorting sorting = {call, .count = -1, .order = {.random = &call->store->random}};
    sort(&sorting);
    buffer_free(&sorting.gets);
    buffer_free(&sorting.order.texts);
    buffer_free(&sorting.items);
    buffer_free(&sorting.results);
    buffer_free(&sorting.names);
}

static void find_target(const struct slice *argv, size_t argc, key_argument_fn *visit,
                        void *context)
{
    size_t target_at = 0;
    for (size_t at = 2; at + 1 < argc; at++) {
        if (slice_is(argv[at], "store"))
            target_at = ++at;
        else if (slice_is(argv[at], "by") || slice_is(argv[at], "get"))
            at++;
    }
    if (target_at > 0)
        visit(context, target_at, KEY_OVERWRITE);
}

#define SORT_SYNTAX "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA]"

static const struct command rows[] = {
    {"sort", cmd_sort, -2, CMD_WRITE | CMD_GROWS | CMD_DANGEROUS, ONE_KEY(KEY_READ),
     SORT_SYNTAX " [STORE destination]",
     .summary = "Sorts a list, set or sorted set, and may store the result.",
     .find_keys = find_target},
    {"sort_ro", cmd_sort, -2, CMD_READ | CMD_DANGEROUS, ONE_KEY(KEY_READ), SORT_SYNTAX,
     .summary = "Sorts a list, set or sorted set."},
    {0},
};

const struct command_family sort_commands = {&GROUP_LIST, rows};
