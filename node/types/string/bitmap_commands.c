/* Commands that count, find and combine the bits of strings. */
#include "node/store/heap/scratch.h"
#include "node/types/call/call.h"
#include "node/types/string/bits.h"
#include "node/types/string/commands.h"
#include "node/types/string/string_value.h"

#include <sys/param.h>

enum {
    /* BITOP takes all operands through this much at a time, which stays in the cache. */
    TILE_BYTES = 16 * 1024,
    BYTES_PER_STEP = 256,
};

/* Both ends may count from the string's end. */
struct given_range {
    int64_t first;
    int64_t last;
    int64_t unit_bits;
};

#define WHOLE_STRING ((struct given_range){0, -1, 8})

static bool parse_unit(struct call *call, size_t at, struct given_range *given)
{
    if (at >= call->argc || slice_is(call->argv[at], "byte"))
        return true;
    given->unit_bits = 1;
    return slice_is(call->argv[at], "bit") || call_fail(call, ERR_SYNTAX);
}

/* False if the range is empty. */
static bool resolve(struct given_range given, struct slice string, struct bit_range *range)
{
    int64_t unit = given.unit_bits;
    int64_t len = (int64_t)string.len * (unit == 1 ? 8 : 1);
    int64_t first = given.first < 0 ? MAX(given.first + len, 0) : given.first;
    int64_t last = MIN(given.last < 0 ? MAX(given.last + len, 0) : given.last, len - 1);
    if (first > last)
        return false;
    *range = (struct bit_range){(uint64_t)(first * unit), (uint64_t)((last + 1) * unit - 1)};
    return true;
}

static void cmd_bitcount(struct call *call)
{
    if (call->argc == 3 || call->argc > 5) {
        call_fail(call, ERR_SYNTAX);
        return;
    }
    struct given_range given = WHOLE_STRING;
    struct key_ref ref;
    if ((call->argc > 2 && (!call_integer(call, 2, &given.first) ||
                            !call_integer(call, 3, &given.last) || !parse_unit(call, 4, &given))) ||
        !call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    struct slice string = string_or_empty(ref.entry);
    struct bit_range range;
    call_expect(call, string.len / BYTES_PER_STEP);
    bool is_empty =
        (given.first < 0 && given.last < given.first) || !resolve(given, string, &range);
    reply_integer(call->reply, is_empty ? 0 : (int64_t)bits_count(string.data, range));
}

static bool parse_search(struct call *call, int64_t *bit, struct given_range *given)
{
    return call_integer(call, 2, bit) &&
           (*bit == 0 || *bit == 1 || call_fail(call, "ERR The bit argument must be 1 or 0.")) &&
           (call->argc <= 6 || call_fail(call, ERR_SYNTAX)) &&
           (call->argc <= 3 || call_integer(call, 3, &given->first)) &&
           parse_unit(call, 5, given) && (call->argc <= 4 || call_integer(call, 4, &given->last));
}

static void cmd_bitpos(struct call *call)
{
    int64_t bit;
    struct given_range given = WHOLE_STRING;
    struct key_ref ref;
    if (!parse_search(call, &bit, &given) ||
        !call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        return;
    struct slice string = string_or_empty(ref.entry);
    struct bit_range range;
    call_expect(call, string.len / BYTES_PER_STEP);
    if (!resolve(given, string, &range)) {
        reply_integer(call->reply, ref.entry == NULL && bit == 0 ? 0 : -1);
        return;
    }
    uint64_t found = bits_find(string.data, range, bit);
    /* Without an end, the string goes on in zeroes. */
    bool counts = found <= range.last || (bit == 0 && call->argc <= 4);
    reply_integer(call->reply, counts ? (int64_t)found : -1);
}

enum operand_roles {
    ALL_ALIKE,
    FIRST_AGAINST_REST, /* the first is combined with the union of the others */
    EXACTLY_ONE,
};

struct operation {
    const char *name;
    enum operand_roles roles;
    enum bit_operation bits;
};

static const struct operation *parse_operation(struct call *call)
{
    static const struct operation OPERATIONS[] = {
        {"and", ALL_ALIKE, BITS_AND},
        {"or", ALL_ALIKE, BITS_OR},
        {"xor", ALL_ALIKE, BITS_XOR},
        {"not", ALL_ALIKE, BITS_NOT},
        {"diff", FIRST_AGAINST_REST, BITS_FIRST_ONLY},
        {"diff1", FIRST_AGAINST_REST, BITS_SECOND_ONLY},
        {"andor", FIRST_AGAINST_REST, BITS_AND},
        {"one", EXACTLY_ONE, BITS_XOR},
    };
    const struct operation *each = OPERATIONS;
    while (each < OPERATIONS + COUNT_OF(OPERATIONS) && !slice_is(call->argv[1], each->name))
        each++;
    if (each == OPERATIONS + COUNT_OF(OPERATIONS)) {
        call_fail(call, ERR_SYNTAX);
    } else if (each->bits == BITS_NOT && call->argc != 4) {
        call_fail(call, "ERR BITOP NOT must be called with a single source key.");
    } else if (each->roles == FIRST_AGAINST_REST && call->argc == 4) {
        struct buffer name = {0};
        command_append_upper_case(&name, call->argv[1]);
        reply_errorf(call->reply, "ERR BITOP %.*s must be called with at least two source keys.",
                     SLICE_FORMAT(name));
        buffer_free(&name);
    } else {
        return each;
    }
    return NULL;
}

static int longer_first(const void *a, const void *b)
{
    size_t a_len = ((const struct slice *)a)->len;
    size_t b_len = ((const struct slice *)b)->len;
    return (a_len < b_len) - (a_len > b_len);
}

/* The operands are sorted, longest first; a shorter one goes on in zeroes. */
static void combine_all(enum bit_operation operation, char *result, const struct slice *operands,
                        size_t count)
{
    size_t len = operands[0].len;
    if (operation == BITS_NOT) {
        bits_combine(operation, result, operands[0].data, operands[0].data, len);
        return;
    }
    if (operation == BITS_AND) {
        memset(result + operands[count - 1].len, 0, len - operands[count - 1].len);
        len = operands[count - 1].len;
    }
    for (size_t at = 0, end; at < len; at = end) {
        while (operands[count - 1].len <= at)
            count--;
        end = MIN(at + TILE_BYTES, operands[count - 1].len);
        const char *so_far = operands[0].data + at;
        for (size_t i = 1; i < count; i++, so_far = result + at)
            bits_combine(operation, result + at, so_far, operands[i].data + at, end - at);
        if (count == 1)
            memcpy(result + at, so_far, end - at);
    }
}

/* The part of an operand that lies in the tile from there. */
static struct slice tile_of(struct slice operand, size_t at)
{
    at = MIN(at, operand.len);
    return (struct slice){operand.data + at, MIN((size_t)TILE_BYTES, operand.len - at)};
}

/* The operands after the first are sorted. */
static void combine_with_union(enum bit_operation operation, char *result, size_t len,
                               const struct slice *operands, size_t count)
{
    struct slice first = operands[0];
    struct slice rest = operands[1];
    if (count > 2) {
        combine_all(BITS_OR, result, operands + 1, count - 1);
        rest.data = result;
    }
    size_t shared = MIN(first.len, rest.len);
    bits_combine(operation, result, first.data, rest.data, shared);
    bool first_is_longer = first.len > rest.len;
    if (operation == (first_is_longer ? BITS_FIRST_ONLY : BITS_SECOND_ONLY))
        memmove(result + shared, (first_is_longer ? first : rest).data + shared, len - shared);
    else
        memset(result + shared, 0, len - shared);
}

/* The operands are sorted. A bit that two of them have is noted, and cleared at the end. */
static void keep_single_bits(char *result, const struct slice *operands, size_t count)
{
    char repeated[TILE_BYTES];
    char shared[TILE_BYTES];
    for (size_t at = 0; at < operands[0].len; at += TILE_BYTES) {
        struct slice longest = tile_of(operands[0], at);
        char *seen = memcpy(result + at, longest.data, longest.len);
        memset(repeated, 0, longest.len);
        for (size_t i = 1; i < count && operands[i].len > at; i++) {
            struct slice tile = tile_of(operands[i], at);
            bits_combine(BITS_AND, shared, seen, tile.data, tile.len);
            bits_combine(BITS_OR, repeated, repeated, shared, tile.len);
            bits_combine(BITS_OR, seen, seen, tile.data, tile.len);
        }
        bits_combine(BITS_FIRST_ONLY, seen, seen, repeated, longest.len);
    }
}

static void operate(struct call *call, const struct operation *operation, struct slice *operands)
{
    size_t count = call->argc - 3;
    size_t len = 0;
    struct key_ref ref;
    for (size_t i = 0; i < count; i++) {
        if (!call_find_typed(call, call->argv[3 + i], TYPE_STRING, &ref))
            return;
        operands[i] = string_or_empty(ref.entry);
        len = MAX(len, operands[i].len);
    }
    size_t fixed = operation->roles == FIRST_AGAINST_REST;
    qsort(operands + fixed, count - fixed, sizeof *operands, longer_first);
    ref = call_find(call, call->argv[2]);
    if (len > 0) {
        struct entry *result = entry_create(call->store->heap, ref.key, len, NO_DEADLINE);
        if (operation->roles == FIRST_AGAINST_REST)
            combine_with_union(operation->bits, entry_value_bytes(result), len, operands, count);
        else if (operation->roles == EXACTLY_ONE && count > 2)
            keep_single_bits(entry_value_bytes(result), operands, count);
        else
            combine_all(operation->bits, entry_value_bytes(result), operands, count);
        key_adopt_string(&ref, result, EVENT_SET);
    } else if (ref.entry != NULL) {
        key_delete(&ref, EVENT_DEL);
    }
    reply_integer(call->reply, (int64_t)len);
}

static void cmd_bitop(struct call *call)
{
    const struct operation *operation = parse_operation(call);
    if (operation == NULL)
        return;
    struct scratch scratch;
    void *operands = scratch_open(&scratch, call->argc * sizeof(struct slice));
    operate(call, operation, operands);
    scratch_close(&scratch);
}

static const struct command rows[] = {
    {"bitcount", cmd_bitcount, -2, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     "key [start end [BYTE|BIT]]", .summary = "Counts the bits of a string that are set."},
    {"bitpos", cmd_bitpos, -3, CMD_READ | CMD_BRIEF, ONE_KEY(KEY_READ),
     "key bit [start [end [BYTE|BIT]]]",
     .summary = "Finds the first bit of a string that is set, or clear."},
    {"bitop", cmd_bitop, -4, CMD_WRITE | CMD_GROWS,
     .keys = {{2, 2, 1, KEY_OVERWRITE}, {3, -1, 1, KEY_READ}},
     "<AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE> destkey key [key ...]",
     .summary = "Combines strings bit by bit, and stores the result."},
    {0},
};

const struct command_family bitmap_commands = {&GROUP_BITMAP, rows};
