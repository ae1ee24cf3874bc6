#include "tools/common/duration.h"

#include "proto/slice.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define YEAR_MS (366 * 86400e3)

static const struct {
    const char *name;
    int64_t length_ms;
} units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};

int64_t monotonic_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

int64_t monotonic_ms(void)
{
    return monotonic_us() / 1000;
}

void sleep_until_us(int64_t moment_us)
{
    struct timespec moment = {moment_us / 1000000, moment_us % 1000000 * 1000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &moment, NULL) == EINTR)
        continue;
}

void sleep_ms(int64_t length_ms)
{
    sleep_until_us(monotonic_us() + length_ms * 1000);
}

static int64_t unit_length_ms(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(name, units[i].name) == 0)
            return units[i].length_ms;
    return 0;
}

bool duration_parse_signed(const char *text, int64_t *length_ms, struct failure *failure)
{
    char *unit;
    double count = strtod(text, &unit);
    bool is_decimal = unit > text && unit == text + strspn(text, "+-.0123456789");
    int64_t scale = count == 0 && *unit == '\0' ? 1 : unit_length_ms(unit);
    if (!is_decimal || scale == 0)
        return FAIL(failure, "bad duration '%s': write a number and a unit, such as 200ms or 5s",
                    text);
    if (fabs(count * (double)scale) > YEAR_MS)
        return FAIL(failure, "bad duration '%s': the most is a year", text);
    *length_ms = llround(count * (double)scale);
    return true;
}

bool duration_parse(const char *text, int64_t *length_ms, struct failure *failure)
{
    if (!duration_parse_signed(text, length_ms, failure))
        return false;
    return *length_ms >= 0 || FAIL(failure, "bad duration '%s': it cannot be negative", text);
}

struct duration_text duration_format(int64_t length_ms)
{
    size_t i = 0;
    while (units[i].length_ms > 1 && (length_ms == 0 || length_ms % units[i].length_ms != 0))
        i++;
    struct duration_text result;
    snprintf(result.text, sizeof result.text, "%" PRId64 "%s", length_ms / units[i].length_ms,
             units[i].name);
    return result;
}
