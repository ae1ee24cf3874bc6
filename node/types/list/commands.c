/* List commands that add, read and edit. Those that pop are in pop_commands.c. */
#include "node/types/list/commands.h"
#include "node/types/call/call.h"
#include "node/types/list/list.h"

#include <stdlib.h>
#include <sys/param.h>

static inline void push(struct call *call, bool at_head, bool creates)
{
    struct key_ref ref;
    if (!(creates ? call_find_or_create : call_find_typed)(call, call->argv[1], TYPE_LIST, &ref))
        return;
    size_t length = ref.entry != NULL ? list_length(ref.entry) : 0;
    enum event event = at_head ? EVENT_LPUSH : EVENT_RPUSH;
    for (size_t i = 2; ref.entry != NULL && i < call->argc; i++, length++)
        list_insert(&ref, at_head ? 0 : length, call->argv[i],
                    i + 1 == call->argc ? event : EVENT_NONE);
    reply_integer(call->reply, (int64_t)length);
}

static void cmd_lpush(struct call *call)
{
    push(call, true, true);
}

static void cmd_rpush(struct call *call)
{
    push(call, false, true);
}

static void cmd_lpushx(struct call *call)
{
    push(call, true, false);
}

static void cmd_rpushx(struct call *call)
{
    push(call, false, false);
}

static bool key_exists(struct call *call)
{
    return call_has_key(call, 1);
}

/* An absent key has length 0. */
static bool find_list(struct call *call, struct key_ref *ref, size_t *length)
{
    if (!call_find_typed(call, call->argv[1], TYPE_LIST, ref))
        return false;
    *length = ref->entry != NULL ? list_length(ref->entry) : 0;
    return true;
}

static void cmd_llen(struct call *call)
{
    struct key_ref ref;
    size_t length;
    if (find_list(call, &ref, &length))
        reply_integer(call->reply, (int64_t)length);
}

struct list_spot {
    struct key_ref ref;
    size_t index; /* from the head */
    bool exists;
};

/* The index is not looked at if the key is absent. */
static bool find_spot(struct call *call, struct list_spot *spot)
{
    size_t length;
    int64_t given = 0;
    if (!find_list(call, &spot->ref, &length) || (length > 0 && !call_integer(call, 2, &given)))
        return false;
    spot->index = (size_t)given + (given < 0 ? length : 0);
    spot->exists = spot->index < length;
    return true;
}

static void cmd_lindex(struct call *call)
{
    struct list_spot spot;
    if (!find_spot(call, &spot))
        return;
    if (!spot.exists) {
        reply_null(call->reply);
        return;
    }
    struct list_iterator iterator;
    list_seek(&iterator, spot.ref.entry, spot.index);
    reply_bulk(call->reply, list_next(&iterator));
}

static void cmd_lset(struct call *call)
{
    struct list_spot spot;
    if (!find_spot(call, &spot))
        return;
    if (!spot.exists) {
        call_fail(call, spot.ref.entry == NULL ? ERR_NO_SUCH_KEY : "ERR index out of range");
        return;
    }
    list_replace(&spot.ref, spot.index, call->argv[3], EVENT_LSET);
    reply_ok(call->reply);
}

struct list_range {
    struct key_ref ref;
    size_t length;
    size_t first;
    size_t count;
};

static bool find_range(struct call *call, struct list_range *range)
{
    int64_t first;
    int64_t last;
    if (!call_integer(call, 2, &first) || !call_integer(call, 3, &last) ||
        !find_list(call, &range->ref, &range->length))
        return false;
    int64_t length = (int64_t)range->length;
    first = first < 0 ? MAX(first + length, 0) : first;
    last = last < 0 ? last + length : MIN(last, length - 1);
    range->first = first <= last ? (size_t)first : 0;
    range->count = first <= last ? (size_t)(last - first + 1) : 0;
    return true;
}

/* Calls would cost more than copying a short element does. */
static __attribute__((flatten)) void reply_range(struct reply *reply,
                                                 const struct list_range *range)
{
    struct list_iterator iterator;
    list_seek(&iterator, range->ref.entry, range->first);
    for (size_t left = range->count; left > 0; left--)
        reply_bulk(reply, list_next(&iterator));
}

static void cmd_lrange(struct call *call)
{
    struct list_range range;
    if (!find_range(call, &range))
        return;
    call_expect(call, range.count);
    reply_array(call->reply, range.count);
    if (range.count > 0)
        reply_range(call->reply, &range);
}

static void cmd_ltrim(struct call *call)
{
    struct list_range range;
    if (!find_range(call, &range))
        return;
    size_t end = range.first + range.count;
    if (end < range.length)
        list_remove(&range.ref, end, range.length - end, EVENT_NONE);
    if (range.first > 0)
        list_remove(&range.ref, 0, range.first, EVENT_NONE);
    if (range.length > 0)
        key_changed(&range.ref, EVENT_LTRIM);
    reply_ok(call->reply);
}

static void cmd_linsert(struct call *call)
{
    bool after = slice_is(call->argv[2], "after");
    if (!after && !slice_is(call->argv[2], "before")) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    struct key_ref ref;
    size_t length;
    if (!find_list(call, &ref, &length))
        return;
    if (length == 0) {
        reply_integer(call->reply, 0);
        return;
    }
    call_expect(call, length);
    struct element pivot = element_of(call->argv[3]);
    struct list_iterator iterator;
    list_seek(&iterator, ref.entry, 0);
    size_t index = list_search(&iterator, false, length, &pivot, true);
    if (index < length)
        list_insert(&ref, index + after, call->argv[4], EVENT_LINSERT);
    reply_integer(call->reply, index < length ? (int64_t)length + 1 : -1);
}

/* Each run of neighbouring matches goes as one change. */
static size_t remove_matches(struct key_ref *ref, const struct element *wanted, bool backward,
                             size_t limit)
{
    size_t removed = 0;
    for (size_t unseen = list_length(ref->entry); unseen > 0 && removed < limit;) {
        size_t length = list_length(ref->entry);
        struct list_iterator iterator;
        list_seek(&iterator, ref->entry, backward ? unseen : length - unseen);
        unseen -= list_search(&iterator, backward, unseen, wanted, true);
        if (unseen == 0)
            break;
        size_t run =
            1 + list_search(&iterator, backward, MIN(unseen, limit - removed) - 1, wanted, false);
        list_remove(ref, backward ? unseen - run : length - unseen, run, EVENT_NONE);
        unseen -= run;
        removed += run;
    }
    return removed;
}

static void cmd_lrem(struct call *call)
{
    int64_t count;
    struct key_ref ref;
    size_t length;
    if (!call_integer_in(call, 2, -INT64_MAX, INT64_MAX, NULL, &count) ||
        !find_list(call, &ref, &length))
        return;
    call_expect(call, length);
    struct element wanted = element_of(call->argv[3]);
    size_t limit = count == 0 ? length : (size_t)llabs(count);
    size_t removed = length > 0 ? remove_matches(&ref, &wanted, count < 0, limit) : 0;
    if (removed > 0)
        key_changed(&ref, EVENT_LREM);
    reply_integer(call->reply, (int64_t)removed);
}

struct position_query {
    int64_t rank;
    int64_t count; /* -1 if not given; 0 is all */
    int64_t compared_max;
};

static bool parse_position_option(struct call *call, size_t at, struct position_query *query)
{
    struct slice option = at + 1 < call->argc ? call->argv[at] : SLICE("");
    if (slice_is(option, "count"))
        return call_integer_in(call, at + 1, 0, INT64_MAX, "ERR COUNT can't be negative",
                               &query->count);
    if (slice_is(option, "maxlen"))
        return call_integer_in(call, at + 1, 0, INT64_MAX, "ERR MAXLEN can't be negative",
                               &query->compared_max);
    if (!slice_is(option, "rank"))
        return call_fail(call, ERR_SYNTAX);
    return call_integer_in(call, at + 1, -INT64_MAX, INT64_MAX, NULL, &query->rank) &&
           (query->rank != 0 ||
            call_fail(call, "ERR RANK can't be zero: use 1 to start from the first match, 2 from "
                            "the second ... or use negative to start from the end of the list"));
}

/* Returns how many it replied. */
static size_t reply_positions(struct call *call, const struct entry *entry,
                              struct position_query query)
{
    size_t length = list_length(entry);
    size_t limit = query.compared_max > 0 ? MIN((size_t)query.compared_max, length) : length;
    size_t wanted_count = query.count == 0 ? length : (size_t)llabs(query.count);
    bool backward = query.rank < 0;
    call_expect(call, limit);
    struct element wanted = element_of(call->argv[2]);
    struct list_iterator iterator;
    list_seek(&iterator, entry, backward ? length : 0);
    size_t found = 0;
    for (size_t seen = 0, rank = 1; found < wanted_count; seen++, rank++) {
        seen += list_search(&iterator, backward, limit - seen, &wanted, true);
        if (seen == limit)
            break;
        if (rank >= (size_t)llabs(query.rank)) {
            reply_integer(call->reply, (int64_t)(backward ? length - 1 - seen : seen));
            found++;
        }
    }
    return found;
}

static void cmd_lpos(struct call *call)
{
    struct position_query query = {.rank = 1, .count = -1};
    for (size_t at = 3; at < call->argc; at += 2) {
        if (!parse_position_option(call, at, &query))
            return;
    }
    struct key_ref ref;
    if (!call_find_typed(call, call->argv[1], TYPE_LIST, &ref))
        return;
    size_t mark = call->reply->bytes.len;
    size_t found = ref.entry != NULL ? reply_positions(call, ref.entry, query) : 0;
    if (query.count >= 0)
        reply_aggregate_at(call->reply, mark, AGGREGATE_ARRAY, found);
    else if (found == 0)
        reply_null(call->reply);
}

enum {
    PUSHES = CMD_WRITE | CMD_GROWS | CMD_FAST
};

static const struct command rows[] = {
    {"lpush", cmd_lpush, -3, PUSHES, ONE_KEY(KEY_INSERT), "key element [element ...]",
     .summary = "Adds elements at the head of a list."},
    {"rpush", cmd_rpush, -3, PUSHES, ONE_KEY(KEY_INSERT), "key element [element ...]",
     .summary = "Adds elements at the tail of a list."},
    {"lpushx", cmd_lpushx, -3, PUSHES, ONE_KEY(KEY_INSERT), "key element [element ...]",
     .summary = "Adds elements at the head of a list, if it exists.", .would_store = key_exists},
    {"rpushx", cmd_rpushx, -3, PUSHES, ONE_KEY(KEY_INSERT), "key element [element ...]",
     .summary = "Adds elements at the tail of a list, if it exists.", .would_store = key_exists},
    {"llen", cmd_llen, 2, CMD_READ | CMD_FAST, ONE_KEY(KEY_PEEK), "key",
     .summary = "Counts the elements of a list."},
    {"lindex", cmd_lindex, 3, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ), "key index",
     .summary = "Reads the element at an index."},
    {"lset", cmd_lset, 4, CMD_WRITE | CMD_GROWS | CMD_BRIEF, ONE_KEY(KEY_WRITE),
     "key index element", .summary = "Replaces the element at an index.",
     .would_store = key_exists},
    {"lrange", cmd_lrange, 4, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ), "key start stop",
     .summary = "Reads the elements between two indexes."},
    {"ltrim", cmd_ltrim, 4, CMD_WRITE | CMD_BRIEF, ONE_KEY(KEY_DELETE), "key start stop",
     .summary = "Keeps only the elements between two indexes."},
    {"linsert", cmd_linsert, 5, CMD_WRITE | CMD_GROWS | CMD_BRIEF, ONE_KEY(KEY_INSERT),
     "key <BEFORE|AFTER> pivot element", .summary = "Adds an element next to another.",
     .would_store = key_exists},
    {"lrem", cmd_lrem, 4, CMD_WRITE | CMD_BRIEF, ONE_KEY(KEY_DELETE), "key count element",
     .summary = "Removes the elements that equal a value."},
    {"lpos", cmd_lpos, -3, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
     .summary = "Finds the indexes of the elements that equal a value."},
    {0},
};

const struct command_family list_commands = {&GROUP_LIST, rows};
