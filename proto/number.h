/* Numbers as Redis reads and writes them. */
#pragma once

#include "proto/slice.h"

enum {
    NUMBER_TEXT_MAX = 32,        /* room for any integer or double */
    NUMBER_LONG_TEXT_MAX = 5120, /* room for any long double */
};

/* Only the canonical spelling: no sign but minus, no leading zero, no space. */
bool number_parse_integer(struct slice text, int64_t *value);
/* Digits only; leading zeroes are allowed. */
bool number_parse_unsigned(struct slice text, uint64_t *value);
/* Both take infinities, and refuse NaN, spaces and what is out of range. */
bool number_parse_double(struct slice text, double *value);
bool number_parse_long_double(struct slice text, long double *value);

/* These write at the start of room, without a NUL. */
struct slice number_format_integer(char *room, int64_t value);
struct slice number_format_unsigned(char *room, uint64_t value);
/* The shortest text that reads back as the same double. */
struct slice number_format_double(char *room, double value);
/* Rounded to so many decimals. It must fit NUMBER_TEXT_MAX. */
struct slice number_format_decimals(char *room, double value, int decimals);
/* As printf's %.*g, with up to 17 digits. */
struct slice number_format_digits(char *room, double value, int digits);
/* Up to 17 decimals and no exponent, as INCRBYFLOAT stores it. */
struct slice number_format_long_double(char *room, long double value);
