#include "proto/number.h"

#include "proto/charconv.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool number_parse_unsigned(struct slice text, uint64_t *value)
{
    uint64_t total = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = (unsigned char)text.data[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, digit, &total))
            return false;
    }
    *value = total;
    return text.len > 0;
}

bool number_parse_integer(struct slice text, int64_t *value)
{
    if (text.len == 0)
        return false;
    bool negative = text.data[0] == '-';
    struct slice digits = slice_after(text, negative);
    uint64_t magnitude;
    if (digits.len == 0 || (digits.data[0] == '0' && text.len > 1) ||
        !number_parse_unsigned(digits, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool number_parse_long_double(struct slice text, long double *value)
{
    int64_t integer;
    if (number_parse_integer(text, &integer)) {
        *value = (long double)integer;
        return true;
    }
    char terminated[NUMBER_LONG_TEXT_MAX];
    if (text.len == 0 || text.len >= sizeof terminated || isspace((unsigned char)text.data[0]))
        return false;
    *slice_copy_to(terminated, text) = '\0';
    char *end;
    errno = 0;
    *value = strtold(terminated, &end);
    bool out_of_range = errno == ERANGE && (isinf(*value) || *value == 0);
    return end == terminated + text.len && !out_of_range && !isnan(*value);
}

bool number_parse_double(struct slice text, double *value)
{
    if (text.len == 0)
        return false;
    if (charconv_parse(text.data, text.data + text.len, value))
        return !isnan(*value);

    /* Redis also takes a plus sign and hexadecimal. */
    long double wide;
    if (!number_parse_long_double(text, &wide))
        return false;
    *value = (double)wide;
    return (isinf(*value) != 0) == (isinf(wide) != 0) && (*value == 0) == (wide == 0);
}

struct slice number_format_unsigned(char *room, uint64_t value)
{
    size_t len = 1;
    for (uint64_t limit = 10; len < 20 && value >= limit; limit *= 10)
        len++;
    for (size_t i = len; i > 0; i--, value /= 10)
        room[i - 1] = (char)('0' + value % 10);
    return (struct slice){room, len};
}

struct slice number_format_integer(char *room, int64_t value)
{
    if (value >= 0)
        return number_format_unsigned(room, (uint64_t)value);
    room[0] = '-';
    return (struct slice){room, 1 + number_format_unsigned(room + 1, 0 - (uint64_t)value).len};
}

static struct slice format_in(char *room, double value, enum notation notation)
{
    const char *end = charconv_shortest(room, room + NUMBER_TEXT_MAX - 1, value, notation);
    return (struct slice){room, (size_t)(end - room)};
}

/* Very large and very small numbers: Redis spells them out while that takes few zeroes. */
static struct slice format_extreme(char *room, double value)
{
    struct slice text = format_in(room, value, NOTATION_SCIENTIFIC);
    room[text.len] = '\0';
    char *mark = strchr(room, 'e');
    if (mark == NULL)
        return text;
    long exponent = strtol(mark + 1, NULL, 10);
    char *point = strchr(room, '.');
    long decimals = point != NULL ? mark - point - 1 : 0;
    long zeroes = exponent - decimals;
    if (zeroes < 0 && (zeroes > -7 || labs(exponent) < 4))
        return format_in(room, value, NOTATION_FIXED);
    if (zeroes < 0 || zeroes > 7)
        return (struct slice){room, (size_t)(mark - room + sprintf(mark, "e%+ld", exponent))};
    if (point != NULL) {
        memmove(point, point + 1, (size_t)decimals);
        mark--;
    }
    memset(mark, '0', (size_t)zeroes);
    return (struct slice){room, (size_t)(mark - room + zeroes)};
}

struct slice number_format_double(char *room, double value)
{
    double magnitude = fabs(value);
    if (magnitude <= 0x1p62 && value == (double)(int64_t)value && (value != 0 || !signbit(value)))
        return number_format_integer(room, (int64_t)value);
    if (value == 0 || (magnitude >= 1e-3 && magnitude < 1e4))
        return format_in(room, value, NOTATION_FIXED);
    return format_extreme(room, value);
}

struct slice number_format_decimals(char *room, double value, int decimals)
{
    const char *end = charconv_rounded(room, room + NUMBER_TEXT_MAX, value, decimals);
    return (struct slice){room, (size_t)(end - room)};
}

struct slice number_format_digits(char *room, double value, int digits)
{
    if (fabs(value) >= 1 && fabs(value) < 0x1p53 && value == (double)(int64_t)value) {
        struct slice text = number_format_integer(room, (int64_t)value);
        if (text.len <= (size_t)digits)
            return text;
    }
    const char *end = charconv_general(room, room + NUMBER_TEXT_MAX, value, digits);
    return (struct slice){room, (size_t)(end - room)};
}

struct slice number_format_long_double(char *room, long double value)
{
    if (fabsl(value) < 0x1p62L && value == (long double)(int64_t)value)
        return number_format_integer(room, (int64_t)value);
    size_t len = (size_t)snprintf(room, NUMBER_LONG_TEXT_MAX, "%.17Lf", value);
    if (isfinite(value)) {
        while (room[len - 1] == '0')
            len--;
        len -= room[len - 1] == '.';
    }
    struct slice text = {room, len};
    return slice_equal(text, SLICE("-0")) ? number_format_integer(room, 0) : text;
}
