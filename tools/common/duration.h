/* The monotonic clock, and lengths of time as people write them. */
#pragma once

#include "tools/common/failure.h"

#include <stdint.h>

struct duration_text {
    char text[32];
};

int64_t monotonic_us(void);
int64_t monotonic_ms(void);
void sleep_until_us(int64_t moment_us);
void sleep_ms(int64_t length_ms);

/* Reads 200ms, 1.5s, 2m, 1h, 3d or 0, with an optional sign, up to a year. */
bool duration_parse_signed(const char *text, int64_t *length_ms, struct failure *failure);
bool duration_parse(const char *text, int64_t *length_ms, struct failure *failure);
/* In the largest unit that leaves a whole number. */
struct duration_text duration_format(int64_t length_ms);
