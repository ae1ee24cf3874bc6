/* Commands that read and write single bits, and integers of any width, in a string. */
#include "node/store/heap/scratch.h"
#include "node/types/call/call.h"
#include "node/types/string/commands.h"
#include "node/types/string/string_value.h"
#include "proto/number.h"

#include <sys/param.h>

struct field {
    uint64_t offset;
    unsigned width;
    bool is_signed;
};

static size_t end_byte(struct field field)
{
    return (field.offset + field.width + 7) / 8;
}

/* The bytes that a field touches, as one number. The string goes on in zeroes. */
static inline unsigned __int128 load_window(struct slice string, struct field field)
{
    unsigned __int128 window = 0;
    for (size_t i = field.offset / 8; i < end_byte(field); i++)
        window = window << 8 | (i < string.len ? (uint8_t)string.data[i] : 0U);
    return window;
}

static unsigned shift_in_window(struct field field)
{
    return (unsigned)(end_byte(field) * 8 - field.offset - field.width);
}

/* What the field makes of the low bits of a number. */
static int64_t wrap(struct field field, uint64_t bits)
{
    unsigned unused = 64 - field.width;
    return field.is_signed ? (int64_t)(bits << unused) >> unused
                           : (int64_t)(bits << unused >> unused);
}

static inline int64_t read_field(const struct entry *entry, struct field field)
{
    return wrap(field,
                (uint64_t)(load_window(string_or_empty(entry), field) >> shift_in_window(field)));
}

static inline void write_field(struct key_ref *ref, struct field field, int64_t value,
                               enum event event)
{
    unsigned shift = shift_in_window(field);
    unsigned __int128 mask = (unsigned __int128)(UINT64_MAX >> (64 - field.width)) << shift;
    unsigned __int128 window = (load_window(entry_value(ref->entry), field) & ~mask) |
                               ((unsigned __int128)(uint64_t)value << shift & mask);
    char bytes[sizeof window];
    size_t len = end_byte(field) - field.offset / 8;
    for (size_t i = len; i > 0; i--, window >>= 8)
        bytes[i - 1] = (char)window;
    string_patch(ref, field.offset / 8, (struct slice){bytes, len}, event);
}

/* With may_count_fields, "#3" is the fourth field of this width. */
static bool parse_offset(struct call *call, size_t at, bool may_count_fields, struct field *field)
{
    struct slice text = call->argv[at];
    bool counts_fields = may_count_fields && text.len > 0 && text.data[0] == '#';
    size_t bytes_max =
        MIN(call->host->config->proto_max_bulk_len, STRING_LEN_MAX - sizeof(int64_t));
    int64_t number;
    return (number_parse_integer(slice_after(text, counts_fields), &number) &&
            !__builtin_mul_overflow(number, counts_fields ? field->width : 1, &field->offset) &&
            field->offset / 8 < bytes_max) ||
           call_fail(call, "ERR bit offset is not an integer or out of range");
}

static inline bool may_lengthen(struct call *call, const struct key_ref *ref, size_t len)
{
    size_t old_len = string_or_empty(ref->entry).len;
    return len <= old_len || call_allows_growth(call, old_len, len);
}

static void cmd_getbit(struct call *call)
{
    struct field bit = {.width = 1};
    struct key_ref ref;
    if (parse_offset(call, 2, false, &bit) &&
        call_find_typed(call, call->argv[1], TYPE_STRING, &ref))
        reply_integer(call->reply, read_field(ref.entry, bit));
}

static void cmd_setbit(struct call *call)
{
    struct field bit = {.width = 1};
    int64_t value;
    struct key_ref ref;
    if (!parse_offset(call, 2, false, &bit) ||
        !call_integer_in(call, 3, 0, 1, "ERR bit is not an integer or out of range", &value) ||
        !call_fits_maxmemory(call, end_byte(bit)) ||
        !call_find_typed(call, call->argv[1], TYPE_STRING, &ref) ||
        !may_lengthen(call, &ref, end_byte(bit)))
        return;
    if (ref.entry == NULL)
        key_set_string(&ref, SLICE(""), NO_DEADLINE, EVENT_NONE);
    int64_t old = read_field(ref.entry, bit);
    if (old != value || end_byte(bit) > entry_value(ref.entry).len)
        write_field(&ref, bit, value, EVENT_SETBIT);
    reply_integer(call->reply, old);
}

enum overflow {
    OVERFLOW_WRAP,
    OVERFLOW_SATURATE,
    OVERFLOW_FAIL
};

struct step {
    enum {
        STEP_GET,
        STEP_SET,
        STEP_INCREMENT
    } kind;
    enum overflow overflow;
    struct field field;
    int64_t operand;
};

struct plan {
    struct step *steps;
    size_t count;
    size_t written_len; /* the string must be this long; 0 if nothing is written */
};

static bool parse_type(struct call *call, size_t at, struct field *field)
{
    struct slice text = call->argv[at];
    int64_t width;
    field->is_signed = text.len > 0 && text.data[0] == 'i';
    if (text.len == 0 || (!field->is_signed && text.data[0] != 'u') ||
        !number_parse_integer(slice_after(text, 1), &width) || width < 1 ||
        width > 63 + field->is_signed)
        return call_fail(call, "ERR Invalid bitfield type. Use something like i16 u8. Note that "
                               "u64 is not supported but i64 is.");
    field->width = (unsigned)width;
    return true;
}

static bool parse_overflow(struct call *call, struct slice name, enum overflow *overflow)
{
    *overflow = slice_is(name, "sat")    ? OVERFLOW_SATURATE
                : slice_is(name, "fail") ? OVERFLOW_FAIL
                                         : OVERFLOW_WRAP;
    return *overflow != OVERFLOW_WRAP || slice_is(name, "wrap") ||
           call_fail(call, "ERR Invalid OVERFLOW type specified");
}

/* Moves *at to the step's last argument. */
static bool parse_step(struct call *call, size_t *at, struct step *step)
{
    struct slice name = call->argv[*at];
    step->kind = slice_is(name, "get")   ? STEP_GET
                 : slice_is(name, "set") ? STEP_SET
                                         : STEP_INCREMENT;
    if (*at + (step->kind == STEP_GET ? 2 : 3) >= call->argc ||
        (step->kind == STEP_INCREMENT && !slice_is(name, "incrby")))
        return call_fail(call, ERR_SYNTAX);
    return parse_type(call, ++*at, &step->field) && parse_offset(call, ++*at, true, &step->field) &&
           (step->kind == STEP_GET || call_integer(call, ++*at, &step->operand));
}

static bool parse_plan(struct call *call, struct plan *plan)
{
    struct step step = {.overflow = OVERFLOW_WRAP, .field = {.width = 1}};
    for (size_t at = 2; at < call->argc; at++) {
        if (at + 1 < call->argc && slice_is(call->argv[at], "overflow")) {
            if (!parse_overflow(call, call->argv[++at], &step.overflow))
                return false;
            continue;
        }
        if (!parse_step(call, &at, &step))
            return false;
        if (step.kind != STEP_GET)
            plan->written_len = MAX(plan->written_len, end_byte(step.field));
        plan->steps[plan->count++] = step;
    }
    return plan->written_len == 0 || (call->command->flags & CMD_WRITE) != 0 ||
           call_fail(call, "ERR BITFIELD_RO only supports the GET subcommand");
}

/* False if the result does not fit and the step is to fail then. */
static bool compute(const struct step *step, int64_t old, int64_t *result)
{
    struct field field = step->field;
    __int128 max = ((__int128)1 << (field.width - field.is_signed)) - 1;
    __int128 min = field.is_signed ? -max - 1 : 0;
    __int128 exact = step->kind == STEP_INCREMENT ? (__int128)old + step->operand
                     : field.is_signed            ? (__int128)step->operand
                                                  : (__int128)(uint64_t)step->operand;
    *result = step->overflow == OVERFLOW_WRAP ? wrap(field, (uint64_t)exact)
                                              : (int64_t)MAX(min, MIN(exact, max));
    return step->overflow != OVERFLOW_FAIL || *result == exact;
}

static void carry_out(struct call *call, struct key_ref *ref, const struct plan *plan)
{
    bool grows = plan->written_len > string_or_empty(ref->entry).len;
    if (grows && ref->entry == NULL)
        key_set_string(ref, SLICE(""), NO_DEADLINE, EVENT_NONE);
    if (grows)
        string_patch(ref, plan->written_len - 1, SLICE("\0"), EVENT_NONE);
    bool has_changed = false;
    reply_array(call->reply, plan->count);
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        int64_t old = read_field(ref->entry, step->field);
        int64_t result = old;
        if (step->kind != STEP_GET && !compute(step, old, &result)) {
            reply_null(call->reply);
            continue;
        }
        if (result != old)
            write_field(ref, step->field, result, EVENT_NONE);
        has_changed |= result != old || (grows && step->kind != STEP_GET);
        reply_integer(call->reply, step->kind == STEP_INCREMENT ? result : old);
    }
    if (has_changed)
        key_announce(ref, EVENT_SETBIT);
}

static void cmd_bitfield(struct call *call)
{
    struct scratch scratch;
    struct plan plan = {.steps =
                            (void *)scratch_open(&scratch, call->argc / 3 * sizeof *plan.steps)};
    struct key_ref ref;
    if (parse_plan(call, &plan) && call_fits_maxmemory(call, plan.written_len) &&
        call_find_typed(call, call->argv[1], TYPE_STRING, &ref) &&
        may_lengthen(call, &ref, plan.written_len))
        carry_out(call, &ref, &plan);
    scratch_close(&scratch);
}

static enum key_access bitfield_access(const struct slice *argv, size_t argc)
{
    for (size_t at = 2; at < argc;) {
        size_t len = slice_is(argv[at], "get") ? 3 : slice_is(argv[at], "overflow") ? 2 : 0;
        if (len == 0 || len > argc - at)
            return KEY_READ_WRITE;
        at += len;
    }
    return KEY_READ;
}

static const struct command rows[] = {
    {"getbit", cmd_getbit, 3, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ), "key offset",
     .summary = "Reads one bit of a string."},
    {"setbit", cmd_setbit, 4, CMD_WRITE | CMD_GROWS | CMD_BRIEF, ONE_KEY(KEY_READ_WRITE),
     "key offset value", .summary = "Sets or clears one bit of a string."},
    {"bitfield", cmd_bitfield, -2, CMD_WRITE | CMD_GROWS | CMD_BRIEF, ONE_KEY(KEY_READ_WRITE),
     "key [GET encoding offset|SET encoding offset value|INCRBY encoding offset increment|"
     "OVERFLOW <WRAP|SAT|FAIL> ...]",
     .summary = "Reads, sets and adds to integers of any width in a string.",
     .access_for = bitfield_access},
    {"bitfield_ro", cmd_bitfield, -2, CMD_READ | CMD_FAST, ONE_KEY(KEY_READ),
     "key [GET encoding offset ...]", .summary = "Reads integers of any width in a string."},
    {0},
};

const struct command_family bitfield_commands = {&GROUP_BITMAP, rows};
