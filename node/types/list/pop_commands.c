/* List commands that take elements off an end, and their blocking forms. */
#include "node/store/heap/scratch.h"
#include "node/types/call/call.h"
#include "node/types/call/multi_pop.h"
#include "node/types/list/commands.h"
#include "node/types/list/list.h"

#include <sys/param.h>

enum list_end {
    HEAD,
    TAIL
};

static const char *const END_NAMES[] = {[HEAD] = "left", [TAIL] = "right"};

static bool parse_end(struct call *call, size_t position, enum list_end *end)
{
    *end = slice_is(call->argv[position], END_NAMES[HEAD]) ? HEAD : TAIL;
    return slice_is(call->argv[position], END_NAMES[*end]) || call_fail(call, ERR_SYNTAX);
}

static inline void seek_end(struct list_iterator *iterator, const struct entry *entry,
                            enum list_end end)
{
    list_seek(iterator, entry, end == HEAD ? 0 : list_length(entry));
}

static inline struct slice read_inward(struct list_iterator *iterator, enum list_end end)
{
    return end == HEAD ? list_next(iterator) : list_previous(iterator);
}

static inline void remove_at_end(struct key_ref *ref, enum list_end end, size_t count)
{
    size_t length = list_length(ref->entry);
    list_remove(ref, end == HEAD ? 0 : length - count, count,
                end == HEAD ? EVENT_LPOP : EVENT_RPOP);
    if (count == length)
        key_changed(ref, EVENT_NONE);
}

/* Replies each element, with no header. */
static inline void pop_elements(struct call *call, struct key_ref *ref, enum list_end end,
                                size_t count)
{
    struct list_iterator iterator;
    seek_end(&iterator, ref->entry, end);
    for (size_t i = 0; i < count; i++)
        reply_bulk(call->reply, read_inward(&iterator, end));
    remove_at_end(ref, end, count);
}

static void pop_array(struct call *call, struct key_ref *ref, enum list_end end, int64_t wanted)
{
    size_t count = MIN((size_t)wanted, list_length(ref->entry));
    call_expect(call, count);
    reply_array(call->reply, count);
    if (count > 0)
        pop_elements(call, ref, end, count);
}

static inline void pop(struct call *call, enum list_end end)
{
    if (call->argc > 3) {
        call_fail_arity(call);
        return;
    }
    bool counted = call->argc == 3;
    int64_t count = 1;
    struct key_ref ref;
    if ((counted && !call_integer_in(call, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &count)) ||
        !call_find_typed(call, call->argv[1], TYPE_LIST, &ref))
        return;
    if (ref.entry == NULL)
        (counted ? reply_null_array : reply_null)(call->reply);
    else if (counted)
        pop_array(call, &ref, end, count);
    else
        pop_elements(call, &ref, end, 1);
}

static void cmd_lpop(struct call *call)
{
    pop(call, HEAD);
}

static void cmd_rpop(struct call *call)
{
    pop(call, TAIL);
}

/* Pops from the first of the keys that exists: one element if count is 0, else an array of them.
 * False, with no reply, if there is none. */
static bool pop_first(struct call *call, const struct block *keys, enum list_end end, int64_t count)
{
    for (size_t i = keys->first_key; i < keys->first_key + keys->key_count; i++) {
        struct key_ref ref;
        if (!call_find_typed(call, call->argv[i], TYPE_LIST, &ref))
            return true;
        if (ref.entry == NULL)
            continue;
        reply_array(call->reply, 2);
        reply_bulk(call->reply, ref.key);
        if (count == 0)
            pop_elements(call, &ref, end, 1);
        else
            pop_array(call, &ref, end, count);
        return true;
    }
    return false;
}

static void blocking_pop(struct call *call, enum list_end end)
{
    struct block block = {.first_key = 1, .key_count = call->argc - 2, .type = TYPE_LIST};
    if (call_timeout_seconds(call, call->argc - 1, &block.timeout_ms) &&
        !pop_first(call, &block, end, 0))
        call_block(call, block);
}

static void cmd_blpop(struct call *call)
{
    blocking_pop(call, HEAD);
}

static void cmd_brpop(struct call *call)
{
    blocking_pop(call, TAIL);
}

static void cmd_lmpop(struct call *call)
{
    struct multi_pop request;
    if (multi_pop_parse(call, 1, TYPE_LIST, END_NAMES, &request) &&
        !pop_first(call, &request.block, request.end, request.count))
        reply_null_array(call->reply);
}

static void cmd_blmpop(struct call *call)
{
    struct multi_pop request;
    if (multi_pop_parse(call, 2, TYPE_LIST, END_NAMES, &request) &&
        call_timeout_seconds(call, 1, &request.block.timeout_ms) &&
        !pop_first(call, &request.block, request.end, request.count))
        call_block(call, request.block);
}

static void push_at(struct key_ref *ref, enum list_end end, struct slice value)
{
    list_insert(ref, end == HEAD ? 0 : list_length(ref->entry), value,
                end == HEAD ? EVENT_LPUSH : EVENT_RPUSH);
}

static void rotate(struct key_ref *ref, enum list_end to, struct slice value)
{
    struct scratch scratch;
    char *copy = scratch_open(&scratch, value.len);
    slice_copy_to(copy, value);
    push_at(ref, to, (struct slice){copy, value.len});
    scratch_close(&scratch);
}

/* timeout_position is 0 for a command that does not block. */
static void move(struct call *call, enum list_end from, enum list_end to, size_t timeout_position)
{
    struct block block = {.first_key = 1, .key_count = 1, .type = TYPE_LIST};
    struct key_ref source;
    if ((timeout_position > 0 &&
         !call_timeout_seconds(call, timeout_position, &block.timeout_ms)) ||
        !call_find_typed(call, call->argv[1], TYPE_LIST, &source))
        return;
    if (source.entry == NULL) {
        if (timeout_position > 0 && call->origin == ORIGIN_CLIENT)
            call_block(call, block);
        else
            reply_null(call->reply);
        return;
    }
    bool rotates = slice_equal(call->argv[1], call->argv[2]);
    struct key_ref target;
    if (!rotates && !call_find_or_create(call, call->argv[2], TYPE_LIST, &target))
        return;
    struct list_iterator iterator;
    seek_end(&iterator, source.entry, from);
    struct slice value = read_inward(&iterator, from);
    reply_bulk(call->reply, value);
    if (rotates)
        rotate(&source, to, value);
    else
        push_at(&target, to, value);
    remove_at_end(&source, from, 1);
}

static void cmd_lmove(struct call *call)
{
    enum list_end from;
    enum list_end to;
    if (parse_end(call, 3, &from) && parse_end(call, 4, &to))
        move(call, from, to, call->argc > 5 ? 5 : 0);
}

static void cmd_rpoplpush(struct call *call)
{
    move(call, TAIL, HEAD, call->argc > 3 ? 3 : 0);
}

enum {
    BLOCKING_POP = CMD_WRITE | CMD_BLOCKING | CMD_BRIEF
};

// clang-format off
#define MOVE_KEYS TWO_KEYS(KEY_TAKE, KEY_INSERT)
#define KEYS_BEFORE_TIMEOUT {{1, -2, 1, KEY_TAKE}}
// clang-format on

static const struct command rows[] = {
    {"lpop", cmd_lpop, -2, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_TAKE), "key [count]",
     .summary = "Takes elements off the head of a list."},
    {"rpop", cmd_rpop, -2, CMD_WRITE | CMD_FAST, ONE_KEY(KEY_TAKE), "key [count]",
     .summary = "Takes elements off the tail of a list."},
    {"blpop", cmd_blpop, -3, BLOCKING_POP, KEYS_BEFORE_TIMEOUT, "key [key ...] timeout",
     .summary = "Takes the head of the first list that exists, or waits for one."},
    {"brpop", cmd_brpop, -3, BLOCKING_POP, KEYS_BEFORE_TIMEOUT, "key [key ...] timeout",
     .summary = "Takes the tail of the first list that exists, or waits for one."},
    {"lmpop", cmd_lmpop, -4, CMD_WRITE | CMD_BRIEF, .keys = {COUNTED_KEYS(1, KEY_TAKE)},
     "numkeys key [key ...] <LEFT|RIGHT> [COUNT count]",
     .summary = "Takes elements off the first list that exists."},
    {"blmpop", cmd_blmpop, -5, BLOCKING_POP, .keys = {COUNTED_KEYS(2, KEY_TAKE)},
     "timeout numkeys key [key ...] <LEFT|RIGHT> [COUNT count]",
     .summary = "Takes elements off the first list that exists, or waits for one."},
    {"lmove", cmd_lmove, 5, CMD_WRITE | CMD_GROWS | CMD_BRIEF, MOVE_KEYS,
     "source destination <LEFT|RIGHT> <LEFT|RIGHT>",
     .summary = "Moves an element from an end of one list to an end of another."},
    {"blmove", cmd_lmove, 6, BLOCKING_POP | CMD_GROWS, MOVE_KEYS,
     "source destination <LEFT|RIGHT> <LEFT|RIGHT> timeout",
     .summary = "Moves an element from one list to another, or waits for one."},
    {"rpoplpush", cmd_rpoplpush, 3, CMD_WRITE | CMD_GROWS | CMD_BRIEF, MOVE_KEYS,
     "source destination", .summary = "Moves the tail of one list to the head of another."},
    {"brpoplpush", cmd_rpoplpush, 4, BLOCKING_POP | CMD_GROWS, MOVE_KEYS,
     "source destination timeout",
     .summary = "Moves the tail of one list to the head of another, or waits for one."},
    {0},
};

const struct command_family list_pop_commands = {&GROUP_LIST, rows};
