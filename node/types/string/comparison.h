/* The conditions on a string's present value that SET and DELEX take. */
#pragma once

#include "node/types/call/call.h"

enum comparison {
    COMPARE_NOTHING,
    COMPARE_EQUAL,
    COMPARE_UNEQUAL,
    COMPARE_DIGEST_EQUAL,
    COMPARE_DIGEST_UNEQUAL,
};

enum {
    DIGEST_LEN = 16
};

#define COMPARISON_SYNTAX "IFEQ value|IFNE value|IFDEQ digest|IFDNE digest"

/* COMPARE_NOTHING for any other word. */
enum comparison comparison_named(struct slice word);
/* The entry is NULL for an absent key, which equals nothing. Fails for another type than a string,
 * and for a digest of the wrong length. */
bool comparison_make(struct call *call, enum comparison comparison, const struct entry *entry,
                     struct slice operand, bool *holds);
/* XXH3, in hexadecimal. */
struct slice comparison_digest(char room[DIGEST_LEN], struct slice string);
