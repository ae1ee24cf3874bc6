/* What a running scenario shows: text as it goes, or one JSON document at its end. */
#pragma once

#include "proto/slice.h"
#include "tools/lab/cluster/options.h"

#include <jansson.h>

struct timeline {
    int64_t began_us; /* of the present cluster */
    json_t *entries;  /* NULL for text */
    bool uses_colour;
    bool waits_for_keys;
    bool has_news; /* since the last key */
};

enum prose_kind {
    PROSE_TITLE,
    PROSE_PART,
    PROSE_TEXT
};

struct timeline timeline_begin(const struct options *options);
void timeline_prose(struct timeline *timeline, enum prose_kind kind, const char *text);
/* `reply` may be empty, and `remark` NULL. */
void timeline_row(struct timeline *timeline, const char *who, struct slice action,
                  const char *reply, const char *remark);
/* With --step, waits for a key if there is something new to read. */
void timeline_pause(struct timeline *timeline);
/* `error` is NULL if the scenario passed. */
void timeline_end(struct timeline *timeline, const char *error);
