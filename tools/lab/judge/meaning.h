/* What one request means to the judge. It errs towards more keys and earlier deadlines. */
#pragma once

#include "tools/lab/judge/judge.h"
#include "tools/lab/judge/scripts.h"

struct meaning {
    const struct command *command;
    unsigned flags; /* the command's, as these arguments or this script leave them */
    /* The indexes of the arguments that may be keys. */
    size_t first_key, key_count, key_step;
    bool writes_any_key;
    enum write_effect effect;
    int64_t ttl_ms;
    const struct known_script *script; /* valid until the next request */
};

/* Also notes the scripts that the request brings. */
struct meaning meaning_of(const struct catalog *catalog, struct scripts *scripts,
                          const struct slice *arguments, size_t count);
/* Appends a read as the primary is to be asked it: in RESP, and unable to write. */
void meaning_write_question(const struct meaning *meaning, const struct slice *arguments,
                            size_t count, struct buffer *out);
/* The first key, for a report. Empty if there is none. */
struct slice meaning_shown_key(const struct meaning *meaning, const struct slice *arguments);
