/* The options by which XADD and XTRIM shorten a stream. */
#pragma once

#include "node/types/stream/commands/arguments.h"
#include "node/types/stream/commands/references.h"

#define TRIM_SYNTAX "<MAXLEN|MINID> [=|~] threshold [LIMIT count]"

struct trim {
    enum {
        TRIM_NOTHING,
        TRIM_TO_LENGTH,
        TRIM_TO_ID
    } kind;
    bool is_rough;
    int64_t length;
    struct stream_id min_id;
    int64_t limit; /* -1 if not given; 0 is none */
    enum reference_rule references;
};

#define NO_TRIM ((struct trim){.limit = -1})

bool trim_is_option(const struct call *call, size_t at);
/* Moves *at to the option's last argument. */
bool trim_parse_option(struct call *call, size_t *at, struct trim *trim);
/* Whether the options go together. */
bool trim_check(struct call *call, const struct trim *trim, bool is_required);
/* Returns how many entries it removed. */
size_t trim_apply(struct call *call, struct key_ref *ref, const struct trim *trim);
