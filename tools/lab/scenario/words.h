/* A line of a scenario, split into words. */
#pragma once

#include "proto/buffer.h"
#include "tools/common/failure.h"

struct word {
    char *text; /* NUL-terminated, though \x00 can put a NUL inside */
    size_t len;
    bool quoted; /* and so neither a keyword nor open to $variables */
};

struct words {
    struct buffer items; /* of struct word */
    char *remark;        /* what follows an unquoted #, or NULL */
};

/* Quotes work as in redis-cli: "..." with backslash escapes, '...' without.
 * The words are to be freed after a failure too. */
bool words_read(struct words *words, struct slice line, struct failure *failure);
void words_free(struct words *words);

static inline bool word_is(const struct word *word, const char *keyword)
{
    return !word->quoted && strcasecmp(word->text, keyword) == 0;
}
