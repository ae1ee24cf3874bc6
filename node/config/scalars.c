/* The kinds of value that are one number, one choice or one text. */
#include "node/config/directive.h"

#include "node/config/text_file.h"
#include "proto/memory.h"
#include "proto/number.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

/* Larger units of each base come first, so that the first that divides a size is the best. */
static const struct {
    const char *suffix;
    size_t bytes;
} units[] = {
    {"gb", 1 << 30},   {"mb", 1 << 20}, {"kb", 1 << 10}, {"", 1},
    {"g", 1000000000}, {"m", 1000000},  {"k", 1000},     {"b", 1},
};

bool value_refuse(const struct value_input *input, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(input->error, format, arguments);
    va_end(arguments);
    return false;
}

bool value_read_integer(struct slice word, int64_t min, int64_t max, int64_t *number)
{
    return number_parse_integer(word, number) && *number >= min && *number <= max;
}

bool value_read_bytes(struct slice word, size_t *bytes)
{
    size_t digits = 0;
    while (digits < word.len && word.data[digits] >= '0' && word.data[digits] <= '9')
        digits++;
    int64_t count;
    if (!number_parse_integer((struct slice){word.data, digits}, &count))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (slice_is(slice_after(word, digits), units[i].suffix)) {
            bool overflows = __builtin_mul_overflow(count, units[i].bytes, &count);
            *bytes = (size_t)count;
            return !overflows;
        }
    }
    return false;
}

void value_write_bytes(const struct value_output *output, size_t bytes)
{
    size_t unit = 0;
    while (units[unit].bytes > 1 &&
           (!output->for_file || bytes == 0 || bytes % units[unit].bytes != 0))
        unit++;
    buffer_printf(output->text, "%zu%s", bytes / units[unit].bytes, units[unit].suffix);
}

void value_write_word(const struct value_output *output, struct slice word)
{
    if (output->for_file)
        text_append_word(output->text, word);
    else
        buffer_append(output->text, word);
}

bool value_replace_text(const struct value_input *input, struct slice word, char **text)
{
    if (memchr(word.data, '\0', word.len) != NULL)
        return value_refuse(input, "argument must not contain a NUL byte");
    char *copy = memory_copy_text(word);
    free(*text);
    *text = copy;
    return true;
}

/* Numeric fields are 32 or 64 bits wide, and only the wide ones can be negative. */
static void store_number(const struct directive *directive, void *field, int64_t number)
{
    if (directive->size == sizeof(int64_t))
        *(int64_t *)field = number;
    else
        *(uint32_t *)field = (uint32_t)number;
}

static int64_t load_number(const struct directive *directive, const void *field)
{
    return directive->size == sizeof(int64_t) ? *(const int64_t *)field : *(const uint32_t *)field;
}

static bool store_in_range(const struct value_input *input, void *field, int64_t number)
{
    const struct directive *directive = input->directive;
    if ((directive->flags & CAPPED) != 0 && number > directive->max)
        number = directive->max;
    if (number < directive->min || number > directive->max)
        return value_refuse(input, "argument must be between %" PRId64 " and %" PRId64 " inclusive",
                            directive->min, directive->max);
    store_number(directive, field, number);
    return true;
}

static bool parse_flag(const struct value_input *input, void *field)
{
    bool yes = slice_is(input->words[0], "yes");
    if (!yes && !slice_is(input->words[0], "no"))
        return value_refuse(input, "argument must be 'yes' or 'no'");
    *(bool *)field = yes;
    return true;
}

static void format_flag(const struct value_output *output, const void *field)
{
    buffer_append(output->text, *(const bool *)field ? SLICE("yes") : SLICE("no"));
}

static bool parse_integer(const struct value_input *input, void *field)
{
    int64_t number;
    if (!number_parse_integer(input->words[0], &number))
        return value_refuse(input, "argument couldn't be parsed into an integer");
    return store_in_range(input, field, number);
}

static void format_integer(const struct value_output *output, const void *field)
{
    buffer_printf(output->text, "%" PRId64, load_number(output->directive, field));
}

static bool parse_bytes(const struct value_input *input, void *field)
{
    size_t bytes;
    if (!value_read_bytes(input->words[0], &bytes))
        return value_refuse(input, "argument must be a memory value");
    return store_in_range(input, field, (int64_t)bytes);
}

static void format_bytes(const struct value_output *output, const void *field)
{
    value_write_bytes(output, *(const size_t *)field);
}

static bool parse_octal(const struct value_input *input, void *field)
{
    char *text = memory_copy_text(input->words[0]);
    char *end;
    unsigned long mode = strtoul(text, &end, 8);
    bool valid = end > text && end == text + input->words[0].len && mode <= 0777;
    free(text);
    if (!valid)
        return value_refuse(input, "argument must be an octal number up to 777");
    *(unsigned *)field = (unsigned)mode;
    return true;
}

static void format_octal(const struct value_output *output, const void *field)
{
    buffer_printf(output->text, "%o", *(const unsigned *)field);
}

/* The data is NULL past the last choice. */
static struct slice choice_at(const struct directive *directive, int index)
{
    const char *start = directive->choices;
    for (; index > 0; index--) {
        start = strchr(start, ' ');
        if (start == NULL)
            return (struct slice){0};
        start++;
    }
    return (struct slice){start, strcspn(start, " ")};
}

static int find_choice(const struct value_input *input, struct slice word)
{
    struct slice choice;
    for (int i = 0; (choice = choice_at(input->directive, i)).data != NULL; i++)
        if (choice.len == word.len && strncasecmp(choice.data, word.data, word.len) == 0)
            return i;
    const char *separator = "argument(s) must be one of the following: ";
    for (int i = 0; (choice = choice_at(input->directive, i)).data != NULL; i++) {
        if (choice.len > 0) {
            value_refuse(input, "%s%.*s", separator, SLICE_FORMAT(choice));
            separator = ", ";
        }
    }
    return -1;
}

static bool parse_choice(const struct value_input *input, void *field)
{
    int index = find_choice(input, input->words[0]);
    if (index >= 0)
        store_number(input->directive, field, index);
    return index >= 0;
}

static void format_choice(const struct value_output *output, const void *field)
{
    int index = (int)load_number(output->directive, field);
    value_write_word(output, choice_at(output->directive, index));
}

/* The first choice stands for no bit at all. */
static bool parse_bits(const struct value_input *input, void *field)
{
    unsigned bits = 0;
    for (size_t i = 0; i < input->count; i++) {
        int index = find_choice(input, input->words[i]);
        if (index < 0)
            return false;
        bits |= (1U << index) >> 1;
    }
    *(unsigned *)field = bits;
    return true;
}

static bool parse_shutdown_options(const struct value_input *input, void *field)
{
    unsigned bits;
    if (!parse_bits(input, &bits))
        return false;
    if ((bits & SHUTDOWN_SAVE) != 0 && (bits & SHUTDOWN_NOSAVE) != 0)
        return value_refuse(input, "shutdown options SAVE and NOSAVE can't be used simultaneously");
    *(unsigned *)field = bits;
    return true;
}

static void format_bits(const struct value_output *output, const void *field)
{
    unsigned bits = *(const unsigned *)field;
    if (bits == 0)
        value_write_word(output, choice_at(output->directive, 0));
    for (; bits != 0; bits &= bits - 1) {
        value_write_word(output, choice_at(output->directive, __builtin_ffs((int)bits)));
        if ((bits & (bits - 1)) != 0)
            buffer_append_byte(output->text, ' ');
    }
}

static bool parse_text(const struct value_input *input, void *field)
{
    return value_replace_text(input, input->words[0], field);
}

void value_format_text(const struct value_output *output, const void *field)
{
    value_write_word(output, slice_of(*(char *const *)field));
}

void value_release_text(void *field)
{
    free(*(char **)field);
}

static bool parse_phrase(const struct value_input *input, void *field)
{
    struct buffer phrase = {0};
    text_append_words(&phrase, input->words, input->count);
    bool valid = value_replace_text(input, buffer_slice(&phrase), field);
    buffer_free(&phrase);
    return valid;
}

static bool parse_file_name(const struct value_input *input, void *field)
{
    struct slice name = input->words[0];
    if (name.len == 0 || memchr(name.data, '/', name.len) || memchr(name.data, '\\', name.len) ||
        slice_is(name, ".") || slice_is(name, ".."))
        return value_refuse(input, "%s can't be a path, just a filename", input->directive->name);
    return parse_text(input, field);
}

static bool parse_directory(const struct value_input *input, void *field)
{
    char *given = NULL;
    if (!value_replace_text(input, input->words[0], &given))
        return false;
    char *path = realpath(given, NULL);
    int cause = path == NULL ? errno : ENOTDIR;
    free(given);
    struct stat status;
    bool valid = path != NULL && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (valid)
        value_replace_text(input, slice_of(path), field);
    free(path);
    return valid || value_refuse(input, "%s", strerror(cause));
}

const struct value_kind kind_flag = {parse_flag, format_flag, NULL, false};
const struct value_kind kind_integer = {parse_integer, format_integer, NULL, false};
const struct value_kind kind_bytes = {parse_bytes, format_bytes, NULL, false};
const struct value_kind kind_octal = {parse_octal, format_octal, NULL, false};
const struct value_kind kind_choice = {parse_choice, format_choice, NULL, false};
const struct value_kind kind_bits = {parse_bits, format_bits, NULL, true};
const struct value_kind kind_shutdown_options = {parse_shutdown_options, format_bits, NULL, true};
const struct value_kind kind_text = {parse_text, value_format_text, value_release_text, false};
const struct value_kind kind_phrase = {parse_phrase, value_format_text, value_release_text, true};
const struct value_kind kind_file_name = {parse_file_name, value_format_text, value_release_text,
                                          false};
const struct value_kind kind_directory = {parse_directory, value_format_text, value_release_text,
                                          false};
