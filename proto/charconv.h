/* C++'s <charconv>, for C: libc has no shortest round-trip form of a double, and parses one slowly.
 */
#pragma once

#include <stdbool.h>

enum notation {
    NOTATION_FIXED,
    NOTATION_SCIENTIFIC,
};

/* These return the end of what they wrote. */
char *charconv_shortest(char *first, char *last, double value, enum notation notation);
char *charconv_rounded(char *first, char *last, double value, int decimals);
char *charconv_general(char *first, char *last, double value, int digits);

/* False unless all of the text is one number within range. */
bool charconv_parse(const char *first, const char *last, double *value);
