#pragma once

#include "proto/slice.h"

enum {
    DIGEST_LEN = 40
};

/* SHA-1 in lower-case hexadecimal, with a NUL after it. */
void digest_of(struct slice bytes, char digest[DIGEST_LEN + 1]);
